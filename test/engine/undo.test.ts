import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { join, merge, NonRetryableError, workflow } from "millrace";
import { hang } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import {
  abortedOn,
  engineWith,
  gate,
  range,
  recordingLogger,
  refusal,
  sharedEngine,
} from "../support/engines.js";
import { ledger, unique } from "../support/ledger.js";

const signals = { ok: null };
const fail = (): never => {
  throw new NonRetryableError("Declined");
};

eitherDatabase((database) => {
  const logger = recordingLogger();
  const shared = sharedEngine(database, { logger });

  /** Runs `a` and `b`, waits for "ok", and fails at `last` for as long as `book.failing` has that. */
  async function line(options: { undo?: "manual"; deadline?: "1h" } = {}) {
    const book = ledger();
    book.failing.add("last");
    const built = await shared.add(
      workflow({ id: unique("line"), signals, ...options }, (start) =>
        start
          .tap("a", ...book.step("a"))
          .tap("b", ...book.step("b"))
          .waitForSignal("wait", "ok")
          .tap("last", book.step("last")[0]),
      ),
    );
    const run = await shared.engine.start(built);
    await shared.engine.settle();
    return { book, built, run };
  }
  async function failedLine(options?: Parameters<typeof line>[0]) {
    const started = await line(options);
    await started.run.signal("ok");
    await shared.engine.settle();
    return started;
  }

  describe("what is undone", () => {
    test.each([
      ["FAILURE", (run: { signal(name: "ok"): unknown }) => run.signal("ok")],
      ["CANCELLED", (run: { cancel(): unknown }) => run.cancel()],
      ["TIMED_OUT", () => shared.engine.advance("1h")],
    ])("after %s: every step, last first, and the status stays", async (status, end) => {
      const { book, run } = await line({ deadline: "1h" });
      await end(run);
      expect(await run.awaitEnd()).toMatchObject({
        status,
        undo: { status: "DONE", total: 2, done: 2, failed: 0 },
      });
      expect(book.undone).toEqual(["b", "a"]);
    });

    test("after success: nothing", async () => {
      const { book, run } = await line();
      book.failing.clear();
      await run.signal("ok");
      expect(await run.awaitEnd()).toMatchObject({ status: "SUCCESS", undo: null });
      await expect(run.undo()).rejects.toEqual(refusal("NOTHING_TO_UNDO", "succeeded"));
      await run.restart();
      await shared.engine.settle();
      expect(book.undone).toEqual([]);
    });

    test("an undo gets its step's input, result and key, and a key of its own", async () => {
      const keys: string[] = [];
      const calls: { undone: unknown; undoes: string; own: string; input: unknown }[] = [];
      const options = {
        undo: (undone: unknown, ctx: { undoes: string; idempotencyKey: string; input: unknown }) =>
          void calls.push({ undone, undoes: ctx.undoes, own: ctx.idempotencyKey, input: ctx.input }),
      };
      const built = await shared.add(
        workflow({ id: unique("arguments"), input: z.object({ n: z.number() }) }, (start) =>
          start
            .assign("assign", (_, ctx) => ({ place: keys.push(ctx.idempotencyKey) }), options)
            .tap("tap", (_, ctx) => `tap ${keys.push(ctx.idempotencyKey)}`, options)
            .step("null", (_, ctx) => keys.push(ctx.idempotencyKey) && null, options)
            .step("throws", (_, ctx) => keys.push(ctx.idempotencyKey) && fail(), options),
        ),
      );
      await (await shared.engine.start(built, { n: 1 })).awaitEnd();

      expect(calls.map(({ undone }) => undone)).toEqual([
        { input: null, result: undefined },
        { input: { n: 1, place: 1 }, result: null },
        { input: { n: 1, place: 1 }, result: "tap 2" },
        { input: { n: 1 }, result: { place: 1 } },
      ]);
      expect(calls.map(({ undoes }) => undoes)).toEqual(keys.toReversed());
      expect(new Set([...keys, ...calls.map(({ own }) => own)]).size).toBe(8);
      expect(calls[0]?.input).toEqual({ n: 1 });
    });

    test("an attempt that returns in its grace period is undone afterwards, with its result", async () => {
      const began = gate();
      const results: unknown[] = [];
      const built = await shared.add(
        workflow({ id: unique("grace") }, (start) =>
          start.step(
            "slow",
            async (_, ctx) => {
              began.open();
              await once(ctx.abortSignal, "abort");
              await sleep(20);
              return "seat 12";
            },
            { undo: ({ result }) => void results.push(result) },
          ),
        ),
      );
      const run = await shared.engine.start(built);
      await began.opened;
      await run.cancel();
      await run.awaitEnd();
      expect(results).toEqual(["seat 12"]);
    });

    test("branches, splits and loops: each after all that followed from it", async () => {
      const book = ledger();
      const built = await shared.add(
        workflow({ id: unique("shapes") }, (start) => {
          const first = start.tap("first", ...book.step("first"));
          const [iterate, { undo }] = book.step("loop");
          return join("both", {
            items: first
              .split("each", () => range(3))
              .tap("pick", ...book.step("pick"))
              .tap("pack", ...book.step("pack"))
              .gather("all"),
            count: first
              .map("zero", () => 0)
              .loop("loop", (n, ctx) => iterate(n, ctx) ?? n + 1, {
                until: (n) => n === 3,
                maxIterations: 5,
                undo,
              }),
          })
            .tap("last", ...book.step("last"))
            .step("fail", fail);
        }),
      );
      await (await shared.engine.start(built)).awaitEnd();

      const only = (pattern: RegExp) => book.undone.filter((name) => pattern.test(name));
      expect(book.undone.toSorted()).toEqual(book.done.toSorted());
      expect([book.undone[0], book.undone.at(-1)]).toEqual(["last", "first"]);
      expect(only(/^loop/)).toEqual(["loop 2", "loop 1", "loop 0"]);
      for (const item of range(3))
        expect(only(RegExp(`^p.* ${item}`))).toEqual([`pack ${item}`, `pick ${item}`]);
    });

    test("a long split: every item once, and a dropped message with the rest", async () => {
      const book = ledger();
      book.failing.add("item 7");
      const [item, options] = book.step("item");
      const built = await shared.add(
        workflow({ id: unique("long") }, (start) =>
          start
            .split("each", () => range(1100))
            .tap("item", item, { ...options, concurrency: 100, onError: "CONTINUE" })
            .gather("all")
            .step("fail", fail),
        ),
      );
      const run = await shared.engine.start(built);
      expect((await run.awaitEnd()).undo).toEqual({ status: "DONE", total: 1100, done: 1100, failed: 0 });
      expect(book.undone.toSorted()).toEqual(
        range(1100)
          .map((n) => `item ${n}`)
          .sort(),
      );
    });

    test("`cancel({ undo: false })` skips it, and `undo()` still runs it", async () => {
      const { book, run } = await line();
      await run.cancel({ undo: false });
      expect((await run.awaitEnd()).undo?.status).toBe("SKIPPED");
      expect(book.undone).toEqual([]);
      await run.undo();
      await run.awaitEnd();
      expect(book.undone).toEqual(["b", "a"]);
    });

    test("it needs no slot", async () => {
      const book = ledger();
      const built = await shared.add(
        workflow({ id: unique("slot"), input: z.number(), signals, concurrency: { limit: 1 } }, (start) =>
          start.tap("a", ...book.step("a")).waitForSignal("wait", "ok"),
        ),
      );
      const first = await shared.engine.start(built, 1);
      const second = await shared.engine.start(built, 2);
      await shared.engine.settle();
      book.failing.add("undo a 1");
      await first.cancel();
      await shared.engine.settle();
      expect(await second.status()).toBe("WAITING");
      book.failing.clear();
      await shared.engine.advance("1s");
      expect(book.undone).toEqual(["a 1"]);
    });
  });

  describe("an undo that fails", () => {
    test("is tried again after a pause, and `result` waits for that", async () => {
      const { book, run } = await line();
      book.failing.add("undo b");
      await run.signal("ok");
      const undoneAtResult = run.result().catch(() => [...book.undone]);
      await shared.engine.settle();
      expect((await run.undos()).edges.map(({ node }) => node)).toMatchObject([
        { nodeId: "b", status: "PENDING", attempts: 1, error: { message: "undo b failed" } },
        { nodeId: "a", status: "PENDING", attempts: 0, error: null },
      ]);
      book.failing.clear();
      await shared.engine.advance("1s");
      expect(await undoneAtResult).toEqual(["b", "a"]);
    });

    test("for good stops only the steps that led to it, is reported, and can be tried again", async () => {
      const book = ledger();
      const built = await shared.add(
        workflow({ id: unique("stuck") }, (start) =>
          start
            .tap("first", ...book.step("first"))
            .split("each", () => range(2))
            .tap("pick", ...book.step("pick"))
            .tap("pack", ...book.step("pack"))
            .gather("all")
            .step("fail", fail),
        ),
      );
      book.failing.add("undo pack 1");
      const run = await shared.engine.start(built);
      await shared.engine.advance("1h");

      expect((await run.awaitEnd()).undo).toEqual({ status: "FAILED", total: 5, done: 2, failed: 1 });
      expect(book.undone).toEqual(["pack 0", "pick 0"]);
      expect(await run.blockedBy()).toContain("pack");
      expect(await shared.engine.metrics()).toMatch(RegExp(`millrace_undos_failed_total.*${built.id}.* 1`));
      expect(logger.lines).toContainEqual(expect.objectContaining({ level: "error", executionId: run.id }));

      book.failing.clear();
      await run.undo();
      expect((await run.awaitEnd()).undo).toEqual({ status: "DONE", total: 5, done: 5, failed: 0 });
      expect(book.undone.slice(2)).toEqual(["pack 1", "pick 1", "first"]);
    });
  });

  describe("forks", () => {
    test("are UNDONE once the undo has begun, but for a plain restart, which waits for it", async () => {
      const { book, run } = await line();
      book.failing.add("undo a");
      await run.signal("ok");
      await shared.engine.settle();
      for (const command of [
        () => run.retryNode("last"),
        () => run.restart("b"),
        () => run.upgrade({ from: "b" }),
      ])
        await expect(command()).rejects.toEqual(refusal("UNDONE"));

      const restart = await run.restart();
      await shared.engine.settle();
      expect(await restart.status()).toBe("QUEUED");
      book.failing.clear();
      await shared.engine.advance("1s");
      expect(book.log).toEqual(["a", "b", "undo b", "undo a", "a", "b"]);
    });

    test("a manual undo waits for a person", async () => {
      const { book, run } = await failedLine({ undo: "manual" });
      await shared.engine.advance("30d");
      expect((await run.awaitEnd()).undo?.status).toBe("PENDING");
      expect(book.undone).toEqual([]);
      await Promise.all([run.undo(), run.undo()]);
      await run.awaitEnd();
      expect(book.undone).toEqual(["b", "a"]);
    });

    test("a retry that succeeds leaves nothing to undo", async () => {
      const { book, run } = await failedLine({ undo: "manual" });
      book.failing.clear();
      await (await run.retryNode("last")).result();
      await expect(run.undo()).rejects.toEqual(refusal("NOTHING_TO_UNDO"));
      expect(book.undone).toEqual([]);
    });

    test("a retry takes the undos over", async () => {
      const { book, run } = await failedLine({ undo: "manual" });
      const retry = await run.retryNode("last");
      await retry.awaitEnd();
      await retry.undo();
      await retry.awaitEnd();
      expect(book.undone).toEqual(["b", "a"]);
    });

    test("a restart from a node takes over also those of the work that it does again", async () => {
      const { book, run } = await line();
      const restart = await run.restart("b");
      await shared.engine.settle();
      expect(book.log).toEqual(["a", "b", "b"]);
      await restart.cancel();
      await restart.awaitEnd();
      expect(book.undone).toEqual(["b", "b", "a"]);
      expect(book.standing.size).toBe(0);
    });

    test("a restart from a node of a success undoes only its own work", async () => {
      const { book, run } = await line();
      book.failing.clear();
      await run.signal("ok");
      await run.result();
      const restart = await run.restart("b");
      await shared.engine.settle();
      await restart.cancel();
      await restart.awaitEnd();
      expect(book.log).toEqual(["a", "b", "last", "b", "undo b"]);
      expect(book.standing.size).toBe(3);
    });

    test("of a retry and an undo at once, one wins", async () => {
      for (const _ of range(4)) {
        const { book, run } = await failedLine({ undo: "manual" });
        book.failing.clear();
        const [retry] = await Promise.allSettled([run.retryNode("last"), run.undo()]);
        await shared.engine.settle();
        expect(book.log.slice(2)).toEqual(retry.status === "fulfilled" ? ["last"] : ["undo b", "undo a"]);
      }
    });
  });

  describe("children", () => {
    async function family(
      options: { undo?: "manual"; retry?: { maxAttempts: number }; timeout?: "1m" } = {},
    ) {
      const book = ledger();
      const child = workflow({ id: unique("child"), input: z.number(), signals }, (start) =>
        start
          .tap("inner", ...book.step("inner"))
          .waitForSignal("wait", "ok", { timeout: "1h", onTimeout: "CONTINUE" })
          .tap("check", book.step("check")[0]),
      );
      const parent = await shared.add(
        workflow({ id: unique("parent"), input: z.number(), undo: options.undo }, (start) =>
          start
            .tap("before", ...book.step("before"))
            .subWorkflow("child", child, {
              singleResult: true,
              retry: options.retry,
              timeout: options.timeout,
            })
            .tap("after", ...book.step("after")),
        ),
      );
      const run = await shared.engine.start(parent, 1);
      await shared.engine.settle();
      return { book, run };
    }

    test("one that succeeded is undone in its place", async () => {
      const { book, run } = await family();
      book.failing.add("after 1");
      await shared.engine.advance("1h");
      expect((await run.awaitEnd()).undo).toMatchObject({ status: "DONE", total: 3 });
      expect(book.undone).toEqual(["after 1", "inner 1", "before 1"]);
    });

    test.each([
      [true, ["inner 1", "before 1"]],
      [false, []],
    ])("one that is running follows a cancel with undo %s", async (undo, undone) => {
      const { book, run } = await family();
      await run.cancel({ undo });
      await shared.engine.settle();
      expect(book.undone).toEqual(undone);
    });

    test("one that fails is undone before its parent tries again, with a new child", async () => {
      const { book, run } = await family({ retry: { maxAttempts: 2 } });
      book.failing.add("check 1");
      await shared.engine.advance("61m");
      book.failing.clear();
      await shared.engine.advance("1h");
      await run.result();
      expect(book.log).toEqual(["before 1", "inner 1", "undo inner 1", "inner 1", "check 1", "after 1"]);
    });

    test("a retry of the parent does not reuse an undone child", async () => {
      const { book, run } = await family({ undo: "manual" });
      book.failing.add("check 1");
      await shared.engine.advance("1h");
      book.failing.clear();
      const retry = await run.retryNode("child");
      await shared.engine.advance("1h");
      await retry.result();
      expect(book.log).toEqual(["before 1", "inner 1", "undo inner 1", "inner 1", "check 1", "after 1"]);
    });

    test("`undo()` after a skip reaches the children that were skipped with it", async () => {
      const { book, run } = await family();
      await run.cancel({ undo: false });
      await shared.engine.settle();
      await run.undo();
      await run.awaitEnd();
      expect(book.undone).toEqual(["inner 1", "before 1"]);
    });

    test("one that takes too long is undone before its parent learns of that", async () => {
      const { book, run } = await family({ timeout: "1m" });
      book.failing.add("undo inner 1");
      await shared.engine.advance("1m");
      expect(await run.status()).toBe("WAITING");
      book.failing.clear();
      await shared.engine.advance("1s");
      expect((await run.summary()).error?.name).toMatch(/Timeout/);
      expect(book.undone).toEqual(["inner 1", "before 1"]);
    });

    test("one that had nothing to undo when it failed is undone after a retry has continued it", async () => {
      const book = ledger();
      const child = workflow({ id: unique("child") }, (start) =>
        start.tap("check", book.step("check")[0]).tap("inner", ...book.step("inner")),
      );
      const parent = await shared.add(
        workflow({ id: unique("parent"), signals }, (start) =>
          start.subWorkflow("child", child).waitForSignal("wait", "ok"),
        ),
      );
      book.failing.add("check");
      const run = await shared.engine.start(parent);
      await run.awaitEnd();
      book.failing.clear();
      const retry = await run.retryNode("child");
      await shared.engine.settle();
      await retry.cancel();
      await retry.awaitEnd();
      expect(book.log).toEqual(["check", "inner", "undo inner"]);
    });

    test("one that had continued as new is tried again from its latest input", async () => {
      const book = ledger();
      const child = workflow({ id: unique("months"), input: z.number() }, (start) => {
        const { matched, rest } = start
          .tap("bill", ...book.step("bill"))
          .partition("first", (month) => month === 1);
        return merge(
          matched.continueAsNew("next", () => 2),
          rest.tap("check", book.step("check")[0]),
        );
      });
      const parent = await shared.add(
        workflow({ id: unique("parent"), input: z.number() }, (start) =>
          start.subWorkflow("child", child, { singleResult: true, retry: { backoff: "1m" } }),
        ),
      );
      book.failing.add("check 2");
      const run = await shared.engine.start(parent, 1);
      await shared.engine.settle();
      book.failing.clear();
      await shared.engine.advance("1m");
      expect(await run.result()).toBe(2);
      expect(book.log).toEqual(["bill 1", "bill 2", "undo bill 2", "bill 2", "check 2"]);
    });

    test("a child's failed undo fails its parent's, and the parent's `undo()` tries both again", async () => {
      const { book, run } = await family();
      book.failing.add("undo inner 1");
      await run.cancel();
      await shared.engine.advance("1h");
      expect((await run.awaitEnd()).undo?.status).toBe("FAILED");
      book.failing.clear();
      await run.undo();
      expect((await run.awaitEnd()).undo?.status).toBe("DONE");
      expect(book.undone).toEqual(["inner 1", "before 1"]);
    });
  });
});

