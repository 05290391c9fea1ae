import { expect, test } from "vitest";
import { planWorkflow } from "../../sdk/format/planner.js";
import { validateWorkflow } from "../../sdk/format/validate.js";
import { graph } from "./definitions.js";

const test64 = "payload.id == 1234567890123456789L";
const withNode = (type: string, config: object) => graph({ n: [type, config] }, "in > n", "n > out");

test.each([
  ["FILTER", { condition: test64 }],
  ["MAPPER", { mode: "PROJECTION", mapping: { same: test64 } }],
  ["BRANCH", { mode: "EXPRESSION", cases: [{ when: test64, port: "default" }] }],
  [
    "LOOP_PREDICATE",
    {
      targetPluginId: "MAPPER",
      targetConfig: { mode: "PROJECTION", mapping: { a: "1" } },
      exitCondition: test64,
    },
  ],
])("a literal that would be rounded is refused in a new %s, and a stored one still plans", (type, config) => {
  const definition = withNode(type, config);
  expect(planWorkflow(definition).nodes).toHaveLength(3);
  expect(validateWorkflow(definition)).toMatchObject([
    {
      nodeId: "n",
      message: expect.stringMatching("column 15: this number would be rounded to 1234567890123456800"),
    },
  ]);
});

test("a literal that keeps its value, or is a key, is valid", () => {
  const condition = "{1234567890123456789: 1e21}[payload.id] > 9007199254740992L + 0.1";
  expect(validateWorkflow(withNode("FILTER", { condition }))).toEqual([]);
});
