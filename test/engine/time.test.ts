import { merge, workflow } from "millrace";
import { describe, expect, test } from "vitest";
import { eitherDatabase } from "../support/databases.js";
import { abortedOn, engineWith, refusal, sharedEngine } from "../support/engines.js";
import { unique } from "../support/ledger.js";

const HOUR = 3_600_000;

eitherDatabase((database) => {
  describe.each([
    ["parked", 0],
    ["in memory", 60_000],
  ])("while %s", (_, parkAfterMs) => {
    const shared = sharedEngine(database, { parkAfterMs });
    const now = () => shared.engine.now().getTime();

    /** Gives the time that has passed when it goes on. */
    async function waiting(kind: "sleep" | "sleepUntil" | "timeout" | "until", compute: () => unknown) {
      const at = compute as () => number;
      const began = now();
      const built = await shared.add(
        workflow({ id: unique(kind), signals: { ok: null } }, (start) =>
          (kind === "sleep" || kind === "sleepUntil"
            ? start[kind]("wait", at)
            : start.waitForSignal("wait", "ok", { [kind]: at, onTimeout: "CONTINUE" })
          ).map("passed", (_, ctx) => ctx.now.getTime() - began),
        ),
      );
      return shared.engine.start(built);
    }

    test.each([
      ["sleep", () => "2h"],
      ["sleep", () => 2 * HOUR],
      ["timeout", () => "120m"],
      ["sleepUntil", () => new Date(now() + 2 * HOUR)],
      ["sleepUntil", () => now() + 2 * HOUR],
      ["until", () => new Date(now() + 4 * HOUR).toISOString().replace("Z", "+02:00")],
    ] as const)("%s goes on at the time that it computed, once (%#)", async (kind, compute) => {
      let calls = 0;
      const run = await waiting(kind, () => ++calls && compute());
      await shared.engine.advance("1d");
      expect([await run.result(), calls]).toEqual([2 * HOUR, 1]);
    });

    test.each([
      ["sleep", -5],
      ["sleep", "-2h"],
      ["timeout", 0],
      ["sleepUntil", "2001-01-01"],
      ["until", new Date(0)],
    ] as const)("%s goes on at once for %s", async (kind, value) => {
      expect(await (await waiting(kind, () => value)).result()).toBe(0);
    });

    test.each([
      ["sleep", "soon", /duration/],
      ["sleep", Number.NaN, /duration/],
      ["timeout", undefined, /duration/],
      ["sleepUntil", new Date("never"), /time/],
      ["sleepUntil", "2030-02-30", /time/],
      ["sleepUntil", "2030-01-01T09:00:00", /zone/],
      ["sleepUntil", 1_900_000_000, /seconds/],
      ["until", null, /time/],
    ] as const)("%s fails its message for %s", async (kind, value, cause) => {
      expect(await (await waiting(kind, () => value)).awaitEnd()).toMatchObject({
        status: "FAILURE",
        error: { nodeId: "wait", message: expect.stringMatching(cause) },
      });
    });

    test("a retry of a wait whose time has passed times out once more", async () => {
      const until = now() + HOUR;
      const built = await shared.add(
        workflow({ id: unique("late"), signals: { ok: null } }, (start) =>
          start.waitForSignal("wait", "ok", { until: () => until }),
        ),
      );
      const run = await shared.engine.start(built);
      await shared.engine.advance("2h");
      expect((await (await run.retryNode("wait")).awaitEnd()).error?.name).toBe("SignalTimeoutError");
    });

    test("messages leave a sleep when each is due", async () => {
      const built = await shared.add(
        workflow({ id: unique("each") }, (start) =>
          start
            .split("hours", () => [3, 1, 2])
            .sleep("wait", (hours) => hours * HOUR)
            .map("passed", (hours, ctx) => [hours, ctx.now.getTime()] as const),
        ),
      );
      const began = now();
      const run = await shared.engine.start(built);
      await shared.engine.advance("1d");
      expect(await run.results()).toEqual([1, 2, 3].map((hours) => [hours, began + hours * HOUR]));
    });

    test("JSON computes its times with expressions", async () => {
      const workflowId = unique("json");
      const ids = ["in", "nap", "date", "wait", "out"];
      const definition = {
        workflowId,
        nodes: [
          { nodeId: "in", type: "API_TRIGGER" },
          { nodeId: "nap", type: "DELAY", config: { duration: "payload.nap" } },
          { nodeId: "date", type: "DELAY", config: { until: "payload.date" } },
          { nodeId: "wait", type: "WAIT_FOR_SIGNAL", config: { signal: "ok", until: "#now + 3600000" } },
          { nodeId: "out", type: "RESULT_TERMINAL" },
        ],
        edges: ids.slice(1).map((target, index) => ({ source: ids[index] as string, target })),
      };
      await shared.engine.operations.deploy(definition);
      const began = now();
      const input = { nap: "1h", date: new Date(began + 5 * HOUR).toISOString() };
      const run = await shared.engine.start(definition, input);
      await shared.engine.advance("1d");
      expect(await run.summary()).toMatchObject({
        error: { name: "SignalTimeoutError" },
        endedAt: new Date(began + 6 * HOUR).toISOString(),
      });
    });
  });

  describe("startAt", () => {
    const shared = sharedEngine(database);
    const now = () => shared.engine.now().getTime();
    const limited = () =>
      shared.add(
        workflow(
          { id: unique("later"), signals: { ok: null }, deadline: "2h", concurrency: { limit: 1 } },
          (start) => start.map("began", (_, ctx) => ctx.now.getTime()).waitForSignal("wait", "ok"),
        ),
      );

    test("holds no slot until then, takes early signals, and its deadline counts from then", async () => {
      const built = await limited();
      const startAt = new Date(now() + 5 * HOUR);
      const later = await shared.engine.start(built, undefined, { startAt });
      await later.signal("ok");
      const atOnce = await shared.engine.start(built, undefined, { startAt: "2001-01-01T00:00:00Z" });
      await shared.engine.settle();
      expect(await atOnce.status()).toBe("WAITING");
      expect(await later.summary()).toMatchObject({ status: "QUEUED", startAt: startAt.toISOString() });
      expect(await later.blockedBy()).toContain(startAt.toISOString());
      await shared.engine.advance("1d");
      expect(await later.result()).toBe(startAt.getTime());
    });

    test("waits for a slot when its time has come", async () => {
      const built = await limited();
      const holder = await shared.engine.start(built);
      const later = await shared.engine.start(built, undefined, { startAt: now() + HOUR });
      await shared.engine.advance("90m");
      expect(await later.status()).toBe("QUEUED");
      await holder.signal("ok");
      await later.signal("ok");
      expect(await later.result()).toBe(now());
    });

    test.each(["tomorrow", "2030-01-01T09:00", new Date("never"), 1_900_000_000])(
      "refuses %s",
      async (startAt) => {
        await expect(shared.engine.start(await limited(), undefined, { startAt })).rejects.toEqual(
          refusal("BAD_INPUT", "startAt"),
        );
      },
    );
  });

  test("a recorded time outlasts a restart of the server and a change to its function", async () => {
    const now = new Date("2030-01-01T00:00:00Z");
    const sleeping = (hours: number) =>
      workflow({ id: "sleeps", signals: { ok: null } }, (start) =>
        merge(
          start.sleep("sleep", () => hours * HOUR),
          start.waitForAny("race", ["ok"], { timeout: () => hours * HOUR }).timedOut,
        ).map("woke", (_, ctx) => ctx.now.toISOString()),
      );
    const location = { ...(await database.create()), now };
    const id = await abortedOn({ ...location, workflows: [sleeping(2)] }, sleeping(2));
    const engine = await engineWith({ ...location, workflows: [sleeping(9)] });
    await engine.advance("1d");
    expect(await engine.get(sleeping(9), id).results()).toEqual(Array(2).fill("2030-01-01T02:00:00.000Z"));
  });
});
