import { setTimeout as sleep } from "node:timers/promises";
import { merge, workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import { range, refusal, sharedEngine } from "../support/engines.js";
import { ledger, unique } from "../support/ledger.js";

const Account = z.object({ name: z.string().default("A"), sum: z.number().max(1000).default(0) });

eitherDatabase((database) => {
  const shared = sharedEngine(database);

  /** Adds up the signals `add`, one for each execution, until `close`. */
  function account(options: { id?: string; revision?: number; concurrency?: { limit: number } } = {}) {
    const book = ledger();
    const built = workflow(
      {
        id: unique("account"),
        input: Account,
        signals: { add: z.number(), close: null },
        key: ({ name }) => name,
        onEnd: ({ status }) => void book.log.push(status),
        ...options,
      },
      (start) => {
        const { add, close } = start.tap("open", ...book.step("open")).waitForAny("wait", ["add", "close"]);
        return merge(
          add.continueAsNew("again", ({ name, sum }, ctx) => ({
            name,
            sum: sum + ctx.metadata["signal.data"],
          })),
          close.map("total", ({ sum }) => ({ sum, revision: options.revision ?? 1 })),
        );
      },
    );
    return { book, built };
  }
  async function started(options?: Parameters<typeof account>[0]) {
    const { book, built } = account(options);
    const { engine } = shared;
    const run = await engine.start(await shared.add(built), {}, { tags: { plan: "pro" }, priority: 3 });
    await engine.settle();
    return { book, built, run, engine, byKey: engine.byKey(built, "A") };
  }

  test("the next execution has the same key and tags, and the first handle follows it", async () => {
    const { run, byKey, engine, book } = await started();
    await run.signal("add", { data: 2 });
    const first = await run.awaitEnd();
    expect(first.status).toBe("SUCCESS");
    expect(await byKey.summary()).toMatchObject({
      id: first.continuedAsId,
      key: "A",
      tags: { plan: "pro" },
      priority: 3,
    });
    expect(await byKey.input()).toEqual({ name: "A", sum: 2 });
    await run.signal("close");
    expect(await run.result()).toMatchObject({ sum: 2 });
    await engine.settle();
    expect(book.log).toEqual(["open", "open", "SUCCESS"]);
  });

  test("signals and starts that race with it are neither lost, doubled nor let in", async () => {
    const { built, byKey, engine, run } = await started({ concurrency: { limit: 1 } });
    await Promise.all(
      range(30).flatMap((index) => [
        byKey.signal("add", { data: 1 + (index % 15), idempotencyKey: `event-${index % 15}` }),
        expect(engine.start(built, {})).rejects.toEqual(refusal("ALREADY_RUNNING")),
      ]),
    );
    await engine.settle();
    await byKey.signal("add", { data: 1, idempotencyKey: "event-0" });
    await byKey.signal("close");
    expect(await run.result()).toMatchObject({ sum: 120 });
  });

  test("a signal that comes at any moment of the hand-over is kept", async () => {
    const { run, engine } = await started();
    for (const index of range(60)) {
      await run.signal("add", { data: 1, idempotencyKey: `${index}` });
      await sleep(index % 10);
    }
    await engine.settle();
    await run.signal("close");
    expect(await run.result()).toMatchObject({ sum: 60 });
  });

  test("it goes on with the current revision", async () => {
    const { built, run } = await started();
    await shared.add(account({ id: built.id, revision: 2 }).built);
    await run.signal("add", { data: 1 });
    await run.signal("close");
    expect(await run.result()).toEqual({ sum: 1, revision: 2 });
  });

  test("a cancel reaches the latest execution, and undoes only that one's work", async () => {
    const { book, run, byKey, engine } = await started();
    await run.signal("add", { data: 1 });
    await engine.settle();
    await run.cancel();
    await engine.settle();
    expect(await byKey.status()).toBe("CANCELLED");
    expect(book.log).toEqual(["open", "open", "undo open", "CANCELLED"]);
  });

  test("the key stays, also through a restart, although the new input would give another", async () => {
    const built = await shared.add(
      workflow(
        { id: unique("renames"), input: z.string(), signals: { ok: null }, key: (name) => name },
        (start) => start.waitForSignal("wait", "ok").continueAsNew("again", () => "other"),
      ),
    );
    await (await shared.engine.start(built, "first")).signal("ok");
    await shared.engine.settle();
    const restart = await shared.engine.byKey(built, "first").restart();
    expect(await shared.engine.byKey(built, "first").summary()).toMatchObject({
      id: restart.id,
      key: "first",
    });
  });

  test("an input that the schema refuses fails the node", async () => {
    const { run } = await started();
    await run.signal("add", { data: 5000 });
    expect(await run.awaitEnd()).toMatchObject({
      continuedAsId: null,
      error: { nodeId: "again", message: expect.stringContaining("sum") },
      undo: { status: "DONE" },
    });
  });

  test("a parent gets the result of its child's last execution", async () => {
    const { built } = account();
    const parent = await shared.add(
      workflow({ id: unique("parent"), input: Account }, (start) =>
        start.subWorkflow("child", built, { singleResult: true }),
      ),
    );
    const byKey = shared.engine.byKey(built, "A");
    const run = await shared.engine.start(parent, {});
    await shared.engine.settle();
    for (const data of [1, 2]) await byKey.signal("add", { data, idempotencyKey: `${data}` });
    await byKey.signal("close");
    expect(await run.result()).toMatchObject({ sum: 3 });
  });

  test.each([
    [false, "SUCCESS"],
    [true, "FAILURE"],
  ])("it waits for the other nodes (one fails: %s)", async (fails, status) => {
    const book = ledger();
    if (fails) book.failing.add("slow");
    const built = await shared.add(
      workflow({ id: unique("branches") }, (start) =>
        merge(
          start.continueAsNew("again", () => ({})),
          start.sleep("nap", "1h").tap("slow", book.step("slow")[0]),
        ),
      ),
    );
    const run = await shared.engine.start(built);
    await shared.engine.advance("59m");
    expect((await run.summary()).continuedAsId).toBeNull();
    await shared.engine.advance("2m");
    const ended = await run.awaitEnd();
    expect([ended.status, ended.continuedAsId === null]).toEqual([status, fails]);
  });

  test("a second message fails it, and it is refused inside a split", async () => {
    const twice = await shared.add(
      workflow({ id: unique("twice") }, (start) =>
        merge(
          start.map("a", () => 1),
          start.map("b", () => 2),
        ).continueAsNew("again", () => ({})),
      ),
    );
    expect(await (await shared.engine.start(twice)).awaitEnd()).toMatchObject({
      continuedAsId: null,
      error: { name: "ContinueAsNewError" },
    });
    expect(() =>
      workflow({ id: "split" }, (start) => start.split("each", () => [1]).continueAsNew("again", () => ({}))),
    ).toThrow(/split/i);
  });
});
