import { merge, type WaitOptions, workflow } from "millrace";
import { describe, expect, test } from "vitest";
import { eitherDatabase } from "../support/databases.js";
import { collect, eventsOf, range, recordingLogger, sharedEngine } from "../support/engines.js";

eitherDatabase((database) => {
  describe.each([
    ["parked", 0],
    ["in memory", 60_000],
  ])("while %s", (_, parkAfterMs) => {
    const logger = recordingLogger();
    const shared = sharedEngine(database, { parkAfterMs, logger });
    let count = 0;

    /** Sends one message to the wait each week. */
    const weekly = (weeks: number, options: WaitOptions = {}, concurrency?: { limit: number }) =>
      shared.add(
        workflow({ id: `weekly-${++count}`, signals: { paid: null }, concurrency }, (start) =>
          start
            .split("weeks", () => range(weeks))
            .delay("week", "1w")
            .waitForSignal("wait", "paid", options),
        ),
      );

    async function expectReported(run: Parameters<typeof eventsOf>[0] & { id: string }, workflowId: string) {
      await shared.engine.settle();
      expect(await eventsOf(run, "SignalExpired")).toMatchObject([{ nodeId: "wait", name: "paid" }]);
      expect(
        logger.lines.filter((line) => line.executionId === run.id && line.level === "warn"),
      ).toMatchObject([{ signal: "paid" }]);
      expect(await shared.engine.metrics()).toContain(
        `millrace_signals_expired_total{workflow="${workflowId}",signal="paid"} 1`,
      );
    }

    test("a signal is kept until the node's first wait, and a second click does not approve the next week", async () => {
      const built = await weekly(2);
      const run = await shared.engine.start(built);
      expect(await run.signal("paid")).toMatchObject({ outcome: "QUEUED", expiresAt: null });
      await shared.engine.advance("1m");
      await run.signal("paid");
      await shared.engine.advance("2w");
      expect(await collect(run.messages("wait"))).toMatchObject([{ payload: 0 }]);
      await expectReported(run, built.id);
    });

    test.each([
      [undefined, "WAITING"],
      ["director", "SUCCESS"],
    ])(
      "a second signal with the key %s leaves a later node's wait of that name %s",
      async (idempotencyKey, status) => {
        const approvals = await shared.add(
          workflow({ id: `approvals-${++count}`, signals: { ok: null } }, (start) =>
            start.waitForSignal("manager", "ok").sleep("week", "1w").waitForSignal("director", "ok"),
          ),
        );
        const run = await shared.engine.start(approvals);
        await shared.engine.settle();
        await run.signal("ok");
        await shared.engine.advance("6s");
        await run.signal("ok", { idempotencyKey });
        await shared.engine.advance("8d");
        expect(await run.status()).toBe(status);
      },
    );

    test("after the first wait, a signal is kept past ten minutes only if it has an idempotency key", async () => {
      const run = await shared.engine.start(await weekly(3));
      await run.signal("paid");
      await shared.engine.advance("8d");
      const expiresAt = new Date(shared.engine.now().getTime() + 600_000).toISOString();
      const click = { executionId: run.id, name: "paid", requestId: "click" };
      expect(await shared.engine.operations.signal(click)).toMatchObject({ expiresAt });
      expect(await run.signal("paid", { idempotencyKey: "event-2" })).toMatchObject({ expiresAt: null });
      await shared.engine.advance("3w");
      expect(await collect(run.messages("wait"))).toMatchObject([{ payload: 0 }, { payload: 1 }]);
    });

    test("a signal's time counts from when its execution leaves the queue", async () => {
      const built = await weekly(1, { keepEarlySignal: "8d" }, { limit: 1 });
      const [first, second] = [await shared.engine.start(built), await shared.engine.start(built)];
      await second.signal("paid");
      await shared.engine.advance("30d");
      await first.signal("paid");
      await shared.engine.advance("1w");
      expect(await second.status()).toBe("SUCCESS");
    });

    test("a signal that expired is taken when it is sent again under its key", async () => {
      const run = await shared.engine.start(await weekly(1, { keepEarlySignal: "1h" }));
      await run.signal("paid", { idempotencyKey: "event-1" });
      await shared.engine.advance("1w");
      expect(await run.signal("paid", { idempotencyKey: "event-1" })).toMatchObject({ outcome: "ACCEPTED" });
      expect(await run.result()).toBe(0);
    });

    test("one idempotency key may be used for signals of different names", async () => {
      const two = await shared.add(
        workflow({ id: "two", signals: { paid: null, shipped: null } }, (start) =>
          start.waitForSignal("a", "paid").waitForSignal("b", "shipped"),
        ),
      );
      const run = await shared.engine.start(two);
      for (const name of ["paid", "shipped"] as const) await run.signal(name, { idempotencyKey: "order-81" });
      await shared.engine.settle();
      expect(await run.status()).toBe("SUCCESS");
    });

    test("a signal that is unused at a cancel is reported, before the last event", async () => {
      const built = await weekly(1);
      const run = await shared.engine.start(built);
      await run.signal("paid");
      await shared.engine.settle();
      await run.cancel();
      await expectReported(run, built.id);
      const events = await collect(run.events());
      expect(events.slice(-2).map(({ type }) => type)).toEqual(["SignalExpired", "ExecutionEnded"]);
      expect(await collect(run.events({ after: events.at(-2)?.cursor }))).toEqual(events.slice(-1));
    });

    test("so is one that is left over when its node ends", async () => {
      const built = await weekly(1);
      const run = await shared.engine.start(built);
      for (const idempotencyKey of ["one", "two"]) await run.signal("paid", { idempotencyKey });
      await shared.engine.advance("1w");
      expect(await run.status()).toBe("SUCCESS");
      await expectReported(run, built.id);
    });

    test("a retry that clears a wait keeps its early signals", async () => {
      let isBroken = true;
      const tolerant = await shared.add(
        workflow({ id: "tolerant", signals: { paid: null } }, (start) =>
          merge(
            start.step("a", () => (isBroken ? Promise.reject(new Error("down")) : 1)),
            start.step("b", () => 2),
          )
            .step("both", (n) => n, { trigger: "ALL_DONE" })
            .filter("one", (n) => n === 2)
            .sleep("pause", "1h")
            .waitForSignal("wait", "paid", { keepEarlySignal: null }),
        ),
      );
      const run = await shared.engine.start(tolerant);
      await shared.engine.settle();
      await run.signal("paid");
      isBroken = false;
      const retried = await run.retryNode("a");
      await shared.engine.advance("1h");
      expect(await retried.status()).toBe("SUCCESS");
      expect(await eventsOf(run, "SignalExpired")).toEqual([]);
      expect(logger.lines.filter((line) => line.executionId === run.id && line.level === "warn")).toEqual([]);
    });
  });
});
