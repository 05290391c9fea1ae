import { merge, workflow } from "millrace";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import { collect, range, refusal, sharedEngine } from "../support/engines.js";

const signals = { approval: z.object({ note: z.string().default("none") }).optional() };

/** Holds each item after a pause, and gives the signal that released it. */
const approvals = workflow(
  { id: "approvals", input: z.object({ items: z.number(), late: z.boolean().default(false) }), signals },
  (start) => {
    const { matched, rest } = start
      .split("each", ({ items }) => range(items))
      .partition("when", (_, { input }) => input.late);
    const wait = merge(matched.sleep("pause", "1h"), rest).waitForSignal("boss", "approval", {
      timeout: "1d",
      keepEarlySignal: "10m",
    });
    return merge(
      wait.map("released", (item, { metadata }) => [
        item,
        metadata["signal.decision"],
        metadata["signal.data"],
      ]),
      wait.timedOut.map("expired", (item) => [item, "expired"]),
    );
  },
);

const twice = workflow({ id: "twice", signals: { go: null } }, (start) =>
  merge(start.waitForSignal("left", "go"), start.waitForSignal("right", "go")),
);

const outcomesOf = async (signals: Promise<{ outcome: string }>[]) =>
  (await Promise.allSettled(signals)).map((each) =>
    each.status === "fulfilled" ? each.value.outcome : each.reason.code,
  );

