import { type Ending, workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import { abortedOn, engineWith, sharedEngine } from "../support/engines.js";
import { ledger, unique } from "../support/ledger.js";

eitherDatabase((database) => {
  const shared = sharedEngine(database);

  async function added(options: { undo?: "manual"; concurrency?: { limit: number } } = {}) {
    const book = ledger();
    const ends: (Ending & { id: string })[] = [];
    const built = await shared.add(
      workflow(
        {
          id: unique("ends"),
          input: z.string(),
          signals: { ok: null },
          key: (key) => key,
          onEnd(ending, ctx) {
            book.step("end")[0](null, ctx);
            ends.push({ ...ending, id: ctx.executionId });
          },
          ...options,
        },
        (start) =>
          start
            .tap("a", ...book.step("a"))
            .waitForSignal("wait", "ok")
            .tap("last", book.step("last")[0]),
      ),
    );
    return { book, ends, built, engine: shared.engine };
  }

  test("it runs once for a success, and after the undo for a failure", async () => {
    const { book, ends, built, engine } = await added();
    await (await engine.start(built, "good", { tags: { a: "b" } })).signal("ok");
    await engine.settle();
    book.failing.add("last").add("undo a");
    await (await engine.start(built, "bad")).signal("ok");
    await engine.settle();
    book.failing.clear();
    await engine.advance("1d");

    expect(book.log).toEqual(["a", "last", "end", "a", "undo a", "end"]);
    expect(ends).toMatchObject([
      { status: "SUCCESS", error: null, undo: null, key: "good", tags: { a: "b" } },
      { status: "FAILURE", error: { message: "last failed", nodeId: "last" }, undo: { status: "DONE" } },
    ]);
  });

  test("it runs for an execution that is cancelled while it is parked, queued or delayed", async () => {
    const { ends, built, engine } = await added({ concurrency: { limit: 1 } });
    const parked = await engine.start(built, "parked");
    const queued = await engine.start(built, "queued");
    const delayed = await engine.start(built, "delayed", { startAt: "2999-01-01" });
    await engine.advance("1h");
    for (const run of [delayed, queued, parked]) await run.cancel();
    await engine.settle();
    expect(ends.map(({ key, status }) => `${key} ${status}`).sort()).toEqual([
      "delayed CANCELLED",
      "parked CANCELLED",
      "queued CANCELLED",
    ]);
  });

  test("it does not run for one that is stopped for a restart from a node", async () => {
    const { ends, built, engine } = await added();
    const run = await engine.start(built, "A");
    await engine.settle();
    const restart = await run.restart("wait");
    await restart.signal("ok");
    await engine.settle();
    expect(ends).toMatchObject([{ id: restart.id, status: "SUCCESS" }]);
  });

  test("it does not wait for a manual undo, and does not run again after that", async () => {
    const { book, ends, built, engine } = await added({ undo: "manual" });
    book.failing.add("last");
    const run = await engine.start(built, "A");
    await run.signal("ok");
    await engine.settle();
    await run.undo();
    await engine.settle();
    expect(ends).toMatchObject([{ undo: { status: "PENDING" } }]);
  });

  test("one that throws is tried again, and in the end counted", async () => {
    const { book, ends, built, engine } = await added();
    book.failing.add("end");
    const lost = await engine.start(built, "lost");
    await lost.signal("ok");
    await engine.advance("1d");
    await (await engine.start(built, "late")).signal("ok");
    await engine.advance("5s");
    book.failing.clear();
    await engine.advance("1d");

    expect(ends).toMatchObject([{ key: "late" }]);
    expect(await lost.status()).toBe("SUCCESS");
    expect(await engine.metrics()).toContain(
      `millrace_on_end_failed_total{namespace="default",workflow="${built.id}"} 1`,
    );
  });

  test("one that a stopping server cuts off runs again, under the same key", async () => {
    const keys: string[] = [];
    const built = workflow(
      { id: "stops", onEnd: (_, ctx) => keys.push(ctx.idempotencyKey) === 1 && hang(ctx) },
      (start) => start.map("done", () => null),
    );
    const options = { ...(await database.create()), workflows: [built] };
    await abortedOn(options, built);
    await (await engineWith(options)).settle();
    expect(keys).toEqual([keys[0], keys[0]]);
  });
});
