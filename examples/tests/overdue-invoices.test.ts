import { readFileSync } from "node:fs";
import { createTestEngine } from "millrace/testing";
import { afterAll, expect, test } from "vitest";

const read = (path: string) => JSON.parse(readFileSync(new URL(path, import.meta.url), "utf8"));

const engine = await createTestEngine({ workflows: [read("../workflows/overdue-invoices.json")] });
afterAll(() => engine.close());

/** A JSON workflow has no types, so it is run by its id. */
async function resultsFor(input: unknown) {
  const { id } = await engine.operations.start({ workflowId: "overdue-invoices", input });
  await engine.operations.awaitEnd(id);
  const { edges } = await engine.operations.output({ executionId: id });
  return edges.map(({ node }) => node.payload);
}

test("old or large debts get a call, and other overdue ones a reminder", async () => {
  const [actions] = await resultsFor(read("../inputs/invoices.json"));
  expect(actions).toEqual([
    { invoice: "2007", action: "remind" },
    { invoice: "1988", action: "call" },
    { invoice: "1870", action: "call" },
  ]);
});

test("no invoices need no action", async () => {
  expect(await resultsFor({})).toEqual([[]]);
});
