import { merge, workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { checkWorkflows } from "../../../server/engine/moves/check-workflows.js";
import { withPostgres } from "../../support/databases.js";
import { eventually, gate, recordingLogger, refusal } from "../../support/engines.js";
import { ledger } from "../../support/ledger.js";
import { engineOnOwn, fail, firstChildId, signals } from "./support.js";

withPostgres((database) => {
  test("a redo that fails undoes the child that it continued", async () => {
    const book = ledger();
    const child = workflow({ id: "child" }, (start) =>
      start.tap("check", book.step("check")[0]).tap("book", ...book.step("book")),
    );
    const built = workflow({ id: "parent" }, (start) =>
      start.subWorkflow("call", child, { onError: "CONTINUE" }).step("last", fail),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    book.failing.add("check");
    const origin = await engine.start(built);
    expect((await origin.awaitEnd()).status).toBe("SUCCESS");
    book.failing.clear();
    const redo = await origin.redoFailed("call");
    await engine.settle();
    expect([await redo.status(), book.log]).toEqual(["FAILURE", ["check", "book", "undo book"]]);
  });

  test("a parent's undo ends after retention has deleted the restart that took over its child's undos", async () => {
    const book = ledger();
    const child = workflow({ id: "child", undo: "manual" }, (start) =>
      start.tap("a", ...book.step("a")).tap("b", book.step("b")[0]),
    );
    const built = workflow({ id: "parent", signals }, (start) =>
      merge(start.subWorkflow("call", child, { onError: "CONTINUE" }), start.waitForSignal("wait", "ok")),
    );
    const engine = await engineOnOwn(database, { workflows: [built], retention: { maxAgeMs: 60_000 } });
    book.failing.add("b");
    const parent = await engine.start(built);
    await engine.settle();
    book.failing.clear();
    await engine.get(child, await firstChildId(engine, parent.id)).restart("b");
    await engine.advance("5m");
    await parent.cancel();
    await engine.advance("10m");
    const left = await engine.operations.execution(parent.id);
    expect([left?.undo?.status ?? "DONE", book.undone]).toEqual(["DONE", ["a"]]);
  });

  /** An execution with a manual undo that has failed at `b`, and its retry, which waits for "ok". */
  async function retried() {
    const book = ledger();
    const built = workflow({ id: "line", signals, undo: "manual" }, (start) =>
      start
        .tap("a", ...book.step("a"))
        .tap("b", ...book.step("b"))
        .waitForSignal("wait", "ok")
        .tap("last", ...book.step("last")),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    book.failing.add("b");
    const origin = await engine.start(built);
    await engine.settle();
    book.failing.clear();
    const retry = await origin.retryNode("b");
    await engine.settle();
    return { book, engine, origin, retry };
  }

  test("a restart from a node of a retried origin is refused once the retry has succeeded, since it could undo that work", async () => {
    const { origin, retry } = await retried();
    await retry.signal("ok");
    await retry.result();
    await expect(origin.restart("b")).rejects.toEqual(refusal("ALREADY_RETRIED", retry.id));
  });

  test("and once the retry has moved, since only that one has the nodes of its undos", async () => {
    const { engine, origin, retry } = await retried();
    await retry.upgrade({ from: "b" });
    await engine.settle();
    await retry.cancel({ undo: false });
    await expect(origin.restart("b")).rejects.toEqual(refusal("DEFINITION_CHANGED", retry.id));
  });

  test("a restart from the beginning of a retried origin is refused while the retry has an undo to come", async () => {
    const { book, engine, origin, retry } = await retried();
    book.failing.add("last");
    await retry.signal("ok");
    await engine.settle();
    book.failing.clear();
    await expect(origin.restart()).rejects.toEqual(refusal("ALREADY_RETRIED", retry.id));
    await retry.restart();
    await engine.settle();
    expect(book.undone).toEqual(["last", "b", "a"]);
  });

  test("a replacement waits for the undo of a restart that still awaited its copy", async () => {
    const log: string[] = [];
    const [stopping, release, undoing, undone] = [gate(), gate(), gate(), gate()];
    const built = workflow({ id: "room", input: z.number(), key: () => "room" }, (start) =>
      start
        .tap("book", (n) => void log.push(`book ${n}`), {
          async undo({ input }, ctx) {
            undoing.open();
            await hang(ctx, undone.opened);
            log.push(`undo ${input}`);
          },
        })
        .tap("slow", async (n, ctx) => {
          if (n !== 1) return;
          ctx.abortSignal.addEventListener("abort", () => stopping.open());
          log.push("slow");
          await release.opened;
        }),
    );
    const engine = await engineOnOwn(database, { workflows: [built], graceMs: 30_000 });
    const origin = await engine.start(built, 1);
    await eventually(() => expect(log).toContain("slow"));
    const restarting = origin.restart("slow");
    await stopping.opened;
    await engine.start(built, 2, { ifRunning: "replace" });
    release.open();
    await restarting;
    await undoing.opened;
    await engine.settle();
    undone.open();
    await eventually(() => expect(log).toHaveLength(4));
    expect(log).toEqual(["book 1", "slow", "undo 1", "book 2"]);
  });

  test("a restart of a restart that waits for its origin's undo waits for that too", async () => {
    const [log, undone] = [[] as string[], gate()];
    const built = workflow({ id: "twice", signals }, (start) =>
      start
        .tap("book", () => void log.push("book"), {
          undo: (_, ctx) => hang(ctx, undone.opened).then(() => log.push("undo")),
        })
        .waitForSignal("wait", "ok"),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    const origin = await engine.start(built);
    await engine.settle();
    await (await origin.restart()).restart();
    await engine.settle();
    undone.open();
    await eventually(() => expect(log).toHaveLength(3));
    expect(log).toEqual(["book", "undo", "book"]);
  });

  test("giving up a child's held undo lets its parent's undo go on", async () => {
    const book = ledger();
    const parentOf = (hasUndo: boolean) => {
      const [run, options] = book.step("seat");
      const child = workflow({ id: "child" }, (start) => start.tap("seat", run, hasUndo ? options : {}));
      return workflow({ id: "parent", undo: "manual" }, (start) =>
        start
          .tap("a", ...book.step("a"))
          .subWorkflow("call", child)
          .step("last", fail),
      );
    };
    const engine = await engineOnOwn(database, { workflows: [parentOf(true)], logger: recordingLogger() });
    const run = await engine.start(parentOf(true));
    await engine.settle();
    await engine.operations.load([parentOf(false)]);
    await run.undo();
    await engine.settle();
    expect((await run.summary()).undo?.status).toBe("HELD");
    await engine.operations.cancel(await firstChildId(engine, run.id), { undo: false });
    await engine.advance("1h");
    expect([(await run.summary()).undo?.status, book.undone]).toEqual(["DONE", ["a"]]);
  });

  test("after two upgrades, work is undone by the revision that did it", async () => {
    const book = ledger();
    const revised = (revision: number) =>
      workflow({ id: "revised", revision, signals: { ok: null, end: null } }, (start) =>
        start
          .waitForSignal("wait", "ok")
          .tap("pay", ...book.step(`pay${revision}`))
          .waitForSignal("last", "end"),
      );
    const engine = await engineOnOwn(database, { workflows: [revised(1)] });
    const run = await engine.start(revised(1));
    await engine.settle();
    await engine.operations.load([revised(2)]);
    await run.upgrade({ from: "last" });
    await run.signal("ok");
    await engine.settle();
    await engine.operations.load([revised(3)]);
    await run.upgrade({ from: "pay" });
    await engine.settle();
    await run.cancel();
    await run.awaitEnd();
    expect([book.done, book.undone]).toEqual([
      ["pay2", "pay3"],
      ["pay3", "pay2"],
    ]);
  });

  const claim = (revision: number, book = ledger()) =>
    workflow({ id: "claim", revision, signals }, (start) => {
      const reserved = start.tap("reserve", ...book.step(`reserve${revision}`));
      return (revision === 1 ? reserved.tap("car", ...book.step("car")) : reserved).waitForSignal(
        "wait",
        "ok",
      );
    });

  test("after an upgrade, check keeps the revision that has to undo its work, and that one does", async () => {
    const book = ledger();
    const [one, two] = [claim(1, book), claim(2, book)];
    const engine = await engineOnOwn(database, { workflows: [one] });
    const run = await engine.start(one);
    await engine.settle();
    await engine.operations.load([two]);
    await run.upgrade({ from: "wait" });
    await engine.settle();
    expect(await checkWorkflows(engine.operations, [one, two])).toMatchObject([{ outcome: "STAY" }]);
    expect(await checkWorkflows(engine.operations, [two])).toMatchObject([
      { outcome: "HOLD", reason: expect.stringMatching(/"car".*revision 1/) },
    ]);
    await run.cancel();
    await run.awaitEnd();
    expect(book.undone).toEqual(["car", "reserve1"]);
  });

  test("a retry of an origin is refused once its restart has succeeded", async () => {
    const book = ledger();
    const built = workflow({ id: "line", signals, undo: "manual" }, (start) =>
      start
        .tap("a", ...book.step("a"))
        .tap("b", ...book.step("b"))
        .waitForSignal("wait", "ok")
        .tap("last", ...book.step("last")),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    book.failing.add("b");
    const origin = await engine.start(built);
    await engine.settle();
    book.failing.clear();
    const restart = await origin.restart("b");
    await restart.signal("ok");
    await restart.result();
    await expect(origin.retryNode("b")).rejects.toEqual(refusal("ALREADY_RETRIED", restart.id));
  });
});
