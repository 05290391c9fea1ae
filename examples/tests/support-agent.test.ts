import { createTestEngine } from "millrace/testing";
import { afterAll, expect, test } from "vitest";
import { supportAgent, supportTurn } from "../workflows/support-agent.js";

const engine = await createTestEngine({ workflows: [supportAgent] });
afterAll(() => engine.close());

test.each([
  ["approve", "refunded 4900 cents", "Your refund is on its way."],
  ["reject", "not allowed", "A colleague will be in touch."],
] as const)("the agent looks up freely, and asks before a refund: %s", async (decision, outcome, answer) => {
  const run = await engine.start(supportAgent, {});
  await engine.settle();

  // The wait belongs to the turn, which is a child execution.
  const { edges } = await engine.operations.approvals({});
  expect(edges).toHaveLength(1);
  for (const { node: wait } of edges) {
    await engine.get(supportTurn, wait.executionId).signal("tool-approval", { decision });
  }

  expect(await run.result()).toMatchObject({
    answer,
    transcript: [{ tool: "lookUpOrder" }, { tool: "refund", outcome }],
  });
});
