import { merge, workflow } from "millrace";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import { eventsOf, range, refusal, sharedEngine } from "../support/engines.js";
import { unique } from "../support/ledger.js";

const signals = { upgraded: z.object({ plan: z.string() }), cancelled: null };
const upgrade = { data: { plan: "pro" } };

eitherDatabase((database) => {
  describe.each([
    ["parked", 0],
    ["in memory", 60_000],
  ])("while %s", (_, parkAfterMs) => {
    const shared = sharedEngine(database, { parkAfterMs });

    /** A race of a day, a pause of an hour, and the same race again. */
    async function trial() {
      const built = await shared.add(
        workflow({ id: unique("trial"), signals }, (start) => {
          const first = start.waitForAny("first", ["upgraded", "cancelled"], { timeout: "1d" });
          const second = first.timedOut
            .sleep("remind", "1h")
            .waitForAny("second", ["upgraded", "cancelled"], { timeout: "1d" });
          return merge(
            first.upgraded.map("early", (_, ctx) => `early ${ctx.metadata["signal.data"].plan}`),
            second.upgraded.map("late", (_, ctx) => `late ${ctx.metadata["signal.data"].plan}`),
            merge(first.cancelled, second.cancelled).map("left", () => "left"),
            second.timedOut.map("lapsed", (_, ctx) => ctx.metadata["signal.name"] ?? "lapsed"),
          );
        }),
      );
      const run = await shared.engine.start(built);
      await shared.engine.settle();
      return run;
    }

    test.each([
      ["1h", "ACCEPTED", "early pro"],
      ["1470m", "QUEUED", "late pro"],
      ["30h", "ACCEPTED", "late pro"],
    ] as const)(
      "a signal after %s goes to the wait that is open, or the next",
      async (after, outcome, result) => {
        const run = await trial();
        await shared.engine.advance(after);
        expect(await run.signal("upgraded", upgrade)).toMatchObject({ outcome });
        await shared.engine.advance("3d");
        expect(await run.results()).toEqual([result]);
      },
    );

    test("without a signal, it leaves on `timedOut` and names no signal", async () => {
      const run = await trial();
      expect(await run.waits()).toMatchObject([{ nodeId: "first", names: ["upgraded", "cancelled"] }]);
      await shared.engine.advance("3d");
      expect(await run.results()).toEqual(["lapsed"]);
    });

    test("each signal's data is checked by its own schema", async () => {
      const run = await trial();
      await expect(run.signal("upgraded", { data: {} as never })).rejects.toEqual(
        refusal("BAD_INPUT", "plan"),
      );
      await run.signal("cancelled");
      expect(await run.results()).toEqual(["left"]);
    });

    test("of two signals at once, exactly one is delivered, and its port fires", async () => {
      for (const _ of range(5)) {
        const run = await trial();
        const receipts = await Promise.allSettled([run.signal("upgraded", upgrade), run.signal("cancelled")]);
        const delivered = ["early pro", "left"].filter((_, index) => {
          const receipt = receipts[index];
          return receipt?.status === "fulfilled" && receipt.value.outcome === "ACCEPTED";
        });
        expect(await run.results()).toEqual(delivered);
      }
    });

    test("of two early signals the first wins, and the other is reported", async () => {
      const run = await trial();
      await shared.engine.advance("1470m");
      await run.signal("cancelled");
      await run.signal("upgraded", upgrade);
      await shared.engine.advance("1h");
      expect(await run.results()).toEqual(["left"]);
      expect(await eventsOf(run, "SignalExpired")).toMatchObject([{ name: "upgraded" }]);
    });

    test("`nodeId` is needed only while two nodes have a wait open", async () => {
      const built = await shared.add(
        workflow({ id: unique("both"), signals }, (start) =>
          merge(
            start.waitForSignal("plain", "cancelled").map("a", () => "plain"),
            start.waitForAny("race", ["upgraded", "cancelled"]).cancelled.map("b", () => "race"),
          ),
        ),
      );
      const run = await shared.engine.start(built);
      await shared.engine.settle();
      await expect(run.signal("cancelled")).rejects.toEqual(refusal("BAD_INPUT", "nodeId"));
      await run.signal("cancelled", { nodeId: "race" });
      await shared.engine.settle();
      await run.signal("cancelled");
      expect((await run.results()).sort()).toEqual(["plain", "race"]);
    });

    test("a second click does not answer the next node's wait", async () => {
      const built = await shared.add(
        workflow({ id: unique("twice"), signals }, (start) =>
          start.waitForSignal("ask", "cancelled").waitForSignal("confirm", "cancelled"),
        ),
      );
      const run = await shared.engine.start(built);
      await shared.engine.settle();
      await run.signal("cancelled");
      await shared.engine.settle();
      await expect(run.signal("cancelled")).rejects.toEqual(refusal("NOT_WAITING", "double submit"));
      await shared.engine.advance("5s");
      await run.signal("cancelled");
      await run.result();
    });

    test("in a split, each message has a race of its own", async () => {
      const built = await shared.add(
        workflow({ id: unique("each"), signals }, (start) => {
          const race = start
            .split("each", () => range(3))
            .waitForAny("race", ["upgraded", "cancelled"], { timeout: "1h" });
          return merge(
            race.upgraded.map("a", (n) => `${n} upgraded`),
            race.cancelled.map("b", (n) => `${n} cancelled`),
            race.timedOut.map("c", (n) => `${n} timed out`),
          ).gather("all");
        }),
      );
      const run = await shared.engine.start(built);
      await run.signal("cancelled", { idempotencyKey: "1" });
      await run.signal("upgraded", { ...upgrade, idempotencyKey: "2" });
      await shared.engine.advance("1d");
      expect(await run.result()).toEqual(["0 cancelled", "1 upgraded", "2 timed out"]);
    });
  });
});
