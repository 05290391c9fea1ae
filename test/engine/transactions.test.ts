import assert from "node:assert/strict";
import { type StepContext, type Transaction, workflow } from "millrace";
import { createClient } from "millrace/client";
import { hang } from "millrace/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { embedded, withPostgres } from "../support/databases.js";
import {
  engineWith,
  eventsOf,
  eventually,
  gate,
  range,
  recordingLogger,
  refusal,
  sharedEngine,
} from "../support/engines.js";
import { unique } from "../support/ledger.js";
import { DRIVERS, driversOn } from "../support/transactions.js";

const ROLLBACK = new Error("Roll back");
const TEXT = "'); -- $1 \0 é";

test("the embedded database refuses a transaction, and says why", async () => {
  const built = workflow({ id: "plain" }, (start) => start);
  const engine = await engineWith({ ...(await embedded.create()), workflows: [built] });
  await expect(engine.start(built, {}, { transaction: async () => [] })).rejects.toEqual(
    refusal("BAD_INPUT", "embedded"),
  );
});

withPostgres((database) => {
  const logger = recordingLogger();
  const shared = sharedEngine(database, { logger });
  let drivers: ReturnType<typeof driversOn>;
  beforeAll(async () => {
    drivers = driversOn(shared.location.databaseUrl as string);
    await drivers.sql`create table credits (name text)`;
  });
  afterAll(() => drivers.close());

  const order = (options: { concurrency?: { limit: number }; debounce?: { period: "1s" } } = {}) =>
    shared.add(
      workflow(
        {
          id: unique("order"),
          input: z.string(),
          signals: { paid: z.string() },
          key: (no) => no,
          tags: (no) => ({ no }),
          ...options,
        },
        (start) =>
          start.waitForSignal("payment", "paid").map("data", (_, ctx) => ctx.metadata["signal.data"]),
      ),
    );
  const countOf = ({ id }: { id: string }) => shared.engine.operations.countExecutions({ workflowId: id });
  const creditsOf = async (name: string) =>
    (await drivers.sql`select from credits where name = ${name}`).length;

  /** A transaction that stays open after `work`, until the test ends it. */
  async function opened<Result>(work: (tx: Transaction) => Promise<Result>) {
    const [worked, ending] = [gate<Result>(), gate<boolean>()];
    const ended = drivers.run["postgres.js"](async (tx) => {
      worked.open(await work(tx));
      if (!(await ending.opened)) throw ROLLBACK;
    }).catch((error) => expect(error).toBe(ROLLBACK));
    const end = (commits: boolean) => Promise.resolve(ending.open(commits)).then(() => ended);
    onTestFinished(() => end(false).then(() => {}));
    return { result: (await Promise.race([worked.opened, ended])) as Result, end };
  }

  describe.each(DRIVERS)("with %s", (driver) => {
    test("a start and a signal take effect if and only if the transaction commits", async () => {
      const built = await order();
      const startAndPay = async (transaction: Transaction) => {
        const run = await shared.engine.start(built, TEXT, { transaction, idempotencyKey: TEXT });
        expect(await run.signal("paid", { transaction, data: TEXT })).toBeUndefined();
        return run;
      };
      await expect(
        drivers.run[driver]((tx) => startAndPay(tx).then(() => Promise.reject(ROLLBACK))),
      ).rejects.toBe(ROLLBACK);
      await shared.engine.settle();
      expect(await countOf(built)).toBe(0);

      await drivers.run[driver](startAndPay);
      expect(await shared.engine.byKey(built, TEXT).result()).toBe(TEXT);
      expect(
        await shared.engine.operations.countExecutions({ workflowId: built.id, tags: { no: TEXT } }),
      ).toBe(1);
    });

    test("`once` gives a repeat the recorded result, unless the transaction was rolled back", async () => {
      const results: unknown[] = [];
      const built = await shared.add(
        workflow({ id: unique("once") }, (start) =>
          start.tap(
            "credit",
            async (_, ctx) => {
              await drivers.run[driver](async (tx) => {
                results.push(
                  await ctx.once(tx, "credit", () => ({ attempt: ctx.attempt, text: TEXT, at: new Date(0) })),
                );
                results.push(await ctx.once(tx, "nothing", () => {}));
                if (ctx.attempt === 1) throw ROLLBACK;
              });
              if (ctx.attempt === 2) throw new Error("The answer was lost");
            },
            { retry: { backoff: 0 } },
          ),
        ),
      );
      await (await shared.engine.start(built)).result();
      const recorded = (attempt: number) => [
        { attempt, text: TEXT, at: "1970-01-01T00:00:00.000Z" },
        undefined,
      ];
      expect(results).toEqual([1, 2, 2].flatMap(recorded));
    });
  });

  describe("a start in a transaction", () => {
    test("obeys keys and idempotency keys, those of its own transaction too", async () => {
      const [built, { engine }] = [await order(), shared];
      const holder = await engine.start(built, "held", { idempotencyKey: "earlier" });
      await drivers.run.Drizzle(async (transaction) => {
        const own = await engine.start(built, "own", { transaction, idempotencyKey: "own" });
        for (const [no, { id }, idempotencyKey] of [
          ["held", holder, "earlier"],
          ["own", own, "own"],
        ] as const) {
          await expect(engine.start(built, no, { transaction })).rejects.toMatchObject({
            code: "ALREADY_RUNNING",
            holderId: id,
          });
          expect((await engine.start(built, no, { transaction, ifRunning: "use" })).id).toBe(id);
          expect((await engine.start(built, "other", { transaction, idempotencyKey })).id).toBe(id);
        }
      });
      expect(await countOf(built)).toBe(2);
    });

    test.each([
      [true, undefined],
      [false, undefined],
      [true, { limit: 5 }],
    ])(
      "holds up only starts with its keys (it commits: %s, concurrency: %o)",
      async (commits, concurrency) => {
        const [built, { engine }] = [await order({ concurrency }), shared];
        const unkeyed = await shared.add(workflow({ id: unique("unkeyed"), concurrency }, (start) => start));
        const { result, end } = await opened(async (transaction) => [
          (await engine.start(built, "A", { transaction })).id,
          (await engine.start(unkeyed, {}, { transaction, idempotencyKey: "A" })).id,
        ]);
        let answered = 0;
        const waiting = range(15)
          .flatMap(() => [
            engine.start(built, "A", { ifRunning: "use" }),
            engine.start(unkeyed, {}, { idempotencyKey: "A" }),
          ])
          .map((start) => start.then(({ id }) => id).finally(() => answered++));
        await (await engine.start(unkeyed, {}, { idempotencyKey: "B" })).result();
        await drivers.run.Drizzle((transaction) => engine.start(built, "B", { transaction }));
        await engine.byKey(built, "B").signal("paid", { data: "b" });
        expect([await engine.byKey(built, "B").result(), answered]).toEqual(["b", 0]);

        await end(commits);
        const ids = [...new Set(await Promise.all(waiting))];
        expect(ids.map((id) => result.includes(id))).toEqual([commits, commits]);
      },
    );

    test("waits for another transaction with its key", async () => {
      const built = await order();
      const start = (transaction: Transaction) =>
        shared.engine.start(built, "A", { transaction, ifRunning: "use" });
      const { result, end } = await opened(start);
      const second = drivers.run["node-postgres"](start);
      await eventually(async () =>
        expect(
          await drivers.sql`select from pg_locks where locktype = 'advisory' and not granted`,
        ).not.toHaveLength(0),
      );
      await end(true);
      expect(await second).toMatchObject({ id: result.id });
    });

    test.each([
      ["before it", true],
      ["while it is open", true],
      ["while it is open", false],
    ])("gets a signal that was kept %s (it commits: %s)", async (when, commits) => {
      const [built, { engine }] = [await order(), shared];
      const webhook = () => engine.byKey(built, "A").signal("paid", { keepFor: "1h", data: when });
      if (when === "before it") await webhook();
      const { end } = await opened((transaction) => engine.start(built, "A", { transaction }));
      if (when !== "before it") expect(await webhook()).toMatchObject({ outcome: "QUEUED" });
      await engine.settle();
      await end(commits);
      if (!commits) await engine.start(built, "A");
      expect(await engine.byKey(built, "A").result()).toBe(when);
    });

    test("takes a key whose holder has ended since the transaction's snapshot", async () => {
      const built = await order();
      const holder = await shared.engine.start(built, "A");
      const { id } = await drivers.sql.begin("isolation level repeatable read", async (transaction) => {
        await transaction`select from credits`;
        await holder.cancel();
        return shared.engine.start(built, "A", { transaction, ifRunning: "use" });
      });
      expect(id).not.toBe(holder.id);
      expect((await shared.engine.byKey(built, "A").summary()).id).toBe(id);
    });

    test("does not conflict with another serializable one that has another key", async () => {
      const built = await order();
      const started = [gate(), gate()];
      await Promise.all(
        started.map(({ open }, index) =>
          drivers.sql.begin("isolation level serializable", async (transaction) => {
            await shared.engine.start(built, `${index}`, { transaction, idempotencyKey: `${index}` });
            open();
            await Promise.all(started.map(({ opened }) => opened));
          }),
        ),
      );
      expect(await countOf(built)).toBe(2);
    });

    test("queues past a limit that refuses others", async () => {
      const [built, { engine }] = [await order(), shared];
      await engine.operations.setLimits({ maxConcurrent: 0, onLimit: "REJECT" });
      await drivers.run.Drizzle((transaction) => engine.start(built, "A", { transaction }));
      await engine.settle();
      expect(await engine.byKey(built, "A").status()).toBe("QUEUED");
      await engine.operations.setLimits({ maxConcurrent: null, onLimit: "QUEUE" });
      await engine.settle();
      expect(await engine.byKey(built, "A").status()).toBe("WAITING");
    });

    test("is refused with debounce, `replace`, a pool or another database, and writes nothing", async () => {
      const [built, debounced, { engine }] = [
        await order(),
        await order({ debounce: { period: "1s" } }),
        shared,
      ];
      const refused = (start: Promise<unknown>, cause: string) =>
        expect(start).rejects.toEqual(refusal("BAD_INPUT", cause));
      await drivers.run.Drizzle(async (transaction) => {
        await refused(engine.start(debounced, "A", { transaction }), "debounce");
        await refused(engine.start(built, "A", { transaction, ifRunning: "replace" }), "replace");
      });
      for (const transaction of [drivers.sql, drivers.pool, drivers.ofDrizzle]) {
        await refused(engine.start(built, "A", { transaction }), "no open transaction");
        await refused(
          engine.byKey(built, "A").signal("paid", { transaction, data: "", keepFor: "1h" }),
          "no open transaction",
        );
      }
      for (const transaction of [null, {}, "tx"])
        await refused(engine.start(built, "A", { transaction } as never), "must be one of");
      const client = createClient({ url: "http://unused.invalid/graphql", fetch: () => assert.fail("Sent") });
      const transaction = async () => [];
      await refused(client.start(built.id, "A", { transaction } as never), "A client cannot");
      await refused(client.byKey(built.id, "A").signal("paid", { transaction }), "A client cannot");
      const other = driversOn((await database.create()).databaseUrl);
      onTestFinished(() => other.close().then(() => {}));
      await other.run.Drizzle((transaction) =>
        refused(engine.start(built, "A", { transaction }), "another database"),
      );
      expect([await countOf(built), await countOf(debounced)]).toEqual([0, 0]);
    });

    test("passes on the driver's own error", async () => {
      const built = await order();
      const started = drivers.sql.begin("read only", (transaction) =>
        shared.engine.start(built, "A", { transaction }),
      );
      await expect(started).rejects.toMatchObject({ name: "PostgresError", code: "25006" });
    });
  });

  describe("a signal in a transaction", () => {
    test("that is refused becomes an event, before and after the execution's end, without its data", async () => {
      const run = await shared.engine.start(await order(), "A");
      const send = (data: unknown) =>
        drivers.run
          .Drizzle((transaction) => run.signal("paid", { transaction, data: data as string }))
          .then(() => shared.engine.settle());
      await send({ secret: "hunter2" });
      await send("good");
      await shared.engine.advance("1m");
      await send("late");
      expect(await run.result()).toBe("good");
      const events = await eventsOf(run, "SignalRefused");
      expect(events).toMatchObject([
        { name: "paid", code: "BAD_INPUT" },
        { name: "paid", code: "NOT_WAITING", reason: expect.stringContaining("has ended") },
      ]);
      expect(JSON.stringify([events, logger.lines])).not.toContain("hunter2");
      expect(await shared.engine.metrics()).toContain('millrace_signals_refused_total{code="NOT_WAITING"} 1');
    });

    test("keeps its order with others, and counts once with two servers", async () => {
      const built = await shared.add(
        workflow({ id: unique("many"), signals: { n: z.number() } }, (start) =>
          start
            .split("each", () => range(20))
            .waitForSignal("wait", "n")
            .map("data", (_, ctx) => ctx.metadata["signal.data"]),
        ),
      );
      await engineWith({ ...shared.location, workflows: [built] });
      const run = await shared.engine.start(built);
      await drivers.run.Drizzle(async (transaction) => {
        for (const data of range(20)) await run.signal("n", { transaction, data, idempotencyKey: `${data}` });
      });
      expect(await run.results()).toEqual(range(20));
    });
  });

  test("`once` makes an attempt wait for one that overlaps it, and holds in an undo and for each iteration", async () => {
    const name = unique("overlap");
    const [claimed, mayCommit] = [gate(), gate()];
    const credit = (ctx: Pick<StepContext, "once">, before?: () => Promise<void>) =>
      drivers.sql.begin((tx) =>
        ctx.once(tx, "credit", async () => {
          await before?.();
          await tx`insert into credits values (${name})`;
        }),
      );
    const built = await shared.add(
      workflow({ id: name, input: z.number() }, (start) =>
        start
          .tap(
            "slow",
            (_, ctx) => {
              if (ctx.attempt > 1) return Promise.all([credit(ctx), mayCommit.open()]);
              return Promise.race([
                hang(ctx),
                credit(ctx, () => Promise.resolve(claimed.open()).then(() => mayCommit.opened)),
              ]);
            },
            { timeout: "1m", retry: { backoff: 0 }, undo: (_, ctx) => credit(ctx).then(() => credit(ctx)) },
          )
          .loop("twice", (n, ctx) => credit(ctx).then(() => n + 1), {
            until: (n) => n === 2,
            maxIterations: 2,
          })
          .sleep("rest", "1d"),
      ),
    );
    const run = await shared.engine.start(built, 0);
    await claimed.opened;
    await shared.engine.advance("2m");
    expect(await creditsOf(name)).toBe(3);
    await run.cancel();
    await run.awaitEnd();
    expect(await creditsOf(name)).toBe(4);
  });

  test("retention deletes what `once` has recorded", async () => {
    const { databaseUrl } = await database.create();
    const own = driversOn(databaseUrl);
    onTestFinished(() => own.close().then(() => {}));
    const built = workflow({ id: "kept" }, (start) =>
      start.tap("a", (_, ctx) => own.sql.begin((tx) => ctx.once(tx, "a", () => 1))),
    );
    const engine = await engineWith({ databaseUrl, workflows: [built], retention: { maxAgeMs: 1000 } });
    await (await engine.start(built)).result();
    expect(await own.sql`select from millrace.once_results`).toHaveLength(1);
    await engine.advance("1m");
    expect(await own.sql`select from millrace.once_results`).toHaveLength(0);
  });
});
