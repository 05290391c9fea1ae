import { InvalidWorkflowError, validateWorkflow, type WorkflowDefinition } from "millrace";
import { expect, test } from "vitest";
import { readDefinitions } from "../../sdk/format/bundle.js";
import { countValues } from "../../sdk/format/json-text.js";
import { functionNames } from "../../sdk/format/references.js";
import { around, graph, LEAST, nested, plain, problemsOf, step } from "./definitions.js";

function ladder(nodes: number, edges: number): WorkflowDefinition {
  const ids = ["in", ...Array.from({ length: nodes - 2 }, (_, index) => `n${index}`), "out"];
  const paths = [1, 2, 3, 4, 5].flatMap((reach) =>
    ids.slice(reach).map((id, from) => `${ids[from]} > ${id}`),
  );
  return graph(Object.fromEntries(ids.slice(1, -1).map((id) => [id, step])), ...paths.slice(0, edges));
}
const body = (depth: number) => around("HTTP_REQUEST", { ...LEAST.HTTP_REQUEST, body: nested(depth - 4) });
const condition = (length: number) => around("FILTER", { condition: "true".padEnd(length) });
const required = (length: number) => around("VALIDATE", { required: Array(length).fill("a") });
const scheduled = (length: number) => ({ ...plain, schedules: Array(length).fill({ cron: "@daily" }) });
const sending = (body: unknown) =>
  around("HTTP_REQUEST", { url: "https://example.com", method: "POST", body });
const withValues = (count: number) =>
  sending([Array(count - countValues(JSON.stringify(sending([[]])))).fill(0)]);
const withBytes = (count: number) => sending("x".repeat(count - JSON.stringify(sending("")).length));
const mapping = (sources: string[]) =>
  around("MAPPER", {
    mode: "PROJECTION",
    mapping: Object.fromEntries(sources.map((source, key) => [`k${key}`, source])),
  });
const withTokens = (count: number) =>
  mapping([...Array(40).fill(`${"1+".repeat(2_499)}1`), ...Array(count - 40 * 4_999).fill("1")]);

test.each<[string, (size: number) => unknown, number]>([
  ["nodes", (size) => ladder(size, 600), 500],
  ["edges", (size) => ladder(500, size), 2_000],
  ["nesting", body, 200],
  ["an expression's length", condition, 10_000],
  ["an option's entries", required, 10_000],
  ["schedules", scheduled, 100],
  ["values", withValues, 200_000],
  ["bytes", withBytes, 4 * 2 ** 20],
  ["the tokens of all expressions", withTokens, 200_000],
  [
    "placeholders, which are ten parts each,",
    (size) => sending("${payload}".repeat(Math.ceil(size / 10))),
    200_000,
  ],
])("the limit on %s is exact, and named", (_, make, limit) => {
  expect(problemsOf(make(limit))).toEqual([]);
  const refusals = problemsOf(make(limit + 1)).map((line) => line.replaceAll(",", ""));
  expect(refusals).toEqual([expect.stringMatching(`limit (is|of) ${limit}\\b`)]);
});

test.each([
  ["a{1000}", 150],
  [String.raw`\pL{400}`, 40],
])("the pattern %s counts by its compiled size", (pattern, allowed) => {
  const withPatterns = (count: number) => mapping(Array(count).fill(`payload matches '${pattern}'`));
  expect(problemsOf(withPatterns(allowed * 2))).toEqual([expect.stringContaining("limit of 200,000 parts")]);
  expect(problemsOf(withPatterns(allowed))).toEqual([]);
});

test("a bundle has a limited number of workflows", () => {
  const bundle = (length: number) => ({
    workflows: Object.fromEntries(Array.from({ length }, (_, place) => [`w${place}`, {}])),
  });
  expect(readDefinitions(bundle(1_000)).definitions).toHaveLength(1_000);
  expect(() => readDefinitions(bundle(1_001))).toThrow("the limit is 1,000");
});

test("nesting that would overflow the stack is refused like any other", () => {
  expect(problemsOf(body(200_000))).toEqual([expect.stringContaining("nested deeper than the limit of 200")]);
});

test("loops nested as deep as JSON may be are checked and planned", () => {
  let config: object = LEAST.LOOP_STREAM;
  for (let depth = 0; depth < 190; depth++) config = { targetPluginId: "LOOP_STREAM", targetConfig: config };
  expect(problemsOf(around("LOOP_STREAM", config))).toEqual([]);
  expect(functionNames(around("LOOP_STREAM", config))).toEqual(["body"]);
});

test("a flood of mistakes gives a bounded report", () => {
  const config = Object.fromEntries(Array.from({ length: 20_000 }, (_, index) => [`k${index}`, 1]));
  const problems = validateWorkflow(graph({ ["n".repeat(100_000)]: ["JOIN", config] }, "in > out"));
  expect(problems).toHaveLength(1_001);
  expect(problems.at(-1)).toEqual({ message: "there are more problems than these" });
  expect(JSON.stringify(problems).length).toBeLessThan(500_000);
  expect(new InvalidWorkflowError(problems).message.split("\n")).toHaveLength(52);
});
