import { PostgresJsPreparedQuery } from "drizzle-orm/postgres-js";
import { merge, workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { withPostgres } from "../../support/databases.js";
import { engineWith, recordingLogger } from "../../support/engines.js";
import { ledger } from "../../support/ledger.js";
import { engineOnOwn, fail, firstChildId, signals } from "./support.js";

/** Runs `change` once, just before the statement that lists the WAITING executions, and after any earlier ones. */
function beforeReadingWaiting(change: () => Promise<unknown>) {
  const { execute } = PostgresJsPreparedQuery.prototype;
  const earlier: Promise<unknown>[] = [];
  const spy = vi.spyOn(PostgresJsPreparedQuery.prototype, "execute");
  onTestFinished(() => spy.mockRestore());
  spy.mockImplementation(async function (this: { queryString: string }, values) {
    const run = () => execute.call(this, values);
    if (!/\(status \|\| ''\) in .* order by .* desc limit/s.test(this.queryString)) return run();
    if (!this.queryString.includes("'WAITING'")) return earlier[earlier.push(run()) - 1];
    spy.mockRestore();
    await Promise.all(earlier);
    await change();
    return run();
  });
}

withPostgres((database) => {
  test("cancelAll ends although an execution goes from QUEUED to WAITING while it lists them", async () => {
    const built = workflow({ id: "later", signals }, (start) => start.waitForSignal("wait", "ok"));
    const engine = await engineOnOwn(database, { workflows: [built] });
    await engine.start(built, undefined, { startAt: new Date(engine.now().getTime() + 1000) });
    beforeReadingWaiting(() => engine.advance("1s"));
    const { id } = await engine.cancelAll({ workflowId: built.id });
    await engine.advance("1h");
    expect(await engine.bulkOperation(id)).toMatchObject({ status: "DONE", total: 1, done: 1 });
  });

  test("cancelAll finds an execution that goes from WAITING to RUNNING while it lists them", async () => {
    const built = workflow({ id: "busy" }, (start) =>
      start.sleep("rest", "1s").step("work", (_, ctx) => hang(ctx)),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    const run = await engine.start(built);
    await engine.settle();
    beforeReadingWaiting(() => engine.advance("1s"));
    const { id } = await engine.cancelAll({ workflowId: built.id });
    await engine.advance("1h");
    expect(await engine.bulkOperation(id)).toMatchObject({ status: "DONE", total: 1 });
    expect(await run.status()).toBe("CANCELLED");
  });

  test("cancelAll cancels a retried child whose parent was cancelled earlier", async () => {
    const book = ledger();
    const child = workflow({ id: "child", signals }, (start) =>
      start.tap("a", book.step("a")[0]).waitForSignal("wait", "ok"),
    );
    const built = workflow({ id: "parent" }, (start) =>
      merge(start.subWorkflow("call", child, { onError: "CONTINUE" }), start.sleep("rest", "1y")),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    book.failing.add("a");
    const parent = await engine.start(built);
    await engine.settle();
    await parent.cancel();
    await engine.settle();
    book.failing.clear();
    const retry = await engine.get(child, await firstChildId(engine, parent.id)).retryNode("a");
    await engine.settle();
    await engine.cancelAll({ workflowId: child.id });
    await engine.advance("1m");
    expect(await retry.status()).toBe("CANCELLED");
  });

  test("retryAll does not repeat an order that a later start with its key has carried out", async () => {
    const book = ledger();
    const built = workflow({ id: "order", key: () => "k" }, (start) =>
      start.tap("ship", book.step("ship")[0]),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    book.failing.add("ship");
    await (await engine.start(built)).awaitEnd();
    book.failing.clear();
    await (await engine.start(built)).result();
    await engine.retryAll({ workflowId: built.id });
    await engine.advance("1m");
    expect(book.log).toEqual(["ship"]);
  });

  test("an execution of a removed workflow can be erased although its onEnd can never run", async () => {
    const built = workflow({ id: "gone", signals, onEnd: () => {} }, (start) =>
      start.waitForSignal("wait", "ok"),
    );
    const other = workflow({ id: "other" }, (start) => start.map("done", () => 1));
    const location = await database.create();
    const first = await engineWith({ ...location, workflows: [built, other] });
    const { id } = await first.start(built);
    await first.settle();
    await first.close();
    const engine = await engineWith({ ...location, workflows: [other], logger: recordingLogger() });
    await engine.operations.removeWorkflow("gone", { cancel: true });
    await engine.settle();
    await engine.operations.cancel(id, { undo: false });
    const erasure = await engine.erase({ ids: [id] }, { cancel: true });
    await engine.advance("1m");
    expect((await engine.bulkRefusals(erasure.id)).edges.map(({ node }) => node.message)).toEqual([]);
    expect(await engine.operations.execution(id)).toBeNull();
  });

  test("erasing a tree with a restarted child refuses nothing", async () => {
    const child = workflow({ id: "child" }, (start) => start.map("done", () => 1));
    const built = workflow({ id: "parent" }, (start) => start.subWorkflow("call", child));
    const engine = await engineOnOwn(database, { workflows: [built] });
    const run = await engine.start(built, undefined, { tags: { customer: "c" } });
    await run.result();
    await (await engine.get(child, await firstChildId(engine, run.id)).restart()).result();
    await engine.settle();
    const { id } = await engine.erase({ tags: { customer: "c" } });
    await engine.advance("10s");
    expect(await engine.operations.countExecutions({})).toBe(0);
    expect((await engine.bulkRefusals(id)).edges.map(({ node }) => node.message)).toEqual([]);
  });

  test("erase reports a child whose parent, one generation of a line, retention has deleted", async () => {
    const book = ledger();
    const child = workflow({ id: "child", undo: "manual" }, (start) =>
      start.tap("a", ...book.step("a")).step("fail", fail),
    );
    const built = workflow({ id: "line", input: z.number(), signals }, (start) =>
      merge(
        start.filter("second", (n) => n === 1).subWorkflow("call", child, { onError: "CONTINUE" }),
        start.filter("last", (n) => n === 2).waitForSignal("wait", "ok"),
        start.filter("more", (n) => n < 2).continueAsNew("again", (n) => n + 1),
      ),
    );
    const engine = await engineOnOwn(database, { workflows: [built], retention: { maxAgeMs: 60_000 } });
    const filter = { tags: { customer: "c" } };
    await engine.start(built, 0, filter);
    await engine.advance("5m");
    expect(await engine.operations.countExecutions(filter)).toBe(2);
    const { id } = await engine.erase(filter, { cancel: true });
    await engine.advance("10s");
    expect((await engine.bulkRefusals(id)).edges).toMatchObject([{ node: { code: "HAS_UNFINISHED" } }]);
  });

  test("erase deletes the signals that were kept for a key before the filter's time", async () => {
    const built = workflow({ id: "trip", key: () => "k", signals: { say: z.string() } }, (start) =>
      start.takeSignals("listen", "say", (_, said) => said.map(({ data }) => data)),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    await engine.byKey(built, "k").signal("say", { data: "secret", keepFor: "1h" });
    await engine.advance("1s");
    await engine.byKey(built, "k").signal("say", { data: "later", keepFor: "1h" });
    await engine.erase({ key: "k", createdBefore: engine.now() });
    expect(await (await engine.start(built)).result()).toEqual(["later"]);
  });

  test("an erasure with cancel does not delete an execution whose undo is still running", async () => {
    const book = ledger();
    const build = (hasUndo: boolean) =>
      workflow({ id: "trip", undo: "manual" }, (start) =>
        merge(
          start.tap("hotel", book.step("hotel")[0], hasUndo ? book.step("hotel")[1] : {}),
          start.tap("card", book.step("card")[0], { ...book.step("card")[1], undoRetry: { backoff: "1h" } }),
        )
          .sleep("rest", "1s")
          .step("last", fail),
      );
    const location = await database.create();
    const first = await engineWith({ ...location, workflows: [build(true)] });
    const { id } = await first.start(build(true));
    await first.advance("1m");
    await first.close();
    const built = build(false);
    const engine = await engineWith({
      ...location,
      workflows: [built],
      now: first.now(),
      logger: recordingLogger(),
    });
    book.failing.add("undo card");
    await engine.get(built, id).undo();
    await engine.advance("1s");
    book.failing.clear();
    // The hotel's undo is held, and the card's waits for its second attempt.
    expect((await engine.operations.execution(id))?.undo?.status).toBe("RUNNING");
    await engine.erase({ ids: [id] }, { cancel: true });
    await engine.advance("2h");
    expect([(await engine.operations.execution(id))?.undo?.status, book.undone]).toEqual(["HELD", ["card"]]);
  });
});