eitherDatabase((database) => {
  describe.each([
    ["parked", 0],
    ["in memory", 60_000],
  ])("while %s", (_, parkAfterMs) => {
    const shared = sharedEngine(database, { workflows: [approvals, twice], parkAfterMs });
    const waiting = async (input: { items: number; late?: boolean }) => {
      const run = await shared.engine.start(approvals, input);
      await shared.engine.settle();
      return run;
    };

    test("a waiting node takes a signal, with its data as the schema parsed it", async () => {
      const run = await waiting({ items: 1 });
      const { operations } = shared.engine;
      const [wait] = await operations.waits(run.id);
      expect(
        (await operations.approvals({ workflowId: "approvals" })).edges.map(({ node }) => node),
      ).toContainEqual(wait);
      expect(await run.signal("approval", { data: {} })).toEqual({
        outcome: "ACCEPTED",
        executionId: run.id,
        expiresAt: null,
      });
      expect(await run.result()).toEqual([0, "approve", { note: "none" }]);
      expect(wait && (await operations.heldMessage(wait)).payload).toBe(0);
      await expect(run.signal("approval")).rejects.toEqual(refusal("NOT_WAITING", "SUCCESS"));
    });

    test("a wrong name, decision or data changes nothing", async () => {
      const run = await waiting({ items: 1 });
      const send = (request: object) =>
        shared.engine.operations.signal({ executionId: run.id, name: "approval", ...request });
      await expect(send({ name: "aproval" })).rejects.toEqual(
        refusal("NOT_WAITING", 'did you mean "approval"'),
      );
      await expect(send({ decision: "maybe" })).rejects.toEqual(
        refusal("BAD_INPUT", '"approve" or "reject"'),
      );
      await expect(send({ data: { note: 1 } })).rejects.toMatchObject({
        code: "BAD_INPUT",
        problems: [{ path: "note" }],
      });
      await expect(send({ waitId: "\0" })).rejects.toEqual(refusal("NOT_WAITING"));
      await expect(send({ executionId: "nope" })).rejects.toEqual(refusal("NOT_FOUND"));
      expect((await send({})).outcome).toBe("ACCEPTED");
    });

    test("of twenty callers approving at once one wins, and the next message still waits", async () => {
      const run = await waiting({ items: 2 });
      const outcomes = await outcomesOf(range(20).map(() => run.signal("approval")));
      expect(outcomes.sort()).toEqual(["ACCEPTED", ...range(19).map(() => "NOT_WAITING")]);
      await shared.engine.advance("4s");
      await expect(run.signal("approval")).rejects.toEqual(refusal("NOT_WAITING", "double submit"));
      await shared.engine.advance("1s");
      await run.signal("approval");
      expect(await run.results()).toHaveLength(2);
    });

    test("a double submit is seen across a retry of another node", async () => {
      let isDown = true;
      const built = await shared.add(
        workflow({ id: "retried-between", signals: { approval: null } }, (start) =>
          start
            .split("each", () => range(2))
            .waitForSignal("manager", "approval")
            .step("pay", () => (isDown ? Promise.reject(new Error("Down")) : 1)),
        ),
      );
      const run = await shared.engine.start(built);
      await shared.engine.settle();
      await run.signal("approval");
      await run.awaitEnd();
      isDown = false;
      await run.retryNode("pay");
      await shared.engine.settle();
      await expect(run.signal("approval")).rejects.toEqual(refusal("NOT_WAITING", "double submit"));
    });

    test("a first signal for a wait that is not open is refused for that, whatever its decision", async () => {
      const run = await waiting({ items: 1 });
      await expect(run.signal("approval", { waitId: run.id, decision: "" as "approve" })).rejects.toEqual(
        refusal("NOT_WAITING", "not open"),
      );
    });

    test("a stale waitId never approves the next message, and a repeated key gives the first receipt", async () => {
      const run = await waiting({ items: 3 });
      const [first] = await run.waits();
      await run.signal("approval", { waitId: first?.id });
      await shared.engine.settle();
      await expect(run.signal("approval", { waitId: first?.id })).rejects.toEqual(
        refusal("NOT_WAITING", "not open"),
      );
      const repeats = await outcomesOf(
        range(5).map(() => run.signal("approval", { idempotencyKey: "second" })),
      );
      expect(repeats).toEqual(range(5).map(() => "ACCEPTED"));
      await shared.engine.settle();
      expect(await run.status()).toBe("WAITING");
      await run.signal("approval", { idempotencyKey: "third" });
      expect(await run.results()).toHaveLength(3);
      expect((await run.signal("approval", { idempotencyKey: "third" })).outcome).toBe("ACCEPTED");
    });

    test("an early signal is kept for as long as the node says, and its expiry is an event", async () => {
      const run = await waiting({ items: 1, late: true });
      const expiresAt = new Date(shared.engine.now().getTime() + 600_000).toISOString();
      expect(await run.signal("approval", { data: { note: "too early" } })).toMatchObject({
        outcome: "QUEUED",
        expiresAt,
      });
      await shared.engine.advance("55m");
      await run.signal("approval", { data: { note: "in time" } });
      await shared.engine.advance("5m");
      expect(await run.result()).toEqual([0, "approve", { note: "in time" }]);
      const expiries = (await collect(run.events())).filter((event) => event.type === "SignalExpired");
      expect(expiries).toMatchObject([{ at: expiresAt, name: "approval" }]);
    });

    test("an execution keeps at most 100 signals, and gives them out in order", async () => {
      const run = await waiting({ items: 100, late: true });
      await shared.engine.advance("59m");
      const send = (n: number) => run.signal("approval", { idempotencyKey: `${n}`, data: { note: `${n}` } });
      const outcomes = await outcomesOf(range(101).map(send));
      expect(outcomes).toEqual([...range(100).map(() => "QUEUED"), "LIMIT_REACHED"]);
      await shared.engine.advance("1m");
      expect(await run.results()).toEqual(range(100).map((n) => [n, "approve", { note: `${n}` }]));
    });

    test("a signal that races its wait is taken exactly once", async () => {
      const runs = await Promise.all(
        range(30).map(async (delay) => {
          const run = await shared.engine.start(approvals, { items: 1 }, { idempotencyKey: `race ${delay}` });
          for (const _ of range(delay)) await new Promise(setImmediate);
          await run.signal("approval");
          return run;
        }),
      );
      for (const run of runs) expect(await run.results()).toEqual([[0, "approve", null]]);
    });

    test("of a signal and the time-out exactly one wins, and the sender is told the truth", async () => {
      const runs = await Promise.all(range(30).map(() => shared.engine.start(approvals, { items: 1 })));
      await shared.engine.advance(86_400_000 - 1);
      const sending = outcomesOf(
        runs.map(async (run, index) => {
          const [wait] = await run.waits();
          for (const _ of range(index * 3)) await new Promise(setImmediate);
          return run.signal("approval", { waitId: wait?.id ?? "gone" });
        }),
      );
      await shared.engine.advance(1);
      const told = (await sending).map((outcome) => (outcome === "ACCEPTED" ? "approve" : "expired"));
      expect(await Promise.all(runs.map(async (run) => (await run.result())[1]))).toEqual(told);
    });

    test("a nodeId is needed only while several nodes wait for the name", async () => {
      const run = await shared.engine.start(twice);
      await shared.engine.settle();
      await expect(run.signal("go")).rejects.toEqual(refusal("BAD_INPUT", '"left" or "right"'));
      await run.signal("go", { nodeId: "left" });
      await shared.engine.advance("5s");
      await expect(run.signal("go", { nodeId: "left" })).rejects.toEqual(refusal("NOT_WAITING", "ended"));
      await run.signal("go");
      expect(await run.results()).toHaveLength(2);
    });

    test("cancel closes the waits, and a subscriber to approvals sees them go", async () => {
      const run = await waiting({ items: 1 });
      const feed = shared.engine.operations.watchApprovals({}, 1000);
      const hasRun = async () =>
        (await feed.next()).value?.edges.some(({ node }) => node.executionId === run.id);
      expect(await hasRun()).toBe(true);
      expect((await run.cancel()).status).toBe("CANCELLED");
      expect(await hasRun()).toBe(false);
      await feed.return();
      await expect(run.signal("approval")).rejects.toEqual(refusal("NOT_WAITING", "CANCELLED"));
    });
  });
});
