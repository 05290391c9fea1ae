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

test("the linter refuses each import that goes against the architecture, and no other", async () => {
  const sources = Object.entries({ ...REFUSED, ...ALLOWED }).map(([file, target]) => [
    file,
    `import "${target}";\n`,
  ]);
  const settings = ["biome.json", "biome.imports.json", ".gitignore"].map((name) => [name, read(name)]);
  const { stdout } = await runCli(["lint", "--reporter=github", "--max-diagnostics=none"], {
    cwd: createFolder(Object.fromEntries([...sources, ...settings])),
    command: [process.execPath, join(ROOT, "node_modules/@biomejs/biome/bin/biome")],
  });
  const refused = Array.from(stdout.matchAll(/noRestrictedImports,file=([^,]+)/g), ([, file = ""]) =>
    file.replaceAll("\\", "/").replace(/^.*millrace-\w+\//, ""),
  );
  expect(refused.sort()).toEqual(Object.keys(REFUSED).sort());
});
