import { join } from "node:path";
import { transform } from "esbuild";
import fc from "fast-check";
import { validateWorkflow } from "millrace";
import * as runtime from "millrace/client";
import { generateClient } from "millrace/codegen";
import { describe, expect, test } from "vitest";
import { createFolder } from "../support/cli.js";
import { range } from "../support/engines.js";
import { generate, tsconfig } from "./project.js";

const IMPORT = 'import { type Workflow, workflow } from "millrace";';
const define = (options: string, result = "1") =>
  `workflow({ ${options} }, (start) => start.map("only", () => ${result}))`;

const plain = (id: string, description: string) => ({
  workflowId: id,
  description,
  nodes: [
    { nodeId: id, type: "API_TRIGGER" },
    { nodeId: "out", type: "RESULT_TERMINAL" },
  ],
  edges: [{ source: id, target: "out" }],
});

describe("generateClient", () => {
  test("finds each workflow once, however it is exported, and runs no code", async () => {
    const { workflows, code, warnings, sourceFiles, folder } = await generate({
      "tsconfig.json": JSON.stringify({ files: [], references: [{ path: "./tsconfig.app.json" }] }),
      "tsconfig.app.json": tsconfig({ allowJs: true }),
      "names.ts": 'export const PREFIX = "shop";',
      "workflows/named.ts": `\ufeff${IMPORT}\r\nimport { PREFIX } from "../names.js";\r\nthrow new Error("ran");\r
        export const named = ${define("id: `${PREFIX}-named`")};
        export const annotated: Workflow = ${define('id: "annotated"')};
        export const other = 1;
        const hidden = ${define('id: "hidden"')};`,
      "workflows/index.ts": 'export { named as again } from "./named.js";',
      "workflows/default.ts": `${IMPORT} export default ${define('id: "default"')};`,
      "workflows/list.ts": `${IMPORT} const listed = ${define('id: "listed"')}; export default [listed];`,
      "workflows/inline.ts": `${IMPORT} const more = [${define('id: "spread"')}] as const;
        export default [${define('id: "inline"')}, ...more] as const;`,
      "workflows/object.ts": `${IMPORT} const a = ${define('id: "member"')}; export default { a };`,
      "workflows/common.cjs": `const { workflow } = require("millrace");
        module.exports = { common: ${define('id: "common"')} };`,
      "workflows/revisions.ts": `${IMPORT}
        export const first = ${define('id: "revised"', '"old" as const')};
        export const second = ${define('id: "revised", revision: 2', '"new" as const')};
        const create = () => ${define('id: "made", revision: 3', '"new" as const')};
        export const made = create();
        export const madeBefore = ${define('id: "made", revision: 2', '"old" as const')};
        export const checked = ${define('id: "checked", description: "It is checked"')} satisfies Workflow;
        export const abroad = ${define('id: "revised", namespace: "eu"')};`,
    });

    expect(workflows).toEqual([
      "checked",
      "common",
      "default",
      "eu/revised",
      "inline",
      "listed",
      "made",
      "member",
      "revised",
      "shop-named",
      "spread",
    ]);
    expect(code).toContain('export type MadeResult = "new";');
    expect(code).toContain("/** It is checked */");
    expect(code).toContain('"eu/revised": client.workflow("revised", "eu"),');
    expect(code).toContain('export type RevisedResult = "new";');
    expect(warnings).toEqual([expect.stringMatching(/named\.ts:5:\d+: "annotated" is left out/)]);
    expect(sourceFiles).toContain(join(folder, "names.ts"));
  });

  test("writes the same types whatever the compiler met first", async () => {
    const union = '"b" | "a" | 2 | { kind: "y" } | { kind: "x" } | Record<"q" | "p", 1>';
    const main = {
      "workflows/main.ts": `${IMPORT} export const main = ${define('id: "main"', `"a" as ${union}`)};`,
    };
    const earlier = `${IMPORT} export const a = ${define('id: "a"', '"a" as "a" | "p" | "b" | "q" | 2')};`;

    const alone = await generate(main);
    const accompanied = await generate({ ...main, "workflows/a.ts": earlier });

    const mainTypes = (code: string) => code.slice(code.indexOf("export type MainInput"));
    expect(mainTypes(alone.code)).toContain('kind: "x"');
    expect(mainTypes(accompanied.code)).toBe(mainTypes(alone.code));
  });

  test("takes a chain as long as a workflow may be", async () => {
    const steps = range(498).map((index) => `const s${index + 1} = s${index}.map("n${index + 1}", () => 1);`);
    const { code } = await generate({
      "workflows/long.ts": `${IMPORT} export default workflow({ id: "long" }, (s0) => { ${steps.join("\n")} return s498; });`,
    });
    expect(code).toContain("n498: number;");
  });

  test("keeps any id and description as text", async () => {
    const text = fc.string({
      minLength: 1,
      unit: fc.constantFrom(..."aZ1_-$'\"`{}* 名ि", "\u2028", "*/", "\n"),
    });
    const ids = text.filter((id) => validateWorkflow(plain(id, "")).length === 0);
    const keepsText = fc.asyncProperty(ids, text, async (id, description) => {
      const folder = createFolder({ "flow.json": JSON.stringify(plain(id, description)) });
      const { code } = await generateClient({ paths: [folder] });
      const module = { exports: {} as { createClient(options: object): { workflows: object } } };
      new Function("module", "require", (await transform(code, { loader: "ts", format: "cjs" })).code)(
        module,
        () => runtime,
      );

      const { workflows } = module.exports.createClient({ url: "http://localhost/graphql" });
      expect(Object.entries(workflows)).toMatchObject([[id, { id }]]);
    });
    await fc.assert(keepsText, { seed: 5, numRuns: 60, examples: [["__proto__", "*/ throw 1 /*"]] });
  });

  test("refuses two workflows with one id", async () => {
    const source = `${IMPORT} export const twin = ${define('id: "twin"')};`;
    await expect(generate({ "workflows/a.ts": source, "workflows/b.ts": source })).rejects.toThrow(
      /a\.ts:1:\d+ and .*b\.ts:1:\d+ are both the workflow "twin"/,
    );
  });

  test.each([
    [tsconfig({ lib: ["es2099"] }), /tsconfig\.json:1:\d+: Argument for '--lib' option must be/],
    ['{ "extends": "./missing.json" }', /tsconfig\.json: Cannot read file '.*missing\.json'/],
    ['{ "compilerOptions": ', /tsconfig\.json:1:\d+: /],
  ])("refuses an invalid tsconfig.json: %#", async (config, message) => {
    const source = `${IMPORT} export const a = ${define('id: "a"')};`;
    await expect(generate({ "tsconfig.json": config, "workflows/a.ts": source })).rejects.toThrow(message);
  });

  test.each([
    ["a syntax error", "flow.ts", "export const a = (;", /flow\.ts:1:19: Expression expected/],
    [
      "a missing package",
      "flow.ts",
      'import { workflow } from "milrace"; export const a = workflow();',
      /No exported workflow was found.*\n.*flow\.ts:1:26: Cannot find module 'milrace'/,
    ],
    [
      "a missing package in CommonJS",
      "flow.cjs",
      'exports.a = require("milrace").workflow();',
      /flow\.cjs:1:21: Cannot find module 'milrace'/,
    ],
    ["broken JSON", "flow.json", '{ "workflowId": "a",\n}', /flow\.json:2:1: /],
    [
      "an invalid workflow",
      "flow.json",
      '{ "workflowId": "a", "nodes": [], "edges": [] }',
      /flow\.json: .*trigger/s,
    ],
    ["a file that is not there", "other.ts", "", /flow\.ts does not exist/],
  ])("names the cause of %s", async (_, name, content, message) => {
    const folder = createFolder({ [name]: content });
    const paths = [join(folder, name.replace("other", "flow"))];
    await expect(generateClient({ paths })).rejects.toThrow(message);
  });
});
