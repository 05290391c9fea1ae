import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { formatJsonSchema } from "../../sdk/format/json-schema.js";
import { describeNodeTypes } from "../../sdk/format/node-types/index.js";
import { around, fn, graph, LEAST, plain, problemsOf } from "./definitions.js";

const path = (relative: string) => fileURLToPath(new URL(`../../${relative}`, import.meta.url));
const ajv = new Ajv({ strictTypes: false });
const accepts = ajv.compile(formatJsonSchema());
const { workflowId: _, ...unnamed } = plain;

test("the published schema is current (vitest --update rewrites it)", async () => {
  const biome = [path("node_modules/@biomejs/biome/bin/biome"), "format", "--stdin-file-path=schema.json"];
  const input = JSON.stringify(formatJsonSchema(), null, 2);
  const formatted = execFileSync(process.execPath, biome, { input, encoding: "utf8" });
  await expect(formatted).toMatchFileSnapshot(path("docs/workflow.schema.json"));
});

test.each(Object.entries(LEAST))(
  "it accepts %s, but not with an option missing or misspelt",
  (type, config) => {
    expect(accepts(around(type, config))).toBe(true);
    expect(accepts(around(type, { ...config, enginee: {} }))).toBe(false);
    // What these two need depends on their other options, which is left to the validator.
    if (type === "VALIDATE" || type === "RECIPIENT_LIST") return;
    expect(accepts(graph({ n: type }, "in > n > out"))).toBe(type === "JOIN");
  },
);

test("it accepts a bundle, and a file that names its schema", () => {
  expect(accepts({ sessionId: "shop", workflows: { a: unnamed } })).toBe(true);
  expect(accepts({ $schema: "workflow.schema.json", ...plain })).toBe(true);
  expect(accepts({ workflows: { a: around("DELAY", {}) } })).toBe(false);
});

test.each<[string, unknown]>([
  ["no id", unnamed],
  ["an unknown type", around("DELAYY", {})],
  ["an unknown key", { ...plain, revison: 2 }],
  ["an edge without a target", { ...plain, edges: [{ source: "in" }] }],
  ["an ill-typed option", around("DELAY", { delayMs: "5" })],
  ["an unknown engine key", around("STEP", { function: fn("a"), engine: { retries: 1 } })],
  ["no cases", around("BRANCH", { ...LEAST.BRANCH, cases: {} })],
  ["an ill-typed entry", around("VALIDATE", { types: { a: "text" } })],
  ["a target that cannot be looped", around("LOOP_STREAM", { targetPluginId: "JOIN" })],
  [
    "a bad option of a target",
    around("LOOP_STREAM", { targetPluginId: "DELAY", targetConfig: { delayMs: -1 } }),
  ],
])("it refuses %s, as the validator does", (_, definition) => {
  expect(accepts(definition)).toBe(false);
  expect(problemsOf(definition)).not.toEqual([]);
});

test.each(describeNodeTypes())(
  "$type describes every option, in a schema that stands alone",
  ({ optionsSchema }) => {
    expect(ajv.validateSchema(optionsSchema)).toBe(true);
    const options = Object.entries(optionsSchema.properties as Record<string, { description?: string }>);
    expect(options.filter(([, { description }]) => !description)).toEqual([]);
    expect(JSON.stringify(optionsSchema)).not.toContain("$ref");
  },
);
