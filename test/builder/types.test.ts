import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, test } from "vitest";
import { largeWorkflows } from "./large-workflows.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const fixtures = join(root, "test/builder/fixtures");
const DIRECTIVE = "// @ts-expect-error ";

const refused = readFileSync(join(fixtures, "refused.ts"), "utf8");
const refusals = refused
  .split("\n")
  .flatMap((text, index, lines) =>
    text.startsWith(DIRECTIVE)
      ? [{ line: index + 2, code: lines[index + 1], says: text.slice(DIRECTIVE.length) }]
      : [],
  );

let errors: string[];

beforeAll(() => {
  const project = mkdtempSync(join(tmpdir(), "millrace-types-"));
  const write = (name: string, text: string) => writeFileSync(join(project, name), text);
  mkdirSync(join(project, "node_modules"));
  symlinkSync(root, join(project, "node_modules/millrace"), "junction");
  for (const name of ["zod", "valibot", "@types"]) {
    symlinkSync(join(root, "node_modules", name), join(project, "node_modules", name), "junction");
  }
  cpSync(fixtures, project, { recursive: true });
  write("refused.ts", refused.replaceAll(DIRECTIVE, "// "));
  for (const [name, source] of Object.entries(largeWorkflows)) write(`${name}.ts`, source);
  write("package.json", JSON.stringify({ type: "module" }));
  write("tsconfig.json", JSON.stringify({ extends: join(root, "tsconfig.json"), include: ["*.ts"] }));

  const tsc = join(root, "node_modules/typescript/bin/tsc");
  const { stdout } = spawnSync(process.execPath, [tsc, "--pretty", "false"], {
    cwd: project,
    encoding: "utf8",
  });
  errors = stdout.split(/\n(?=\S)/).filter(Boolean);
  rmSync(project, { recursive: true });
});

const errorsAt = (place: string) => errors.filter((error) => error.startsWith(place));

test("payload types flow through every method, with Zod and with Valibot", () => {
  expect(errorsAt("accepted.ts")).toEqual([]);
});

test.each(Object.keys(largeWorkflows))("a 200-node workflow (%s) keeps its types", (name) => {
  expect(errorsAt(`${name}.ts`)).toEqual([]);
});

test.each(refusals)("the compiler refuses $code", ({ line, says }) => {
  expect(errorsAt(`refused.ts(${line},`)).toEqual([expect.stringContaining(says)]);
});

test("the compiler refuses nothing else", () => {
  expect(errors).toHaveLength(refusals.length);
});
