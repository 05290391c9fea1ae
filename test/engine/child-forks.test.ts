import { merge, workflow } from "millrace";
import { hang } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import { gate, range, refusal, sharedEngine } from "../support/engines.js";

const world = { isBroken: false, begun: [] as string[] };

const leaf = workflow({ id: "leaf", input: z.string(), signals: { go: null } }, (start) =>
  start
    .tap("begin", (name) => void world.begun.push(name))
    .waitForSignal("hold", "go")
    .step("finish", (name) => (world.isBroken && name === "a" ? Promise.reject(new Error("broken")) : name)),
);
const middle = workflow({ id: "middle" }, (start) =>
  start
    .split("names", () => ["a", "b"])
    .subWorkflow("leaves", leaf, { concurrency: 2, singleResult: true })
    .gather("all"),
);
const top = workflow({ id: "top" }, (start) => start.subWorkflow("middle", middle, { singleResult: true }));
const forgiving = workflow({ id: "forgiving" }, (start) => {
  const called = start.map("name", () => "a").subWorkflow("leaf", leaf, { singleResult: true });
  return merge(
    called,
    called.errors.map("forgiven", () => "forgiven"),
  );
});

eitherDatabase((database) => {
  const shared = sharedEngine(database, { workflows: [top, forgiving], parkAfterMs: 0 });

  /** The leaf that waits with this input. */
  async function waitingLeaf(name: string) {
    const { operations, settle, get } = shared.engine;
    await settle();
    for (const { node } of (await operations.approvals({})).edges)
      if ((await operations.input(node.executionId)) === name) return get(leaf, node.executionId);
    throw new Error(`No leaf ${name} is waiting`);
  }

  async function failedAtLeaf(built: typeof top | typeof forgiving) {
    Object.assign(world, { isBroken: true, begun: [] });
    const run = await shared.engine.start(built as typeof top);
    const failed = await waitingLeaf("a");
    await failed.signal("go");
    await run.awaitEnd();
    await shared.engine.settle();
    world.isBroken = false;
    return { run, failed };
  }

  test.each([undefined, "hold"] as const)(
    "a parent follows the restart of its running child from %s",
    async (from) => {
      Object.assign(world, { isBroken: false, begun: [] });
      const run = await shared.engine.start(top);
      const [a, b] = [await waitingLeaf("a"), await waitingLeaf("b")];
      const restarted = await a.restart(from);
      await shared.engine.settle();
      expect([await run.status(), await a.status(), await b.status()]).toEqual([
        "WAITING",
        "CANCELLED",
        "WAITING",
      ]);
      for (const child of [restarted, b]) await child.signal("go");
      expect(await run.result()).toEqual(["a", "b"]);
      expect(world.begun.sort()).toEqual(from ? ["a", "b"] : ["a", "a", "b"]);
    },
  );

  test("retrying a failed child brings back the ancestors that it failed, and its cancelled sibling", async () => {
    const { run, failed } = await failedAtLeaf(top);
    expect(await run.status()).toBe("FAILURE");
    await failed.retryNode("finish");
    await (await waitingLeaf("b")).signal("go");
    expect(await run.result()).toEqual(["a", "b"]);
    expect(world.begun.sort()).toEqual(["a", "b"]);
  });

  test("if an ancestor's retry is refused, the child is not retried either", async () => {
    const { run, failed } = await failedAtLeaf(top);
    await shared.engine.operations.setLimits({ maxConcurrent: 0, onLimit: "REJECT" });
    await expect(failed.retryNode("finish")).rejects.toEqual(refusal("LIMIT_REACHED"));
    expect((await failed.summary()).continuedAsId).toBeNull();
    await shared.engine.operations.setLimits({ maxConcurrent: null });
    await failed.restart();
    for (const name of ["a", "b"]) await (await waitingLeaf(name)).signal("go");
    expect(await run.result()).toEqual(["a", "b"]);
  });

  test("a parent that dealt with its child's failure is left as it is", async () => {
    const { run, failed } = await failedAtLeaf(forgiving);
    expect(await (await failed.retryNode("finish")).result()).toBe("a");
    expect(await run.summary()).toMatchObject({ status: "SUCCESS", continuedAsId: null });
  });

  test.each([
    ["parent", middle, undefined],
    ["parent", middle, "leaves"],
    ["grandparent", top, undefined],
  ] as const)("retrying an old failed child leaves a restarted %s as it is (%#)", async (_, built, from) => {
    const { run, failed } = await failedAtLeaf(built as never);
    const restarted = await run.restart(from as never);
    for (const name of ["a", "b"]) await (await waitingLeaf(name)).signal("go");
    expect(await restarted.result()).toEqual(["a", "b"]);
    expect(await (await failed.retryNode("finish")).result()).toBe("a");
    await shared.engine.settle();
    expect(await run.summary()).toMatchObject({ status: "FAILURE", continuedAsId: null });
    expect((await shared.engine.operations.approvals({})).edges).toEqual([]);
  });
});

eitherDatabase((database) => {
  describe.each([
    ["parked", 0],
    ["in memory", 60_000],
  ])("when children fail together, with their parent %s", (_, parkAfterMs) => {
    const shared = sharedEngine(database, { parkAfterMs });
    let count = 0;

    async function afterOutage(options = {}) {
      const outage = gate();
      const saved: number[] = [];
      let isBroken = true;
      const item = workflow({ id: `item-${++count}`, input: z.number() }, (start) =>
        start.step("save", async (n, ctx) => {
          await hang(ctx, outage.opened);
          if (isBroken) throw new Error("outage");
          saved.push(n);
          return n;
        }),
      );
      const batch = workflow({ id: `batch-${count}` }, (start) =>
        start
          .split("each", () => range(6))
          .subWorkflow("call", item, { ...options, concurrency: 6, singleResult: true })
          .gather("all"),
      );
      const run = await shared.engine.start(await shared.add(batch));
      await shared.engine.settle();
      outage.open();
      await run.awaitEnd();
      await shared.engine.settle();
      isBroken = false;
      return { run, saved };
    }

    test.each([{}, { onError: "CONTINUE", failureBudget: { maxFailures: 3 } }])(
      "one retry of the parent runs them all, with %j",
      async (options) => {
        const { run, saved } = await afterOutage(options);
        await run.retryNode("call");
        expect(await run.result()).toEqual(range(6));
        expect(saved.sort()).toEqual(range(6));
      },
    );

    test.each([0, 3, 5])("so does a retry of child %i", async (place) => {
      const { run, saved } = await afterOutage();
      const { operations } = shared.engine;
      const { edges } = await operations.executions({ parentId: run.id, status: ["FAILURE"] });
      expect(edges).toHaveLength(6);
      await operations.retryNode(edges[place]?.node.id as string, "save");
      expect(await run.result()).toEqual(range(6));
      expect(saved.sort()).toEqual(range(6));
    });
  });
});
