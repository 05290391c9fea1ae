import { expect, test } from "vitest";
import { compileExpression } from "../../sdk/expression/index.js";
import { planWorkflow } from "../../sdk/format/planner.js";
import { around, LEAST, plain, problemsOf } from "./definitions.js";

const source = "(status ?: payload.status) == 'open'";

test.each([
  ["a FILTER", around("FILTER", { condition: source })],
  ["a MAPPER", around("MAPPER", { mode: "PROJECTION", mapping: { a: source } })],
  ["a BRANCH", around("BRANCH", { mode: "EXPRESSION", cases: { [source]: "default" } })],
  ["a SPLITTER", around("SPLITTER", { itemsPath: source })],
  ["a RECIPIENT_LIST", around("RECIPIENT_LIST", { expression: source })],
  ["an exit condition", around("LOOP_STREAM", { ...LEAST.LOOP_STREAM, exitCondition: source })],
  [
    "a loop's target",
    around("LOOP_STREAM", { targetPluginId: "SPLITTER", targetConfig: { itemsPath: source } }),
  ],
  ["a concurrency key", { ...plain, concurrency: { limit: 1, key: source } }],
])("an unknown name in %s is refused in a new definition, and a stored one still plans", (_, definition) => {
  expect(problemsOf(definition)).toEqual([
    expect.stringContaining("column 2: a message has no field status; did you mean payload.status?"),
  ]);
  expect(planWorkflow(definition).nodes).toHaveLength(definition.nodes.length);
});

test("a stored expression reads an unknown name as null", () => {
  const message = { payload: { status: "open" } };
  expect(compileExpression(source)(message)).toBe(true);
  expect(compileExpression("{status ?: 'none', constructor}")(message)).toEqual(["none", null]);
});

test("a field of a list's element is no unknown name", () => {
  expect(problemsOf(around("SPLITTER", { itemsPath: "payload.?[status == 'open']" }))).toEqual([]);
});
