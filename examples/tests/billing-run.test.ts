import { createTestEngine } from "millrace/testing";
import { afterAll, expect, test } from "vitest";
import { billingRun } from "../workflows/billing-run.js";

const engine = await createTestEngine({ workflows: [billingRun] });
afterAll(() => engine.close());

test("each account is billed by a child, and one that fails does not stop the others", async () => {
  const run = await engine.start(billingRun, {});

  expect(await run.result()).toEqual({ billedCents: 62_400, unbilled: ["south"] });
  const children = await engine.operations.executions({ parentId: run.id });
  expect(children.edges.map(({ node }) => node.status).toSorted()).toEqual(["FAILURE", "SUCCESS", "SUCCESS"]);
});

test("a run with nobody to bill still gives a summary", async () => {
  const run = await engine.start(billingRun, { accounts: [{ id: "dormant", seats: 0 }] });
  expect(await run.result()).toEqual({ billedCents: 0, unbilled: [] });
});
