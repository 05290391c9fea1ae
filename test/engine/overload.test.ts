import { join, workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { engineOn } from "../../server/engine/create-engine.js";
import type { EngineOptions } from "../../server/engine/options.js";
import { startParts } from "../../server/engine/start-stop.js";
import { query, withPostgres } from "../support/databases.js";
import {
  abortedOn,
  collect,
  engineWith,
  eventually,
  gate,
  range,
  reaches,
  recordingLogger,
  refusal,
} from "../support/engines.js";

const MIB = 2 ** 20;
const text = (bytes: number) => "x".repeat(bytes);

/** An engine that takes its heap to be 64 MiB, and so holds 4 MiB of messages. */
async function smallEngine(options: EngineOptions) {
  const parts = await startParts(
    { maxMessageBytes: 2 * MIB, graceMs: 0, ...options },
    { heapBytes: 64 * MIB },
  );
  const engine = await engineOn(parts);
  onTestFinished(() => engine.close());
  return engine;
}

/** A step that counts how many calls are under way, and returns once it is released. */
function counted() {
  const released = gate();
  const counts = { now: 0, most: 0, all: 0 };
  const step = async () => {
    counts.all++;
    counts.most = Math.max(counts.most, ++counts.now);
    await released.opened;
    counts.now--;
  };
  return { step, counts, release: released.open };
}

const small = workflow({ id: "small" }, (start) => start.step("one", () => 1));

withPostgres((database) => {
  test.each(["input", "message", "signal"])(
    "a worker claims only what fits of a backlog that is large in each %s, and small executions pass it",
    async (where) => {
      const { step, counts, release } = counted();
      const large = workflow({ id: "large", signals: { go: null } }, (start) =>
        start
          .map("load", () => text(where === "message" ? MIB : 1))
          .waitForSignal("hold", "go")
          .step("work", step),
      );
      const options = { ...(await database.create()), workflows: [large, small] };
      const first = await engineWith({ ...options, worker: where !== "input" });
      const ids = await Promise.all(
        range(20).map(async () => (await first.start(large, where === "input" ? text(MIB) : "")).id),
      );
      await first.settle();
      await first.close();
      const api = await engineWith({ ...options, worker: false });
      for (const id of ids)
        await api.get(large, id).signal("go", { data: where === "signal" ? text(MIB) : null });

      const worker = await smallEngine(options);
      await eventually(() => expect(counts.now).toBeGreaterThan(0));
      for (const starter of [worker, api]) expect(await (await starter.start(small)).result()).toBe(1);
      expect(counts.most).toBeLessThanOrEqual(5);
      release();
      await Promise.all(ids.map((id) => worker.get(large, id).result()));
      expect(counts.all).toBe(20);
    },
  );

  test("large starts beyond a worker's memory are queued", async () => {
    const { step, counts, release } = counted();
    const large = workflow({ id: "large" }, (start) => start.step("work", step));
    const engine = await smallEngine({ ...(await database.create()), workflows: [large, small] });
    const runs = await Promise.all(range(20).map(() => engine.start(large, text(MIB))));
    await (await engine.start(small)).result();
    expect(counts.most).toBeLessThanOrEqual(5);
    release();
    await Promise.all(runs.map((run) => run.result()));
  });

  test("executions that outgrow a worker while they run take turns, and each step runs once", async () => {
    let calls = 0;
    const growing = workflow({ id: "growing" }, (start) => {
      const items = start.split("each", () => range(15));
      const pages = items.step("page", () => text(100_000 + ++calls));
      return join("both", { pages, slow: items.step("slow", () => hold.opened) }).map("one", () => 1);
    });
    const hold = gate();
    const engine = await smallEngine({ ...(await database.create()), workflows: [growing, small] });
    const runs = await Promise.all(range(30).map(() => engine.start(growing)));
    await eventually(() => expect(calls).toBeGreaterThan(120));
    expect(await (await engine.start(small)).result()).toBe(1);
    const waiting = await engine.start(small, text(100_000));
    expect(await waiting.blockedBy()).toContain("waits for memory");
    expect(calls).toBeLessThan(250);
    hold.open();
    for (const run of runs) expect(await run.results()).toHaveLength(15);
    expect(calls).toBe(30 * 15);
  });

  test.for(["state of a loop", "metadata"])(
    "a node stops taking messages that are large in their %s",
    async (part) => {
      let taken = 0;
      const built = workflow({ id: "large" }, (start) =>
        start
          .split("each", () => range(100))
          .loop("poll", () => text(part === "metadata" ? ++taken : MIB / 2 + ++taken), {
            ordered: false,
            until: () => false,
            maxIterations: 2,
            interval: "1h",
          }),
      );
      const engine = await smallEngine({ ...(await database.create()), workflows: [built] });
      const note = part === "metadata" ? text(60_000) : "";
      await reaches(await engine.start(built, undefined, { metadata: { note } }), "WAITING");
      expect(taken).toBeLessThan(40);
    },
  );

  test("metadata that many held messages share counts once", async () => {
    const built = workflow({ id: "batch" }, (start) =>
      start
        .split("each", () => range(10_000))
        .aggregate("all", { size: 10_000 })
        .map("count", ({ count }) => count),
    );
    const engine = await engineWith({ ...(await database.create()), workflows: [built] });
    expect(await (await engine.start(built, undefined, { metadata: { note: text(60_000) } })).result()).toBe(
      10_000,
    );
  });

  test("an aborted execution that cannot be read is named, and keeps no other from being resumed", async () => {
    let hangs = true;
    const built = workflow({ id: "hanging" }, (start) =>
      start.step("work", (_, ctx) => (hangs ? hang(ctx) : 1)),
    );
    const logger = recordingLogger();
    const options = { ...(await database.create()), workflows: [built], logger };
    const [damaged, healthy] = [await abortedOn(options, built), await abortedOn(options, built)];
    await query(
      options.databaseUrl,
      `update millrace.journal set head = left(head, 5) where execution_id = '${damaged}'`,
    );
    hangs = false;
    const engine = await engineWith({ ...options, autoResume: true });
    expect(await engine.get(built, healthy).result()).toBe(1);
    await eventually(() =>
      expect(logger.lines).toContainEqual(expect.objectContaining({ executionId: damaged })),
    );
    await expect(engine.get(built, damaged).resume()).rejects.toEqual(refusal("NOT_FOUND", "cannot be read"));
    expect(await (await engine.get(built, damaged).restart()).result()).toBe(1);
  });

  test("a fork whose origin cannot be read by the time it stops fails alone", async () => {
    const released = gate();
    const calls = { begun: 0, aborted: 0 };
    const built = workflow({ id: "slow" }, (start) =>
      start.step("work", (_, { abortSignal }) => {
        calls.begun++;
        abortSignal.addEventListener("abort", () => calls.aborted++);
        return released.opened.then(() => 1);
      }),
    );
    const options = { ...(await database.create()), workflows: [built], logger: recordingLogger() };
    const engine = await engineWith({ ...options, graceMs: 60_000 });
    const [damaged, healthy] = [await engine.start(built), await engine.start(built)];
    await eventually(() => expect(calls.begun).toBe(2));
    const restarting = Promise.all([damaged.restart("work"), healthy.restart("work")]);
    await eventually(() => expect(calls.aborted).toBe(2));
    await query(
      options.databaseUrl,
      `update millrace.journal set head = left(head, 5) where execution_id = '${damaged.id}'`,
    );
    released.open();
    const forks = await restarting;
    expect(await forks[1].result()).toBe(1);
    expect((await forks[0].awaitEnd()).error?.message).toContain("cannot be read");
  });

  test("signals that no wait has taken are limited in bytes, and early ones keep out no answer", async () => {
    const built = workflow({ id: "signals", signals: { first: null, later: null } }, (start) =>
      start.waitForSignal("one", "first").waitForSignal("two", "later"),
    );
    const engine = await engineWith({
      ...(await database.create()),
      workflows: [built],
      maxMessageBytes: 16 * MIB,
    });
    const run = await engine.start(built);
    await engine.settle();
    const data = text(9 * MIB);
    await run.signal("later", { data, idempotencyKey: "1" });
    await expect(run.signal("later", { data, idempotencyKey: "2" })).rejects.toEqual(
      refusal("LIMIT_REACHED", "16,777,216 bytes"),
    );
    await run.signal("first", { data });
    expect((await run.awaitEnd()).status).toBe("SUCCESS");
  });

  test("the signals that an execution has taken do not count as memory that it needs", async () => {
    const built = workflow({ id: "answers", signals: { go: z.string() } }, (start) =>
      start
        .split("each", () => range(9))
        .waitForSignal("hold", "go", { ordered: false })
        .discard(),
    );
    const { databaseUrl } = await database.create();
    const engine = await engineWith({ databaseUrl, workflows: [built], parkAfterMs: 60_000 });
    const run = await engine.start(built);
    await engine.settle();
    for (const { id: waitId } of (await run.waits()).slice(1)) {
      await run.signal("go", { waitId, data: text(MIB) });
      await engine.settle();
    }
    // A server that takes over after a crash goes by this.
    const [row] = await query(databaseUrl, "select pending_bytes::int as bytes from millrace.executions");
    expect(row?.bytes).toBeLessThan(2 * MIB);
  });

  test("a flood of progress keeps its first reports and its last, with a warning", async () => {
    const built = workflow({ id: "flood" }, (start) =>
      start.step("import", (_, { progress }) => {
        for (const done of range(50_000)) progress(done);
      }),
    );
    const logger = recordingLogger();
    const run = await (await smallEngine({ ...(await database.create()), workflows: [built], logger })).start(
      built,
    );
    const reports = (await collect(run.events())).flatMap((event) =>
      event.type === "ProgressReported" ? [event.data] : [],
    );
    expect(reports).toEqual([...range(reports.length - 1), 49_999]);
    expect(logger.lines).toContainEqual(
      expect.objectContaining({ level: "warn", skipped: 50_000 - reports.length }),
    );
  });

  test("an execution that cannot be read can be cancelled, fails by itself otherwise, and holds up no other", async () => {
    const built = workflow({ id: "waiting", signals: { go: null } }, (start) =>
      start.waitForSignal("hold", "go"),
    );
    const logger = recordingLogger();
    const options = { ...(await database.create()), workflows: [built], logger };
    const first = await engineWith(options);
    const ids = await Promise.all(range(300).map(async () => (await first.start(built)).id));
    await first.settle();
    await first.close();
    const [healthy, cancelled, badInbox, ...others] = ids.toSorted().toReversed() as [
      string,
      string,
      string,
      string,
    ];
    await query(
      options.databaseUrl,
      `update millrace.journal set head = left(head, 5) where execution_id not in ('${healthy}', '${badInbox}');
       insert into millrace.inbox (execution_id, number, kind, node, content, sent_at) values ('${badInbox}', 1, 'signal', 1, '{', 0);
       update millrace.executions set wake_now = true`,
    );

    const engine = await smallEngine(options);
    await engine.get(built, healthy).signal("go");
    await reaches(engine.get(built, healthy), "SUCCESS");
    expect((await engine.get(built, cancelled).cancel()).status).toBe("CANCELLED");
    for (const id of [badInbox, others[0]]) {
      expect((await engine.get(built, id).awaitEnd()).error?.message).toContain("cannot be read");
      expect(logger.lines).toContainEqual(expect.objectContaining({ level: "error", executionId: id }));
    }
  });

  test("a backlog of due timers keeps neither a new execution nor a recent timer waiting for its end", async () => {
    const order: string[] = [];
    const sleeper = (id: string, duration?: "1h" | "2h") =>
      workflow({ id }, (start) =>
        (duration ? start.sleep("nap", duration) : start).step("note", () => void order.push(id)),
      );
    const [old, recent, fresh] = [sleeper("old", "1h"), sleeper("recent", "2h"), sleeper("fresh")];
    const options = { ...(await database.create()), workflows: [old, recent, fresh], now: new Date(0) };
    const first = await engineWith({ ...options, parkAfterMs: 0 });
    await Promise.all([first.start(recent), ...range(2000).map(() => first.start(old))]);
    await eventually(async () => {
      const [row] = await query(
        options.databaseUrl,
        "select count(wake_at)::int as parked from millrace.executions",
      );
      expect(row?.parked).toBe(2001);
    });
    await first.close();
    await (await engineWith({ ...options, worker: false })).start(fresh);

    await engineWith({ ...options, now: new Date(3 * 3_600_000) });
    await eventually(() => expect(order).toHaveLength(2002));
    expect(Math.max(order.indexOf("recent"), order.indexOf("fresh"))).toBeLessThan(1000);
  });
});
