import { expect } from "vitest";
import type { CliOutcome } from "../support/cli.js";

/** A TypeScript file that exports one workflow. `chain` is what follows `start`. */
export const workflowFile = (id: string, chain: string, { head = "", options = "" } = {}) =>
  `import { workflow } from "millrace";
import { z } from "zod";
${head}
export const flow = workflow({ id: ${JSON.stringify(id)}, ${options} }, (start) => start${chain});
`;

/** A JSON workflow of the given nodes in a row, between a trigger and a terminal. */
export function jsonWorkflow(
  workflowId: string,
  ...middle: { nodeId: string; type: string; config?: object }[]
) {
  const nodes = [
    { nodeId: "in", type: "API_TRIGGER" },
    ...middle,
    { nodeId: "out", type: "RESULT_TERMINAL" },
  ];
  const edges = nodes.slice(1).map(({ nodeId }, place) => ({ source: nodes[place]?.nodeId, target: nodeId }));
  return { workflowId, nodes, edges };
}

export const calling = (workflowId: string) => ({
  nodeId: "call",
  type: "SUB_WORKFLOW",
  config: { workflowId },
});

export const pretty = (value: unknown) => JSON.stringify(value, null, 2);

/** A failure as a person should see it: a message, no stack, and nothing for a pipe to take for a result. */
export function expectRefusal({ code, stdout, stderr }: CliOutcome, message: string | RegExp) {
  expect(stderr).toMatch(message);
  expect(stderr).toMatch(/^error: /m);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
}
