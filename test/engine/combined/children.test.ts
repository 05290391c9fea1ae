import { merge, workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { cancelDescendants } from "../../../server/store/cancellation.js";
import { withPostgres } from "../../support/databases.js";
import { abortedOn, engineWith, eventually, range, recordingLogger } from "../../support/engines.js";
import { ledger } from "../../support/ledger.js";
import { engineOnOwn, engineWithParts, fail, firstChildId, signals } from "./support.js";

withPostgres((database) => {
  test("with ordered: false, a restore keeps to the concurrency of a subWorkflow", async () => {
    const child = workflow({ id: "child", input: z.number(), signals: { go: null } }, (start) =>
      start
        .tap("first", (n) => {
          if (n === 0 && isDown) throw new Error("down");
        })
        .waitForSignal("wait", "go"),
    );
    let isDown = true;
    const parent = workflow({ id: "parent" }, (start) =>
      start
        .split("each", () => [0, 1])
        .subWorkflow("call", child, { concurrency: 1, ordered: false, retry: { backoff: "1s" } }),
    );
    const options = { ...(await database.create()), workflows: [parent] };
    const engine = await engineWith(options);
    const { id } = await engine.start(parent);
    await engine.settle();
    isDown = false;
    // The retry of 0 is due, and waits for the slot that the child of 1 has.
    await engine.advance("1m");
    expect(await engine.get(parent, id).waits({ descendants: true })).toHaveLength(1);
    await engine.close();
    const next = await engineWith({ ...options, now: engine.now() });
    await next.settle();
    expect(await next.get(parent, id).waits({ descendants: true })).toHaveLength(1);
  });

  const generations = workflow(
    { id: "generations", input: z.number(), key: () => "k", signals: { next: null, close: null } },
    (start) => {
      const { next, close } = start.waitForAny("wait", ["next", "close"]);
      return merge(
        next.continueAsNew("again", (n) => n + 1),
        close.map("total", (n) => n),
      );
    },
  );

  test("a resumed parent hears of a child that it adopted before that child's hand-over", async () => {
    let hangs = true;
    const parent = workflow({ id: "parent", input: z.number() }, (start) =>
      merge(
        start.step("other", (_, ctx) => (hangs ? hang(ctx) : 0)),
        start.subWorkflow("call", generations),
      ),
    );
    const options = { ...(await database.create()), workflows: [parent] };
    const id = await abortedOn(options, parent, 0);
    hangs = false;
    const { parts, engine, settle } = await engineWithParts(options);
    await settle();
    // Cleanup is late, as it is after a crash or behind a backlog.
    const { request } = parts.cleanup;
    parts.cleanup.request = async () => {};
    await engine.byKey(generations, "k").signal("next");
    await settle();
    const successor = await engine.byKey(generations, "k").summary();
    const detail = vi.spyOn(parts.reads, "detail");
    const resumed = await engine.get(parent, id).resume();
    await eventually(() => expect(detail).toHaveBeenCalledWith(successor.id));
    await parts.reads.detail(successor.id);
    parts.cleanup.request = request;
    await settle();
    await engine.byKey(generations, "k").signal("close");
    await settle();
    expect(await engine.byKey(generations, "k").status()).toBe("SUCCESS");
    expect(await resumed.status()).toBe("SUCCESS");
  });

  test("the redo of a child is not lost when its parent, which has gone on, succeeds", async () => {
    const [book, onEnd] = [ledger(), vi.fn()];
    const child = workflow({ id: "child" }, (start) =>
      start
        .split("each", () => range(2))
        .tap("load", book.step("load")[0], { onError: "CONTINUE" })
        .sleep("settle", "2h"),
    );
    const built = workflow({ id: "parent", concurrency: { limit: 1 }, onEnd }, (start) =>
      start.subWorkflow("call", child).sleep("rest", "1h"),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    book.failing.add("load 1");
    const parent = await engine.start(built);
    await engine.advance("2h");
    book.failing.clear();
    const redo = await engine.get(child, await firstChildId(engine, parent.id)).redoFailed("load");
    await engine.advance("90m");
    expect([await parent.status(), onEnd.mock.calls.length, await redo.status()]).toEqual([
      "SUCCESS",
      1,
      "WAITING",
    ]);
    await engine.advance("1h");
    expect(await redo.status()).toBe("SUCCESS");
  });

  test.each([
    ["succeeds", "SUCCESS"],
    ["is cancelled", "CANCELLED"],
  ])(
    "a retried child that continues as new, whose parent has gone on and %s, ends in %s",
    async (_, status) => {
      const book = ledger();
      const child = workflow({ id: "child", input: z.number() }, (start) => {
        const rested = start.tap("load", book.step("load")[0]).sleep("rest", "1h");
        return merge(
          rested.filter("more", (n) => n < 2).continueAsNew("again", (n) => n + 1),
          rested.filter("last", (n) => n === 2),
        );
      });
      const built = workflow({ id: "parent", input: z.number(), onEnd: () => {} }, (start) =>
        merge(start.subWorkflow("call", child, { onError: "CONTINUE" }), start.sleep("rest", "90m")),
      );
      const engine = await engineOnOwn(database, { workflows: [built] });
      book.failing.add("load 0");
      const parent = await engine.start(built, 0);
      await engine.settle();
      book.failing.clear();
      await engine.get(child, await firstChildId(engine, parent.id)).retryNode("load");
      await engine.advance("70m");
      if (status === "CANCELLED") await parent.cancel();
      await engine.advance("3h");
      const [last] = (await engine.operations.executions({ workflowId: "child" })).edges;
      expect([await parent.status(), last?.node.status]).toEqual([status, status]);
    },
  );

  test("the retry of a grandchild goes on when the root, which has continued past the failure, succeeds", async () => {
    const book = ledger();
    const leaf = workflow({ id: "leaf" }, (start) =>
      start.tap("load", book.step("load")[0]).sleep("rest", "2h"),
    );
    const middle = workflow({ id: "middle" }, (start) => start.subWorkflow("call", leaf));
    const built = workflow({ id: "root", onEnd: () => {} }, (start) =>
      merge(start.subWorkflow("call", middle, { onError: "CONTINUE" }), start.sleep("rest", "1h")),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    book.failing.add("load");
    const root = await engine.start(built);
    await engine.settle();
    book.failing.clear();
    const leafId = await firstChildId(engine, await firstChildId(engine, root.id));
    const retry = await engine.get(leaf, leafId).retryNode("load");
    await engine.advance("3h");
    expect([await root.status(), await retry.status()]).toEqual(["SUCCESS", "SUCCESS"]);
  });

  test("a detached child that has just continued as new is not cancelled by its parent's success", async () => {
    const book = ledger();
    const child = workflow({ id: "child", input: z.number(), signals }, (start) =>
      start
        .tap("load", book.step("load")[0])
        .waitForSignal("wait", "ok")
        .continueAsNew("again", () => 1),
    );
    const built = workflow(
      { id: "parent", input: z.number(), signals: { end: null }, onEnd: () => {} },
      (start) =>
        merge(start.subWorkflow("call", child, { onError: "CONTINUE" }), start.waitForSignal("wait", "end")),
    );
    const { parts, engine, settle } = await engineWithParts({
      ...(await database.create()),
      workflows: [built],
    });
    book.failing.add("load 0");
    const parent = await engine.start(built, 0);
    await settle();
    book.failing.clear();
    const retry = await engine.get(child, await firstChildId(engine, parent.id)).retryNode("load");
    await settle();
    // A run of cleanup has done its hand-overs, and the child continues as new before its next statement.
    parts.cleanup.request = async () => {};
    await parent.signal("end");
    await retry.signal("ok");
    await settle();
    expect([await parent.status(), await retry.status()]).toEqual(["SUCCESS", "SUCCESS"]);
    expect(await cancelDescendants(parts.db, [parent.id])).toEqual([]);
  });

  test("the retry of a child goes on when a redo of its parent, which has succeeded, fails", async () => {
    const book = ledger();
    const child = workflow({ id: "child" }, (start) =>
      start.tap("load", book.step("load")[0]).sleep("rest", "2h"),
    );
    const built = workflow({ id: "parent" }, (start) =>
      merge(
        start.subWorkflow("call", child, { onError: "CONTINUE" }),
        start.tap("mail", book.step("mail")[0], { onError: "CONTINUE" }).step("last", fail),
      ),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    book.failing.add("load").add("mail");
    const parent = await engine.start(built);
    await engine.settle();
    book.failing.clear();
    const retry = await engine.get(child, await firstChildId(engine, parent.id)).retryNode("load");
    const redo = await parent.redoFailed("mail");
    await engine.advance("3h");
    expect([await parent.status(), await redo.status(), await retry.status()]).toEqual([
      "SUCCESS",
      "FAILURE",
      "SUCCESS",
    ]);
  });

  test("with ordered: false, a redo of sub-workflows reads only the messages that it has slots for", async () => {
    let isDown = true;
    const child = workflow({ id: "child", input: z.string(), signals }, (start) =>
      start.step("load", () => (isDown ? fail() : 1)).waitForSignal("wait", "ok"),
    );
    const built = workflow({ id: "parent" }, (start) =>
      start
        .split("each", () => range(50))
        .map("large", (n) => `${n}`.padEnd(200_000, "x"))
        .subWorkflow("call", child, { ordered: false, concurrency: 2, onError: "CONTINUE" }),
    );
    const options = { ...(await database.create()), workflows: [built], logger: recordingLogger() };
    const { parts, engine } = await engineWithParts(options);
    const origin = await engine.start(built);
    await origin.awaitEnd();
    isDown = false;
    const limit = 2_000_000;
    let [used, peak] = [parts.memory.used, 0];
    Object.assign(parts.memory, { limit, smallBytes: 200 });
    Object.defineProperty(parts.memory, "used", {
      get: () => used,
      set(value: number) {
        used = value;
        peak = Math.max(peak, value);
      },
    });
    const redo = await origin.redoFailed("call");
    await eventually(async () => expect(await redo.waits({ descendants: true })).toHaveLength(2));
    expect(peak).toBeLessThan(3 * limit);
  });

  const jsonParent = (config: object) => ({
    workflowId: "parent",
    nodes: [
      { nodeId: "in", type: "API_TRIGGER" },
      { nodeId: "call", type: "SUB_WORKFLOW", config: { workflowId: "child", ...config } },
      { nodeId: "out", type: "RESULT_TERMINAL" },
    ],
    edges: [
      { source: "in", target: "call" },
      { source: "call", target: "out" },
    ],
  });
  const childOf = (revision: number) =>
    workflow({ id: "child", revision, input: z.object({ n: z.number() }) }, (start) =>
      start.map("double", ({ n }) => 2 * n),
    );

  test.each([
    ["was deployed", {}, []],
    ["was loaded from a file", {}, [jsonParent({})]],
    ["names an earlier revision of that child", { revision: 1 }, [childOf(2)]],
  ])("a JSON parent that %s is left to the worker with its child's code", async (_, config, workflows) => {
    const location = await database.create();
    await engineWith({ ...location, workflows: [childOf(1)] });
    const { operations } = await engineWith({ ...location, workflows });
    await operations.deploy(jsonParent(config));
    const { id } = await operations.start({ workflowId: "parent", input: { n: 1 } });
    expect(await operations.awaitEnd(id)).toMatchObject({ status: "SUCCESS", error: null });
  });
});
