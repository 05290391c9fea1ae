import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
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

function tsc(folder: string, config: object): string[] {
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  const command = [join(root, "node_modules/typescript/bin/tsc"), "--pretty", "false"];
  const { stdout } = spawnSync(process.execPath, command, { cwd: folder, encoding: "utf8" });
  return stdout.split(/\n(?=\S)/).filter(Boolean);
}

/** Installs the package's declarations, as a user gets them. */
function install(project: string): void {
  const installed = join(project, "node_modules/millrace");
  cpSync(join(root, "package.json"), join(installed, "package.json"));
  for (const name of ["zod", "valibot", "@standard-schema", "@types"]) {
    symlinkSync(join(root, "node_modules", name), join(project, "node_modules", name), "junction");
  }
  const compilerOptions = { rootDir: root, outDir: "dist", emitDeclarationOnly: true, noCheck: true };
  tsc(installed, {
    extends: join(root, "tsconfig.build.json"),
    compilerOptions,
    include: [join(root, "sdk/index.ts")],
  });
}

beforeAll(() => {
  const project = mkdtempSync(join(tmpdir(), "millrace-types-"));
  const write = (name: string, text: string) => writeFileSync(join(project, name), text);
  install(project);
  cpSync(fixtures, project, { recursive: true });
  cpSync(join(root, "examples/workflows"), join(project, "examples"), { recursive: true });
  write("refused.ts", refused.replaceAll(DIRECTIVE, "// "));
  for (const [name, source] of Object.entries(largeWorkflows)) write(`${name}.ts`, source);
  write("package.json", JSON.stringify({ type: "module" }));

  // With `declaration`, every type inferred for an exported workflow must also be one that a user can name.
  const strictest = { strict: true, noUncheckedIndexedAccess: true, declaration: true, skipLibCheck: false };
  errors = tsc(project, {
    compilerOptions: { ...strictest, module: "nodenext", types: ["node"], outDir: "out" },
  });
  rmSync(project, { recursive: true });
});

const errorsAt = (place: string) => errors.filter((error) => error.startsWith(place));

test("payload types flow through every method, with Zod and with Valibot", () => {
  expect(errorsAt("accepted.ts")).toEqual([]);
});

test("a project that emits declarations can export its workflows", () => {
  expect(errorsAt("examples/")).toEqual([]);
});

test.each(Object.keys(largeWorkflows))("a 200-node workflow (%s) keeps its types", (name) => {
  expect(errorsAt(`${name}.ts`)).toEqual([]);
});

test.each(refusals)("the compiler refuses $code", ({ line, says }) => {
  expect(errorsAt(`refused.ts(${line},`)).toEqual([expect.stringContaining(says)]);
});

test("the compiler refuses nothing else", () => {
  expect(errors.filter((error) => !error.startsWith("refused.ts"))).toEqual([]);
  expect(errors).toHaveLength(refusals.length);
});
