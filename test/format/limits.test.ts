import { InvalidWorkflowError, validateWorkflow, type WorkflowDefinition } from "millrace";
import { expect, test } from "vitest";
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

test.each<[string, (size: number) => unknown, number]>([
  ["nodes", (size) => ladder(size, 600), 500],
  ["edges", (size) => ladder(500, size), 2_000],
  ["nesting", body, 200],
  ["an expression's length", condition, 10_000],
  ["an option's entries", required, 10_000],
  ["schedules", scheduled, 100],
])("the limit on %s is exact, and named", (_, make, limit) => {
  expect(problemsOf(make(limit))).toEqual([]);
  const refusals = problemsOf(make(limit + 1)).map((line) => line.replaceAll(",", ""));
  expect(refusals).toEqual([expect.stringMatching(`limit (is|of) ${limit}\\b`)]);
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
