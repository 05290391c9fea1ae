import { merge, workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";
import { eachDatabase } from "../support/databases.js";
import { refusal, sharedEngine } from "../support/engines.js";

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

eachDatabase((database) => {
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
});