eitherDatabase((database) => {
  test("a crash undoes nothing, and a cancel of the resume undoes the work before it too", async () => {
    const book = ledger();
    const built = workflow({ id: "crashes" }, (start) =>
      start.tap("a", ...book.step("a")).step("b", (_, ctx) => hang(ctx), book.step("b")[1]),
    );
    const options = { ...(await database.create()), workflows: [built], graceMs: 0 };
    const id = await abortedOn(options, built);
    const engine = await engineWith(options);
    await engine.advance("1h");
    expect(await engine.get(built, id).summary()).toMatchObject({ status: "ABORTED", undo: null });
    const resumed = await engine.get(built, id).resume();
    await engine.settle();
    expect(book.undone).toEqual([]);
    await resumed.cancel();
    await resumed.awaitEnd();
    expect(book.undone).toEqual(["b", "a"]);
  });

  test("an undo that a stopping server cuts off goes on elsewhere, under the same key", async () => {
    const keys: string[] = [];
    const built = workflow({ id: "stops" }, (start) =>
      start.step("a", fail, { undo: (_, ctx) => keys.push(ctx.idempotencyKey) === 1 && hang(ctx) }),
    );
    const options = { ...(await database.create()), workflows: [built] };
    const id = await abortedOn(options, built);
    const engine = await engineWith(options);
    expect((await engine.get(built, id).awaitEnd()).undo?.status).toBe("DONE");
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  describe("deploys", () => {
    const booking = (undo?: () => unknown, extra = false) =>
      workflow({ id: "booking", signals, undo: "manual" }, (start) => {
        const waited = start.tap("seat", () => {}, { undo }).waitForSignal("wait", "ok");
        return (extra ? waited.tap("extra", () => {}) : waited).step("fail", fail);
      });

    test("an undo runs the newest code, and is held while there is none", async () => {
      const location = await database.create();
      const first = await engineWith({ ...location, workflows: [booking(fail)] });
      const { id } = await first.start(booking(fail));
      await first.get(booking(), id).signal("ok");
      await first.settle();
      await first.close();

      const engine = await engineWith({ ...location, workflows: [booking()] });
      const run = engine.get(booking(), id);
      await run.undo();
      expect((await run.awaitEnd()).undo?.status).toBe("HELD");
      expect(await run.blockedBy()).toMatch(/seat.*undo/s);

      let calls = 0;
      await engine.operations.load([booking(() => calls++, true)]);
      await engine.settle();
      expect([(await run.summary()).undo?.status, calls]).toEqual(["DONE", 1]);
    });

    test("after an upgrade to another revision, earlier work is undone by the revision that did it", async () => {
      const book = ledger();
      const revised = (revision: number, middle: string) =>
        workflow({ id: "revised", revision, signals }, (start) =>
          start
            .tap("a", ...book.step(`a${revision}`))
            .tap(middle, ...book.step(middle))
            .tap("c", ...book.step(`c${revision}`))
            .waitForSignal("wait", "ok"),
        );
      const engine = await engineWith({ ...(await database.create()), workflows: [revised(1, "old")] });
      const run = await engine.start(revised(1, "old"));
      await engine.settle();
      await engine.operations.load([revised(2, "new")]);
      await run.upgrade({ from: "new" });
      await engine.settle();
      await run.cancel();
      await run.awaitEnd();
      expect(book.undone).toEqual(["c2", "new", "c1", "old", "a1"]);
    });

    test("removing an undo behind an execution holds it, and a safe change moves its undos with it", async () => {
      let calls = 0;
      const location = await database.create();
      const id = await abortedOn({ ...location, workflows: [booking(fail)] }, booking(fail));
      const engine = await engineWith({ ...location, workflows: [booking()] });
      const run = engine.get(booking(), id);
      await run.signal("ok");
      await engine.settle();
      expect((await run.summary()).held).toBe(true);
      expect(await run.blockedBy()).toMatch(/seat.*undo/s);

      await engine.operations.load([booking(() => calls++, true)]);
      await engine.settle();
      expect([await run.status(), calls]).toEqual(["FAILURE", 0]);
      await run.undo();
      await run.awaitEnd();
      expect(calls).toBe(1);
    });
  });

  test("without a worker, `blockedBy` says that the undo waits for one", async () => {
    const built = workflow({ id: "alone", signals }, (start) =>
      start.tap("a", ...ledger().step("a")).waitForSignal("wait", "ok"),
    );
    const options = { ...(await database.create()), workflows: [built] };
    const id = await abortedOn(options, built);
    const run = (await engineWith({ ...options, worker: false })).get(built, id);
    await run.cancel();
    expect(await run.blockedBy()).toContain("waits for a worker");
  });

  test("retention spares an execution until its undo is done", async () => {
    const book = ledger();
    const built = workflow({ id: "kept", undo: "manual" }, (start) =>
      start.tap("a", ...book.step("a")).step("fail", fail),
    );
    const engine = await engineWith({
      ...(await database.create()),
      workflows: [built],
      retention: { maxAgeMs: 1000 },
    });
    const run = await engine.start(built);
    await engine.advance("1d");
    await run.undo();
    await engine.advance("1d");
    expect(book.undone).toEqual(["a"]);
    await expect(run.status()).rejects.toEqual(refusal("NOT_FOUND"));
  });

  test("the test engine replaces undos and `onEnd`", async () => {
    const calls: unknown[] = [];
    const built = workflow({ id: "replaced", onEnd: fail }, (start) =>
      start.step("seat", (): number => fail(), { undo: fail }).step("fail", fail),
    );
    const engine = await engineWith({
      ...(await database.create()),
      workflows: [built],
      steps: { seat: () => 12 },
      undos: { seat: ({ result }) => calls.push(result) },
      onEnd: ({ status }) => calls.push(status),
    });
    await engine.start(built);
    await engine.settle();
    expect(calls).toEqual([12, "FAILURE"]);
  });
});
