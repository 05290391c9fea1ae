import fc from "fast-check";
import { join, merge, workflow } from "millrace";
import type { ExecutionHandle } from "millrace/server";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import { range, sharedEngine, statusesOf } from "../support/engines.js";

const fail = (message: string) => Promise.reject(new RangeError(message));
const byNumber = (a: number, b: number) => a - b;

eitherDatabase((database) => {
  const shared = sharedEngine(database, { parkAfterMs: 0 });
  let count = 0;

  describe("a join rule", () => {
    test("with no message to go on with does not absorb a failure, which a retry then mends", async () => {
      let isBroken = true;
      const lone = await shared.add(
        workflow({ id: "lone" }, (start) =>
          start
            .step("charge", () => (isBroken ? fail("declined") : "paid"))
            .step("report", (outcome) => outcome, { trigger: "ALL_DONE" }),
        ),
      );
      const run = await shared.engine.start(lone);
      expect(await run.awaitEnd()).toMatchObject({
        status: "FAILURE",
        error: { nodeId: "charge", message: "declined" },
      });
      expect(await statusesOf(run)).toEqual({ charge: "FAILURE", report: "UPSTREAM_FAILED" });
      expect((await (await run.restart("report")).awaitEnd()).error?.message).toBe("declined");
      isBroken = false;
      await run.retryNode("charge");
      expect(await run.result()).toBe("paid");
    });

    test.each([
      ["ALL_DONE", false, "FAILURE"],
      ["ONE_SUCCESS", false, "FAILURE"],
      ["ALL_DONE", true, "SUCCESS"],
    ] as const)("%s, when a later parent sends a message: %s, ends in %s", async (trigger, sends, status) => {
      const late = await shared.add(
        workflow({ id: `late-${++count}` }, (start) =>
          merge(
            start.step("early", () => fail("down")),
            start.sleep("pause", "1h").filter("late", () => sends),
          ).step("either", () => 1, { trigger }),
        ),
      );
      const run = await shared.engine.start(late);
      await shared.engine.advance("1h");
      expect(await run.status()).toBe(status);
    });
  });

  describe("a join", () => {
    test("leaves out a message that an earlier node set aside, and the error path runs to its end", async () => {
      const trips = await shared.add(
        workflow({ id: "trips", signals: { ok: null } }, (start) => {
          const each = start.split("each", () => range(4));
          const hotel = each.step("hotel", (n) => (n === 1 ? fail("full") : n));
          const seat = each.step("seat", (n) => (n === 2 ? fail("none") : n), { onError: "CONTINUE" });
          const visa = each.waitForSignal("visa", "ok", { concurrency: 4 });
          const both = join("trip", { hotel: hotel.map("room", (n) => n), seat, visa });
          return merge(
            both.map("booked", ({ hotel }) => `booked ${hotel}`),
            hotel.errors
              .sleep("later", "1h")
              .map("sorry", (n, ctx) => `${n} ${ctx.metadata["failure.message"]}`),
            visa.rejected.map("refused", (n) => `refused ${n}`),
          );
        }),
      );
      const run = await shared.engine.start(trips);
      await shared.engine.settle();
      for (const [n, { id }] of (await run.waits()).entries())
        await run.signal("ok", { waitId: id, decision: n === 3 ? "reject" : "approve" });
      await shared.engine.advance("1h");
      expect((await run.results()).sort()).toEqual(["1 full", "booked 0", "refused 3"]);
    });

    test("still fails for a message that was filtered out beside one that was set aside", async () => {
      const lossy = await shared.add(
        workflow({ id: "lossy" }, (start) => {
          const each = start.split("each", () => range(2));
          const left = each.step("left", (n) => (n === 0 ? fail("no") : n), { onError: "CONTINUE" });
          return join("both", { left: left.filter("none", () => false), right: each.map("right", (n) => n) });
        }),
      );
      expect((await (await shared.engine.start(lossy)).awaitEnd()).error?.name).toBe("JoinError");
    });

    test.each([
      ["beside parents that succeeded or set the message aside", ["aside", "good"], {}],
      ["when it drops what it cannot join", ["good"], { onError: "CONTINUE" }],
    ] as const)("with ALL_DONE does not hide a parent's failure %s", async (_, others, options) => {
      const hiding = await shared.add(
        workflow({ id: `hiding-${++count}` }, (start) => {
          const parent = (id: string) =>
            id === "good"
              ? start.map(id, () => 1)
              : start.step(id, () => fail("handled"), { onError: "CONTINUE" });
          const parents = Object.fromEntries(others.map((id) => [id, parent(id)]));
          const failed = start.step("failed", () => fail("unhandled"));
          return join("all", { failed, ...parents }, { ...options, trigger: "ALL_DONE" });
        }),
      );
      expect(await (await shared.engine.start(hiding)).awaitEnd()).toMatchObject({
        status: "FAILURE",
        error: { message: expect.stringContaining("unhandled") },
      });
    });

    test("that goes on past a failed parent fails with that parent's error as its cause", async () => {
      const tolerant = await shared.add(
        workflow({ id: "tolerant" }, (start) =>
          join(
            "both",
            { a: start.step("a", () => fail("full")).map("after", () => 1), b: start.map("b", () => 2) },
            { trigger: "ALL_DONE" },
          ),
        ),
      );
      expect((await (await shared.engine.start(tolerant)).awaitEnd()).error).toMatchObject({
        message: expect.stringContaining("full"),
        causes: [{ name: "RangeError", message: "full" }],
      });
    });
  });

  describe("a retry past a failure budget", () => {
    function importer(items: number, failing: number[], maxFailures: number, concurrency = 1) {
      const state = { bad: new Set(failing), saved: [] as number[], keys: new Set<string>() };
      const save = async (n: number, { idempotencyKey }: { idempotencyKey: string }) => {
        state.keys.add(idempotencyKey);
        if (n % 3 === 0) await new Promise(setImmediate);
        return state.bad.has(n) ? fail("bad") : state.saved.push(n) && n;
      };
      const id = `importer-${++count}`;
      return {
        state,
        save,
        id,
        list: () => range(items),
        options: { concurrency, failureBudget: { maxFailures } },
      };
    }

    test("fails again while nothing is fixed, and then runs each failed message once more, under its key", async () => {
      const cases = fc.tuple(
        fc.uniqueArray(fc.nat(39), { minLength: 7, maxLength: 12 }),
        fc.nat(6),
        fc.constantFrom(1, 8),
      );
      for (const [failing, maxFailures, concurrency] of fc.sample(cases, { seed: 3, numRuns: 6 })) {
        const { state, save, id, list, options } = importer(40, failing, maxFailures, concurrency);
        const built = workflow({ id }, (start) =>
          start
            .split("each", list)
            .step("save", save, { ...options, onError: "CONTINUE" })
            .gather("all"),
        );
        const run = await shared.engine.start(await shared.add(built));
        await run.awaitEnd();
        const unfixed = await run.retryNode("save");
        expect((await unfixed.awaitEnd()).error?.name).toBe("FailureBudgetExceeded");
        state.bad.clear();
        await unfixed.retryNode("save");
        expect(await run.result()).toEqual(range(40));
        expect(state.saved.sort(byNumber)).toEqual(range(40));
        expect(state.keys.size).toBe(40);
      }
    });

    test("takes back what it sent to its errors, so that no message is gathered twice", async () => {
      const { state, save, id, list, options } = importer(6, [0, 2, 4], 2);
      const alerts: number[] = [];
      const built = workflow({ id }, (start) => {
        const saved = start.split("each", list).step("save", save, options);
        const refused = saved.errors.tap("alert", (n) => void alerts.push(n)).map("why", (n) => `no ${n}`);
        return merge(saved, refused).gather("all");
      });
      const run = await shared.engine.start(await shared.add(built));
      await run.awaitEnd();
      state.bad = new Set([2]);
      alerts.length = 0;
      await run.retryNode("save");
      expect(await run.result()).toEqual([0, 1, "no 2", 3, 4, 5]);
      expect(alerts).toEqual([2]);
    });

    test("leaves the errors that it took back out of its output and its count, at each retry", async () => {
      const { state, save, id, list, options } = importer(5, [0, 2, 4], 1);
      const built = workflow({ id }, (start) => {
        const saved = start.split("each", list).step("save", save, options);
        return merge(
          saved,
          saved.errors.map("why", (n) => `no ${n}`),
        );
      });
      const expectSent = async (
        run: Pick<ExecutionHandle, "awaitEnd" | "output" | "nodes">,
        sent: string[],
      ) => {
        await run.awaitEnd();
        const { edges } = await run.output("save");
        expect(edges.map(({ node }) => `${node.port === "error" ? "no " : ""}${node.payload}`)).toEqual(sent);
        expect((await run.nodes()).find(({ nodeId }) => nodeId === "save")?.emitted).toBe(sent.length);
      };
      const run = await shared.engine.start(await shared.add(built));
      await expectSent(run, ["no 0", "1"]);
      state.bad.delete(0);
      const second = await run.retryNode("save");
      await expectSent(second, ["1", "0", "no 2", "3"]);
      state.bad.clear();
      const third = await second.retryNode("save");
      await expectSent(third, ["1", "0", "3", "2", "4"]);
      await expectSent(await third.restart("why"), ["1", "0", "3", "2", "4"]);
      await expectSent(run, ["no 0", "1"]);
    });

    test.each(["merge", "join"])(
      "gives each item once after a step took its fallback through a %s",
      async (via) => {
        const { state, save, id, list, options } = importer(6, [1, 3, 5], 1);
        const told: unknown[] = [];
        const built = workflow({ id }, (start) => {
          const each = start.split("each", list);
          const saved = each.delay("pace", "1s").step("save", save, options);
          const outcome = merge(
            saved,
            saved.errors.map("why", (n) => `no ${n}`),
          ).map("outcome", (what) => what);
          const joined = () =>
            join("both", { outcome, item: each.map("item", (n) => n) }).map("part", (both) => both.outcome);
          return (via === "join" ? joined() : outcome)
            .tap("tell", (what) => void told.push(what))
            .gather("all");
        });
        const run = await shared.engine.start(await shared.add(built));
        await shared.engine.advance("6s");
        state.bad.delete(1);
        state.bad.delete(3);
        await run.retryNode("save");
        await shared.engine.advance("6s");
        // The renewed budget has room for the last item's failure.
        expect(await run.result()).toEqual([0, "no 1", 2, 3, 4, "no 5"]);
        expect(told).toEqual([0, "no 1", 2, 3, 4, "no 5"]);
      },
    );

    test("repeats no step that took both its results and its errors", async () => {
      const { state, save, id, list, options } = importer(4, [1, 3], 1);
      const told: unknown[] = [];
      const built = workflow({ id }, (start) => {
        const saved = start.split("each", list).delay("pace", "1s").step("save", save, options);
        return merge(
          saved,
          saved.errors.map("why", (n) => `no ${n}`),
        ).tap("tell", (what) => void told.push(what));
      });
      const run = await shared.engine.start(await shared.add(built));
      await shared.engine.advance("4s");
      state.bad.clear();
      await (await run.retryNode("save")).results();
      expect(told).toEqual([0, "no 1", 2, 3]);
    });

    test("continues the children that had failed from their checkpoints", async () => {
      const { state, save, id, list, options } = importer(3, [0, 2], 1);
      const begun: number[] = [];
      const child = workflow({ id: "saving", input: z.number() }, (start) =>
        start.tap("begin", (n) => void begun.push(n)).step("save", save),
      );
      const built = workflow({ id }, (start) =>
        start
          .split("each", list)
          .subWorkflow("call", child, { ...options, onError: "CONTINUE", singleResult: true })
          .gather("all"),
      );
      const run = await shared.engine.start(await shared.add(built));
      await run.awaitEnd();
      state.bad.clear();
      await run.retryNode("call");
      expect(await run.result()).toEqual([0, 1, 2]);
      expect(begun).toEqual([0, 1, 2]);
    });
  });
});
