import fc from "fast-check";
import { workflow } from "millrace";
import { createEngine } from "millrace/server";
import { createTestEngine, hang } from "millrace/testing";
import postgres from "postgres";
import { afterEach, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eitherDatabase, query, withPostgres } from "../support/databases.js";
import { eventually, gate, range, refusal, sharedEngine } from "../support/engines.js";

const NONE = {
  maxConcurrent: null,
  maxConcurrentPerWorkflow: null,
  maxConcurrentPerNamespace: null,
  onLimit: "QUEUE",
  queueCapacity: 100_000,
} as const;

const input = z.object({ name: z.string(), key: z.string().default("") });
const begun: string[] = [];
const holding = (
  id: string,
  options: { namespace?: string; concurrency?: { limit: number; key(input: { key: string }): string } } = {},
) =>
  workflow({ id, input, signals: { go: null }, ...options }, (start) =>
    start.tap("begin", ({ name }) => void begun.push(name)).waitForSignal("hold", "go"),
  );
const plain = holding("plain");
const other = holding("other");
const abroad = holding("plain", { namespace: "abroad" });
const keyed = holding("keyed", { concurrency: { limit: 1, key: ({ key }) => key } });

eitherDatabase((database) => {
  const shared = sharedEngine(database, { workflows: [plain, other, abroad, keyed], parkAfterMs: 0 });
  const setLimits = (limits: object) => shared.engine.operations.setLimits(limits);
  const settled = async () => {
    await shared.engine.settle();
    return begun;
  };

  afterEach(async () => {
    const { operations } = shared.engine;
    await setLimits(NONE);
    await shared.engine.settle();
    for (const { node } of (await operations.executions({ status: ["WAITING"] })).edges)
      await operations.cancel(node.id);
    begun.length = 0;
  });

  test("a freed server-wide slot goes to the earlier of one key's executions, whichever limit each met", async () => {
    await setLimits({ maxConcurrent: 2 });
    const start = (name: string, priority = 0) =>
      shared.engine.start(keyed, { name, key: name.charAt(0) }, { priority });
    const [a1, , b1, , a3] = [
      await start("a1"),
      await start("a2"),
      await start("b1"),
      await start("c1", 5),
      await start("a3"),
    ];
    for (const run of [a1, b1]) {
      await settled();
      await run.signal("go");
    }
    expect(await settled()).toEqual(["a1", "b1", "c1", "a2"]);
    await a3.cancel();
  });

  test("the queue goes by priority, then arrival, and a slot is held until the end", async () => {
    await setLimits({ maxConcurrent: 1 });
    const runs = [];
    for (const [name, priority] of [
      ["first", 0],
      ["low", -1],
      ["early", 0],
      ["late", 0],
      ["urgent", 5],
    ] as const) {
      runs.push(await shared.engine.start(name === "late" ? other : plain, { name }, { priority }));
    }
    expect(await settled()).toEqual(["first"]);
    expect(await runs[1]?.blockedBy()).toContain("maxConcurrent");
    for (const run of runs) await run.signal("go");
    expect(await settled()).toEqual(["first", "urgent", "early", "late", "low"]);
  });

  test("limits by workflow and by namespace hold up only their own", async () => {
    await setLimits({ maxConcurrentPerWorkflow: 1, maxConcurrentPerNamespace: 2 });
    const first = await shared.engine.start(plain, { name: "plain 1" });
    await shared.engine.start(plain, { name: "plain 2" });
    await shared.engine.start(other, { name: "other" });
    await shared.engine.start(keyed, { name: "keyed" });
    await shared.engine.start(abroad, { name: "abroad" });
    expect((await settled()).toSorted()).toEqual(["abroad", "other", "plain 1"]);
    await first.cancel();
    expect((await settled()).slice(3)).toEqual(["plain 2"]);
    await setLimits({ maxConcurrentPerNamespace: null });
    expect((await settled()).slice(4)).toEqual(["keyed"]);
  });

  test("a hot key holds up no other key", async () => {
    const hot = await Promise.all(
      range(30).map((n) => shared.engine.start(keyed, { name: `hot ${n}`, key: "hot" })),
    );
    await shared.engine.start(keyed, { name: "cold", key: "\0cold" });
    expect(await settled()).toEqual(["hot 0", "cold"]);
    await hot[1]?.cancel();
    await hot[0]?.signal("go");
    expect(await settled()).toEqual(["hot 0", "cold", "hot 2"]);
    for (const run of hot) await run.cancel();
  });

  test("REJECT and a full queue refuse a start or restart, but never a repeated key", async () => {
    const done = await shared.engine.start(plain, { name: "done" });
    await done.signal("go");
    await done.awaitEnd();
    await setLimits({ maxConcurrent: 1, onLimit: "REJECT" });
    const first = await shared.engine.start(plain, { name: "first" }, { idempotencyKey: "first" });
    const before = await shared.engine.operations.countExecutions({});
    await expect(shared.engine.start(plain, { name: "no" })).rejects.toEqual(
      refusal("LIMIT_REACHED", "maxConcurrent"),
    );
    await expect(done.restart()).rejects.toEqual(refusal("LIMIT_REACHED"));
    expect((await shared.engine.start(plain, { name: "first" }, { idempotencyKey: "first" })).id).toBe(
      first.id,
    );
    expect(await shared.engine.operations.countExecutions({})).toBe(before);

    await setLimits({ onLimit: "QUEUE", queueCapacity: 2 });
    const outcomes = await Promise.allSettled(
      range(3).map(() => shared.engine.start(plain, { name: "queued" })),
    );
    expect(outcomes).toMatchObject([
      { status: "fulfilled" },
      { status: "fulfilled" },
      { reason: refusal("LIMIT_REACHED", "full at 2") },
    ]);
    if (outcomes[0]?.status === "fulfilled") await outcomes[0].value.cancel();
    expect(await (await done.restart()).status()).toBe("QUEUED");
  });

  test("a child counts against no limit", async () => {
    const child = workflow({ id: "child" }, (start) => start.map("one", () => 1));
    const parent = await shared.add(
      workflow({ id: "parent" }, (start) => start.subWorkflow("child", child, { singleResult: true })),
    );
    await setLimits({ maxConcurrent: 1, onLimit: "REJECT" });
    expect(await (await shared.engine.start(parent)).result()).toBe(1);
  });

  test("a limit that makes no sense is refused", async () => {
    await expect(setLimits({ maxConcurrent: -1, onLimit: "DROP" })).rejects.toMatchObject({
      code: "BAD_INPUT",
      problems: [{ path: "maxConcurrent" }, { path: "onLimit" }],
    });
  });

  test("stored limits win over a server's own, and a full memory leaves the rest QUEUED", async () => {
    const location = await database.create();
    const first = await createEngine({ ...location, limits: { maxConcurrent: 3, queueCapacity: 7 } });
    await first.operations.setLimits({ maxConcurrent: null });
    await first.close();
    const release = gate();
    const slow = workflow({ id: "slow" }, (start) =>
      start.step("hold", (_, ctx) => hang(ctx, release.opened)),
    );
    const engine = await createTestEngine({
      ...location,
      workflows: [slow],
      limits: { maxConcurrent: 3, queueCapacity: 9 },
      maxInMemory: 4,
    });
    onTestFinished(() => engine.close());
    expect(await engine.operations.limits()).toMatchObject({ maxConcurrent: null, queueCapacity: 9 });
    const runs = await Promise.all(range(10).map(() => engine.start(slow)));
    await engine.settle();
    expect(await engine.operations.countExecutions({ status: ["QUEUED"] })).toBe(6);
    release.open();
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual(range(10).map(() => null));
  });
});

