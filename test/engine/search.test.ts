import { workflow } from "millrace";
import { beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { eachDatabase } from "../support/databases.js";
import { sharedEngine } from "../support/engines.js";

const ERRORS: Record<string, string> = {
  "declined-1": "Card 4242 of a@example.com was declined",
  "declined-2": "Card 5555 of b@example.com was declined",
  "declined-3": "Card 6011 of c@example.com was declined\nby its bank",
  expired: "The card has expired",
};
const fixed = new Set<string>();

const pack = workflow({ id: "pack", input: z.string() }, (start) =>
  start.tap("weigh", (name) => {
    if (name === "heavy") throw new RangeError("Too heavy");
  }),
);
const order = workflow({ id: "order", input: z.string(), key: (name) => name }, (start) =>
  start
    .tap("charge", (name) => {
      if (ERRORS[name] && !fixed.has(name)) throw new Error(ERRORS[name]);
    })
    .subWorkflow("ship", pack),
);

eachDatabase((database) => {
  const shared = sharedEngine(database, { workflows: [order] });
  const names = [...Object.keys(ERRORS), "heavy", "fine"];
  const [ids, times] = [new Map<string, string>(), new Map<string, Date>()];
  const find = async (filter: object) => {
    const { operations } = shared.engine;
    const { edges } = await operations.executions(filter);
    expect(await operations.countExecutions(filter)).toBe(edges.length);
    return edges.map(({ node }) => node.key ?? node.workflowId).reverse();
  };

  // An order each hour, and then a retry of the first.
  beforeAll(async () => {
    const { engine } = shared;
    fixed.clear();
    for (const name of names) {
      times.set(name, engine.now());
      ids.set(name, (await engine.start(order, name)).id);
      await engine.advance("1h");
    }
    fixed.add("declined-1");
    await (await engine.byKey(order, "declined-1").retryNode("charge")).result();
  });

  test.each([
    [{ failedAt: "charge" }, Object.keys(ERRORS)],
    [{ failedAt: "charge", continued: false }, ["declined-2", "declined-3", "expired"]],
    [{ continued: true }, ["declined-1"]],
    [{ failedAt: "weigh" }, ["pack"]],
    [{ error: "RangeError" }, ["pack"]],
    [{ root: false }, ["pack", "pack", "pack"]],
    [{ root: true, status: ["SUCCESS"] }, ["fine", "declined-1"]],
    [{ held: true }, []],
    [{ failedAt: "%" }, []],
  ])("executions are found by %o", async (filter, found) => {
    expect(await find(filter)).toEqual(found);
  });

  test("createdAfter includes its time, and createdBefore does not", async () => {
    const [createdAfter, createdBefore] = [times.get("declined-2"), times.get("expired")];
    expect(await find({ createdAfter, createdBefore })).toEqual(["declined-2", "declined-3"]);
    expect(await find({ createdAfter: createdBefore, createdBefore: createdAfter })).toEqual([]);
  });

  test("an id's beginning is found at any length and in either case", async () => {
    const id = ids.get("expired") as string;
    for (const length of [13, 14, 15, 20, 36])
      expect(await find({ idPrefix: id.slice(0, length).toUpperCase() })).toEqual(["expired"]);
    expect(await find({ idPrefix: "no id" })).toEqual([]);
  });

  test("executions are found by the end of an id, and by a list of ids", async () => {
    const [expired, fine] = [ids.get("expired") as string, ids.get("fine")];
    expect(await find({ idSuffix: expired.slice(-8) })).toEqual(["expired"]);
    expect(await find({ ids: [fine, "no id", expired] })).toEqual(["expired", "fine"]);
    for (const filter of [{ ids: [] }, { idSuffix: "%" }, { idSuffix: "\0" }])
      expect(await find(filter)).toEqual([]);
  });

  test("errors that differ only in numbers and addresses are counted as one, which then works as a filter", async () => {
    const groups = await shared.engine.operations.failures({ workflowId: "order", continued: false });
    expect(groups[0]).toMatchObject({
      nodeId: "charge",
      error: "Error: Card * of * was declined",
      count: 2,
      executionId: ids.get("declined-3"),
    });
    expect(groups.map(({ nodeId, count }) => `${nodeId} ${count}`).sort()).toEqual([
      "charge 1",
      "charge 2",
      "ship 1",
    ]);
    expect(await find({ error: groups[0]?.error, continued: false })).toEqual(["declined-2", "declined-3"]);
  });

  test("activity counts starts and failures in each part of the time", async () => {
    const filter = { root: true, createdAfter: times.get("declined-1"), createdBefore: shared.engine.now() };
    const parts = await shared.engine.operations.activity(filter, 3);
    expect(parts.map(({ started, failed, medianMs }) => [started, failed, medianMs])).toEqual([
      [2, 2, null],
      [2, 2, null],
      [2, 1, 0],
    ]);
  });
});
