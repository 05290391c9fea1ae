import { merge, workflow } from "millrace";
import { hang } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import { engineWith, eventually, gate, range, refusal, sharedEngine } from "../support/engines.js";
import { ledger, unique } from "../support/ledger.js";

eitherDatabase((database) => {
  const shared = sharedEngine(database);

  /** `a`, a wait of an hour at most, and `b`. */
  async function approval(options = {}) {
    const book = ledger();
    const built = await shared.add(
      workflow({ id: unique("approval"), signals: { ok: null }, ...options }, (start) =>
        start
          .tap("a", ...book.step("a"))
          .waitForSignal("wait", "ok", { timeout: "1h" })
          .tap("b", book.step("b")[0]),
      ),
    );
    return { book, built, engine: shared.engine };
  }

  test("running attempts finish, no other begins, and each message runs once", async () => {
    const [begun, release] = [[] as number[], gate()];
    const built = await shared.add(
      workflow({ id: unique("batch") }, (start) =>
        start
          .split("each", () => range(6))
          .tap("work", (n) => (begun.push(n) > 0 ? release.opened : null), { concurrency: 2 })
          .gather("all"),
      ),
    );
    const run = await shared.engine.start(built);
    await eventually(() => expect(begun).toEqual([0, 1]));
    expect(await run.pause()).toMatchObject({ paused: true, status: "RUNNING" });
    release.open();
    await shared.engine.advance("1d");
    expect(begun).toEqual([0, 1]);
    expect(await run.summary()).toMatchObject({ paused: true, status: "QUEUED" });
    expect(await run.blockedBy()).toBe("It is paused.");

    expect(await run.unpause()).toMatchObject({ paused: false });
    expect(await run.result()).toEqual(range(6));
    expect(begun).toEqual(range(6));
  });

  test("a retry waits for the unpause", async () => {
    let attempts = 0;
    const built = await shared.add(
      workflow({ id: unique("flaky") }, (start) =>
        start.step("call", () => (++attempts === 1 ? Promise.reject(new Error("once")) : attempts), {
          retry: { backoff: "1s" },
        }),
      ),
    );
    const run = await shared.engine.start(built);
    await shared.engine.settle();
    await run.pause();
    await shared.engine.advance("1h");
    expect(attempts).toBe(1);
    await run.unpause();
    expect(await run.result()).toBe(2);
  });

  test.each([
    ["a wait", {}],
    ["the execution", { deadline: "2h" }],
  ])("%s does not time out, and a signal that came meanwhile is decided first", async (_, options) => {
    const { book, built, engine } = await approval(options);
    const [answered, silent] = [await engine.start(built), await engine.start(built)];
    await engine.settle();
    await engine.pause(built);
    await engine.advance("3h");
    expect(await answered.signal("ok")).toMatchObject({ outcome: "ACCEPTED" });
    await engine.advance("3h");
    expect([await answered.status(), await silent.status()]).toEqual(["WAITING", "WAITING"]);
    expect(book.log).toEqual(["a", "a"]);

    await engine.unpause(built);
    await engine.settle();
    expect(await answered.status()).toBe("SUCCESS");
    expect(await silent.status()).toBe("deadline" in options ? "TIMED_OUT" : "FAILURE");
  });

  test("an early signal does not expire", async () => {
    const { built, engine } = await approval();
    await engine.pause(built);
    const run = await engine.start(built);
    await run.signal("ok");
    await engine.advance("2d");
    await engine.unpause(built);
    await engine.settle();
    expect(await run.status()).toBe("SUCCESS");
  });

  test("cancel and undo work", async () => {
    const { book, built, engine } = await approval();
    const run = await engine.start(built);
    await engine.settle();
    await engine.pause(built);
    await run.cancel();
    await engine.settle();
    expect(await run.summary()).toMatchObject({ status: "CANCELLED", paused: false });
    expect(book.log).toEqual(["a", "undo a"]);
  });

  test("a workflow's pause leaves other workflows alone, and an execution's own pause outlasts it", async () => {
    const [one, other] = [await approval(), await approval()];
    const { engine } = shared;
    await engine.pause(one.built);
    const [plain, own] = [await engine.start(one.built), await engine.start(one.built)];
    await engine.start(other.built);
    await own.pause();
    await engine.settle();
    expect([one.book.log, other.book.log]).toEqual([[], ["a"]]);
    expect(await plain.summary()).toMatchObject({ status: "QUEUED", paused: true });
    await expect(plain.unpause()).rejects.toEqual(refusal("PAUSED_ELSEWHERE", one.built.id));

    await engine.unpause(one.built);
    await engine.settle();
    expect([await plain.status(), await own.status()]).toEqual(["WAITING", "QUEUED"]);
    const { edges } = await engine.operations.executions({ workflowId: one.built.id, paused: true });
    expect(edges.map(({ node }) => node.id)).toEqual([own.id]);
  });

  test("a workflow's own concurrency holds through a pause", async () => {
    const { book, built, engine } = await approval({ concurrency: { limit: 1 } });
    const first = await engine.start(built);
    const queued = await engine.start(built);
    await engine.settle();
    await engine.pause(built);
    const late = await engine.start(built);
    await engine.unpause(built);
    for (const run of [first, queued, late]) {
      await engine.settle();
      expect(await run.status()).toBe("WAITING");
      await run.signal("ok");
    }
    await engine.settle();
    expect(book.log).toEqual(["a", "b", "a", "b", "a", "b"]);
  });

  test("one that has ended is refused", async () => {
    const { built, engine } = await approval();
    const run = await engine.start(built);
    await run.cancel();
    await expect(run.pause()).rejects.toEqual(refusal("HAS_ENDED"));
  });

  test("it holds for the successor of a retry", async () => {
    const { book, built, engine } = await approval({ undo: "manual" });
    book.failing.add("a");
    const failed = await engine.start(built);
    await engine.settle();
    book.failing.clear();
    await engine.pause(built);
    const retried = await failed.retryNode("a");
    await engine.settle();
    expect([book.log, (await retried.summary()).paused]).toEqual([[], true]);
    await engine.unpause(built);
    await engine.settle();
    expect(book.log).toEqual(["a"]);
  });

  const LIMITS = {
    timeout: [{}, { timeout: "30m" }],
    "node's deadline": [{}, { deadline: "30m" }],
    deadline: [{ deadline: "30m" }, {}],
  } as const;

  async function family(limit: keyof typeof LIMITS = "timeout") {
    const { book, built: leaf, engine } = await approval();
    const middle = workflow({ id: unique("middle") }, (start) => {
      const called = start.subWorkflow("call", leaf);
      return merge(called, called.errors.sleep("rest", "1y"));
    });
    const [ofWorkflow, ofNode] = LIMITS[limit];
    const top = await shared.add(
      workflow({ id: unique("top"), ...ofWorkflow }, (start) => start.subWorkflow("call", middle, ofNode)),
    );
    const root = await engine.start(top);
    await engine.settle();
    const [wait] = await root.waits({ descendants: true });
    return { book, engine, leaf, root, child: engine.get(leaf, wait?.executionId as string) };
  }

  describe.each(Object.keys(LIMITS) as (keyof typeof LIMITS)[])("a parent's %s", (limit) => {
    const overdue = limit === "timeout" ? "FAILURE" : "TIMED_OUT";

    test("is decided after the signals that came while the whole tree was paused", async () => {
      const { book, engine, root, child } = await family(limit);
      await root.pause();
      await child.signal("ok");
      await engine.advance("1d");
      expect(book.log).toEqual(["a"]);
      expect(await child.blockedBy()).toContain("paused with its parent");
      await root.unpause();
      await engine.settle();
      expect([await root.status(), book.log]).toEqual(["SUCCESS", ["a", "b"]]);
    });

    test.each(["answered", "unpaused", "cancelled"])(
      "waits for a paused descendant until it is %s",
      async (end) => {
        const { engine, leaf, root, child } = await family(limit);
        await engine.pause(leaf);
        await engine.advance("40m");
        expect(await root.summary()).toMatchObject({ status: "WAITING", paused: false });
        expect(await root.blockedBy()).toBe("One of its descendants is paused.");
        if (end === "answered") await child.signal("ok");
        await (end === "cancelled" ? child.cancel() : engine.unpause(leaf));
        await engine.settle();
        expect(await root.status()).toBe(end === "answered" ? "SUCCESS" : overdue);
      },
    );
  });

  test("a second pause does not take the grace of the first away", async () => {
    const built = await shared.add(
      workflow({ id: unique("graced"), signals: { ok: null }, deadline: "1h" }, (start) =>
        start.waitForSignal("wait", "ok").sleep("rest", "10s"),
      ),
    );
    const run = await shared.engine.start(built);
    await shared.engine.settle();
    for (const isFirst of [true, false]) {
      await run.pause();
      if (isFirst) await run.signal("ok");
      await shared.engine.advance("2h");
      await run.unpause();
      await shared.engine.advance("1s");
    }
    expect(await run.status()).toBe("SUCCESS");
  });

  test.each(["execution", "workflow"])(
    "after the unpause of its %s it goes on, although an attempt has run all through the pause",
    async (what) => {
      const { engine } = shared;
      const book = ledger();
      const child = workflow({ id: unique("child") }, (start) => start.tap("inside", book.step("inside")[0]));
      const built = await shared.add(
        workflow({ id: unique("branches"), deadline: "5m" }, (start) =>
          merge(
            start.step("long", (_, ctx) => hang(ctx)),
            start.sleep("rest", "1m").subWorkflow("call", child).tap("after", book.step("after")[0]),
          ),
        ),
      );
      const run = await engine.start(built);
      await engine.settle();
      await (what === "execution" ? run.pause() : engine.pause(built));
      await engine.advance("2m");
      expect(book.log).toEqual([]);
      await (what === "execution" ? run.unpause() : engine.unpause(built));
      await engine.settle();
      expect(book.log).toEqual(["inside", "after"]);
      await engine.advance("4m");
      expect(await run.status()).toBe("TIMED_OUT");
    },
  );

  test("starts do not use up queueCapacity, paused executions give up their slots, and the limit holds afterwards", async () => {
    let [running, most] = [0, 0];
    const release = gate();
    const slow = workflow({ id: "slow" }, (start) =>
      start.tap("work", async () => {
        most = Math.max(most, ++running);
        await release.opened;
        running--;
      }),
    );
    const other = workflow({ id: "other" }, (start) => start.map("done", () => "done"));
    const engine = await engineWith({ ...(await database.create()), workflows: [slow, other] });
    await engine.operations.setLimits({ maxConcurrent: 2, queueCapacity: 1 });
    await engine.pause(slow);
    const runs = await Promise.all(range(10).map(() => engine.start(slow)));
    expect(await (await engine.start(other)).result()).toBe("done");
    await engine.unpause(slow);
    await eventually(() => expect(running).toBe(2));
    release.open();
    await engine.settle();
    expect(await Promise.all(runs.map((run) => run.status()))).toEqual(Array(10).fill("SUCCESS"));
    expect(most).toBe(2);
  });

  test("a pause outlasts a restart of the server, and a step's shared limit goes to others meanwhile", async () => {
    const ran: string[] = [];
    const limited = workflow({ id: "limited", input: z.string() }, (start) =>
      merge(
        start.tap("call", (name) => void ran.push(name), {
          limit: { name: "api", rate: { max: 1, per: "1m" } },
        }),
      ),
    );
    const options = { ...(await database.create()), workflows: [limited] };
    const first = await engineWith(options);
    const start = async (name: string) => {
      const run = await first.start(limited, name);
      await first.settle();
      return run;
    };
    const [, paused] = [await start("a"), await start("b"), await start("c")];
    await paused.pause();
    await first.advance("10m");
    expect(ran).toEqual(["a", "c"]);
    await first.close();

    const second = await engineWith({ ...options, now: first.now() });
    await second.advance("10m");
    expect(ran).toEqual(["a", "c"]);
    await second.get(limited, paused.id).unpause();
    await second.advance("1m");
    expect(ran).toEqual(["a", "c", "b"]);
  });
});
