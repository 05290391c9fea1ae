import { expect, test } from "vitest";
import type { DeployedWorkflow } from "../../sdk/model/backend.js";
import { changesBetween } from "../../server/console/execution/graph-changes.js";

const version = (definition: object) =>
  ({ definition, inputSchema: null, signalSchemas: {} }) as DeployedWorkflow;
const step = (nodeId: string, options = {}) => ({
  nodeId,
  type: "STEP",
  config: { run: { $fn: nodeId }, ...options },
});

test("a renamed node keeps its edges, and only options that differ count as changed", () => {
  const earlier = version({
    nodes: [
      step("price"),
      step("ship", { retry: { maxAttempts: 2, backoffMs: 1 }, timeoutMs: 5 }),
      step("log"),
    ],
    edges: [
      { source: "price", target: "ship" },
      { source: "ship", target: "log", sourcePort: "error" },
    ],
  });
  const later = version({
    revision: 2,
    renamed: { price: "quote" },
    nodes: [step("quote"), step("ship", { retry: { backoffMs: 1, maxAttempts: 2 }, timeoutMs: 9 })],
    edges: [{ source: "quote", target: "ship" }],
  });
  expect(Array.from(changesBetween(earlier, later), ({ kind, subject }) => `${kind} ${subject}`)).toEqual([
    "Renamed node “price” to “quote”",
    "Changed node “ship”: timeoutMs",
    "Removed node “log”",
    "Removed edge “ship” (error) → “log”",
    "Changed the workflow’s revision",
  ]);
});