withPostgres((database) => {
  test("commands that wait for the admission lock take one connection, so other work goes on", async () => {
    const { databaseUrl } = await database.create();
    const free = workflow({ id: "free" }, (start) => start.map("done", () => "done"));
    const limited = workflow({ id: "limited", concurrency: { limit: 5 } }, (start) =>
      start.map("one", () => 1),
    );
    const engine = await createEngine({ databaseUrl, workflows: [free, limited] });
    onTestFinished(() => engine.close());
    const ended = await Promise.all(range(20).map(() => engine.start(limited, undefined)));
    await Promise.all(ended.map((run) => run.result()));

    const peer = postgres(databaseUrl, { max: 1 });
    onTestFinished(() => peer.end({ timeout: 0 }));
    await peer`begin`;
    await peer`select from millrace.settings for update`;
    const restarts = ended.map(async (run) => (await run.restart()).result());
    const waiting = () =>
      query(
        databaseUrl,
        "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'",
      );
    await eventually(async () => expect(await waiting()).not.toHaveLength(0));
    expect(await (await engine.start(free, undefined)).result()).toBe("done");
    expect(await waiting()).toHaveLength(1);

    await peer`commit`;
    expect(await Promise.all(restarts)).toEqual(ended.map(() => 1));
  });

  test("no limit is ever exceeded across three servers, and everything gets its turn", async () => {
    const location = await database.create();
    const running = new Map<string, number>();
    const peaks = new Map<string, number>();
    const occupy = async (scopes: string[]) => {
      for (const scope of scopes) {
        running.set(scope, (running.get(scope) ?? 0) + 1);
        peaks.set(scope, Math.max(peaks.get(scope) ?? 0, running.get(scope) ?? 0));
      }
      await new Promise((resolve) => setTimeout(resolve, 15));
      for (const scope of scopes) running.set(scope, (running.get(scope) ?? 0) - 1);
    };
    const workflows = ["a", "b", "c"].map((id) =>
      workflow({ id, input: z.number(), concurrency: { limit: 2, key: (key) => key } }, (start) =>
        start.step("work", (key) => occupy(["all", id, `${id}${key}`])),
      ),
    );
    const engines = await Promise.all(range(3).map(() => createEngine({ ...location, workflows })));
    onTestFinished(async () => void (await Promise.all(engines.map((engine) => engine.close()))));
    await engines[0]?.operations.setLimits({ maxConcurrent: 7, maxConcurrentPerWorkflow: 3 });
    const starts = fc.sample(fc.tuple(fc.nat(2), fc.constantFrom("a", "a", "b", "c"), fc.nat(2), fc.nat(3)), {
      seed: 11,
      numRuns: 150,
    });
    const ended = await Promise.all(
      starts.map(async ([server, workflowId, key, priority]) => {
        const { operations } = engines[server] as (typeof engines)[number];
        return operations.awaitEnd((await operations.start({ workflowId, input: key, priority })).id);
      }),
    );
    expect(new Set(ended.map((execution) => execution.status))).toEqual(new Set(["SUCCESS"]));
    for (const [scope, peak] of peaks)
      expect(peak, scope).toBeLessThanOrEqual({ 1: 3, 2: 2, 3: 7 }[scope.length] ?? 0);
    expect(peaks.get("all")).toBeGreaterThan(3);
  });
});
