import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createFolder, ROOT, runCli } from "../support/cli.js";
import { read } from "./pages.js";

const REFUSED = {
  "sdk/expression/a.ts": "../format/json.js",
  "sdk/format/node-types/a.ts": "../../builder/stream.js",
  "sdk/builder/a.ts": "../../server/index.js",
  "sdk/client/a.ts": "node:fs",
  "codegen/a.ts": "../server/graphql/sdl.js",
  "server/store/a.ts": "../nodes/message.js",
  "server/nodes/a.ts": "drizzle-orm",
  "server/engine/run/a.ts": "../../graphql/errors.js",
  "server/graphql/a.ts": "../store/schema.js",
  "server/http/a.ts": "../cli/program.js",
  "server/console/a.ts": "../engine/operations.js",
};
const ALLOWED = {
  "sdk/builder/b.ts": "../format/json.js",
  "server/engine/b.ts": "../store/schema.js",
  "server/http/b.ts": "graphql/language",
  "server/cli/b.ts": "../http/serve.js",
};

/** From low to high. */
const ENGINE_FOLDERS =
  "base journal catalog admission moves run permits worker signals keys starts cancellation forks children undo pauses bulk recovery maintenance views".split(
    " ",
  );

/** The files in which `rule` finds an error, sorted. */
async function refusedBy(rule: string, sources: string[][]) {
  const settings = ["biome.json", "biome.imports.json", ".gitignore"].map((name) => [name, read(name)]);
  const { stdout } = await runCli(["lint", "--reporter=github", "--max-diagnostics=none"], {
    cwd: createFolder(Object.fromEntries([...sources, ...settings])),
    command: [process.execPath, join(ROOT, "node_modules/@biomejs/biome/bin/biome")],
  });
  const errors = stdout.matchAll(new RegExp(`::error title=lint/\\w+/${rule},file=([^,]+)`, "g"));
  return Array.from(errors, ([, file = ""]) =>
    file.replaceAll("\\", "/").replace(/^.*millrace-\w+\//, ""),
  ).sort();
}

const IMPORTS = {
  value: (target: string) => `import "${target}";\n`,
  type: (target: string) => `import type { A } from "${target}";\nexport type B = A;\n`,
};

test("the linter refuses each import that goes against the architecture, and no other", async () => {
  const sources = Object.entries({ ...REFUSED, ...ALLOWED }).map(([file, target]) => [
    file,
    IMPORTS.value(target),
  ]);
  expect(await refusedBy("noRestrictedImports", sources)).toEqual(Object.keys(REFUSED).sort());
});

test("every engine folder has a place in the order", () => {
  const entries = readdirSync(join(ROOT, "server/engine"), { withFileTypes: true });
  const folders = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  expect(folders.sort()).toEqual([...ENGINE_FOLDERS].sort());
});

test.each(["value", "type"] as const)(
  "an engine folder takes %s imports only from lower folders",
  async (kind) => {
    const outside = ["../../graphql/a.js", "../../http/a.js", "../../cli/a.js", "../../console/a.js"];
    const sql = ["drizzle-orm", "drizzle-orm/pg-core", "postgres", "@electric-sql/pglite"];
    const cases = ENGINE_FOLDERS.flatMap((folder, level) => {
      const others = ENGINE_FOLDERS.map((other) => `../${other}/a.js`);
      const allowed = [
        ...others.slice(0, level),
        "./a.js",
        "../../store/a.js",
        "../../nodes/a.js",
        "../../../sdk/model/a.js",
      ];
      const refused = [...others.slice(level + 1), "../parts.js", ...outside, ...sql];
      return [...allowed, ...refused]
        .map((target) => ({
          file: `server/engine/${folder}/${target.replace(/\W+/g, "-")}.ts`,
          target,
          isRefused: refused.includes(target),
        }))
        .concat({ file: `server/engine/${folder}.ts`, target: `./${folder}/a.js`, isRefused: false });
    });
    const sources = cases.map(({ file, target }) => [file, IMPORTS[kind](target)]);
    const refused = cases.filter(({ isRefused }) => isRefused).map(({ file }) => file);
    expect(await refusedBy("noRestrictedImports", sources)).toEqual(refused.sort());
  },
);

const WITHOUT_TYPE_CYCLES = [
  "server/engine",
  "server/engine/run",
  "server/store",
  "server/cli",
  "sdk/model",
  "codegen",
];

test.each([
  ["value", [...WITHOUT_TYPE_CYCLES, "sdk/builder", "sdk/client", "server/http"]],
  ["type", WITHOUT_TYPE_CYCLES],
] as const)("the linter refuses a cycle of %s imports", async (kind, folders) => {
  const sources = folders.flatMap((folder) => [
    [`${folder}/a.ts`, IMPORTS[kind]("./b.js")],
    [`${folder}/b.ts`, IMPORTS[kind]("./a.js")],
  ]);
  expect(await refusedBy("noImportCycles", sources)).toEqual(sources.map(([file]) => file).sort());
});
