import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { createFolder, ROOT, runCli } from "../support/cli.js";

/**
 * How projects get the package. By default it is packed and unpacked, with its dependencies linked from the
 * checkout, which needs no network. `tarball` and `git` run a real `npm install`.
 */
const WAY = process.env.TEST_INSTALL ?? "offline";
const PARTS =
  /^(sdk|server|codegen|docs|build\.ts|package(-lock)?\.json|tsconfig.*|\.npmrc|\.gitignore|.*\.md)$/;

export async function succeed(cwd: string, ...command: string[]) {
  const { code, stdout, stderr } = await runCli([], { cwd, command });
  expect(code, stdout + stderr).toBe(0);
  return stdout + stderr;
}

/** Packs a copy of the checkout, and gives what `npm install` takes. */
export async function publish() {
  const copy = createFolder();
  for (const part of readdirSync(ROOT).filter((name) => PARTS.test(name))) {
    cpSync(join(ROOT, part), join(copy, part), { recursive: true });
  }
  if (WAY === "git") {
    const git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"];
    for (const step of [["init"], ["add", "."], ["commit", "-m", "Copy"]])
      await succeed(copy, ...git, ...step);
    return `git+${pathToFileURL(copy)}`;
  }
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"), "junction");
  await succeed(copy, "npm", "pack");
  return join(copy, readdirSync(copy).find((name) => name.endsWith(".tgz")) ?? "");
}

/** Gives the project Millrace and Zod, and nothing that Millrace does not declare. */
export async function install(source: string, project: string) {
  if (WAY !== "offline") {
    const log = await succeed(project, "npm", "install", "--no-audit", "--no-fund", source, "zod");
    expect(log).not.toMatch(/EBADENGINE|ERESOLVE|peer/i);
    return;
  }
  const home = join(project, "node_modules/millrace");
  mkdirSync(home, { recursive: true });
  await succeed(home, "tar", "-xzf", source, "--strip-components=1");
  for (const name of Object.keys(JSON.parse(readFileSync(join(home, "package.json"), "utf8")).dependencies)) {
    const link = join(project, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), link, "junction");
  }
}
