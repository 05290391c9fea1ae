import { InvalidWorkflowError } from "millrace";
import { expect, test } from "vitest";
import { readDefinitions } from "../../sdk/format/bundle.js";
import { plain } from "./definitions.js";

const { workflowId: _, ...unnamed } = plain;

test("one workflow is passed on as it is", () => {
  expect(readDefinitions(plain)).toEqual({ namespace: undefined, definitions: [plain] });
});

test("a bundle gives its namespace, and each key names its workflow", () => {
  const workflows = { first: unnamed, test: plain, ["__proto__"]: unnamed };
  const bundle = {
    sessionId: "billing",
    name: "n",
    description: "d",
    initiator: "i",
    projectPath: "/p",
    tags: {},
    workflows,
  };
  expect(readDefinitions(bundle)).toEqual({
    namespace: "billing",
    definitions: [{ ...plain, workflowId: "first" }, plain, { ...plain, workflowId: "__proto__" }],
  });
});

test.each<[object, string]>([
  [{ sessionId: "a" }, "workflows: is required"],
  [{ workflows: {} }, "workflows: must not be empty"],
  [{ workflows: [plain] }, "workflows: must be an object, not a list"],
  [{ workflows: { a: 1 } }, "workflows.a: must be an object, not 1"],
  [{ workflows: { a: plain } }, 'workflows.a.workflowId: differs from the workflow\'s key, "a"'],
  [{ sessionId: "a/b", workflows: { a: unnamed } }, "sessionId: must not hold"],
  [{ sesionId: "a", workflows: { a: unnamed } }, 'did you mean "sessionId"?'],
])("a malformed bundle is refused (%#)", (bundle, says) => {
  expect(() => readDefinitions(bundle)).toThrow(InvalidWorkflowError);
  expect(() => readDefinitions(bundle)).toThrow(says);
});
