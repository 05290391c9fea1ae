import { type Stream, workflow } from "millrace";
import { hang } from "millrace/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eitherDatabase, withPostgres } from "../support/databases.js";
import {
  engineWith,
  eventually,
  gate,
  range,
  reaches,
  recordingLogger,
  sharedEngine,
} from "../support/engines.js";

const hold = workflow({ id: "hold" }, (start) => start.sleep("long", "1d"));

withPostgres((database) => {
  const queued = (engine: Awaited<ReturnType<typeof engineWith>>) =>
    engine.settle().then(() => engine.operations.countExecutions({ status: ["QUEUED"] }));

  test("a server without limits leaves the others' in force, and the strictest holds", async () => {
    const options = { ...(await database.create()), workflows: [hold] };
    const strict = await engineWith({ ...options, limits: { maxConcurrent: 1 } });
    for (const _ of range(3)) await strict.start(hold);
    const open = await engineWith(options);
    await open.start(hold);
    const lax = await engineWith({ ...options, limits: { maxConcurrent: 2, queueCapacity: 7 } });
    expect([await queued(open), await queued(lax)]).toEqual([3, 3]);
    expect(await open.operations.limits()).toMatchObject({ maxConcurrent: 1, queueCapacity: 7 });
    await strict.close();
    // Either server may claim the one that is admitted.
    await eventually(async () => expect(await queued(lax)).toBe(2));
  });

  test("a limit outlasts its server, until a worker starts without it", async () => {
    const options = { ...(await database.create()), workflows: [hold] };
    const strict = await engineWith({ ...options, limits: { maxConcurrent: 1 } });
    for (const _ of range(3)) await strict.start(hold);
    await strict.close();
    const web = await engineWith({ ...options, worker: false });
    await web.start(hold);
    expect((await web.operations.limits()).maxConcurrent).toBe(1);
    expect(await queued(await engineWith(options))).toBe(0);
  });
});

eitherDatabase((database) => {
  const shared = sharedEngine(database, { parkAfterMs: 0 });

  test("a queued execution ends at its deadline", async () => {
    const late = await shared.add(workflow({ id: "late", deadline: "1h" }, (start) => start));
    await shared.engine.operations.setLimits({ maxConcurrent: 0 });
    const run = await shared.engine.start(late);
    await shared.engine.advance("59m");
    expect(await run.status()).toBe("QUEUED");
    await shared.engine.advance("1m");
    await shared.engine.operations.setLimits({ maxConcurrent: null });
    expect(await run.summary()).toMatchObject({
      status: "TIMED_OUT",
      error: { message: expect.stringContaining("still queued") },
    });
  });

  describe("a child under its own workflow's concurrency", () => {
    /** Work that takes a second, and notes how many are at it. */
    function meter() {
      const state = { now: 0, most: 0 };
      const work = <Payload>(stream: Stream<Payload>) =>
        stream
          .tap("begin", () => {
            state.most = Math.max(state.most, ++state.now);
          })
          .sleep("work", "1s")
          .tap("end", () => void state.now--);
      return { state, work };
    }

    test("takes turns with other children and with direct starts, though its parent holds the only server-wide slots", async () => {
      const { state, work } = meter();
      const single = workflow({ id: "single", concurrency: { limit: 1 } }, (start) => work(start));
      const fan = await shared.add(
        workflow({ id: "fan" }, (start) =>
          start.split("each", () => range(3)).subWorkflow("call", single, { concurrency: 3 }),
        ),
      );
      const { operations, start } = shared.engine;
      await operations.setLimits({ maxConcurrent: 2, queueCapacity: 3 });
      const runs = [await start(single), await start(single), await start(fan), await start(fan)];
      await shared.engine.advance("8s");
      await operations.setLimits({ maxConcurrent: null, queueCapacity: 100_000 });
      expect(await Promise.all(runs.map((run) => run.status()))).toEqual(runs.map(() => "SUCCESS"));
      expect(state.most).toBe(1);
    });

    test.each([1, 3])(
      "does not deadlock with its ancestors, and no more than %i work at once",
      async (limit) => {
        const { state, work } = meter();
        const tree = await shared.add(
          workflow({ id: `tree-${limit}`, input: z.number(), concurrency: { limit } }, (start, self) =>
            work(start)
              .split("branches", (depth) => (depth > 0 ? [depth - 1, depth - 1] : []))
              .subWorkflow("count", self<number>(), { singleResult: true, concurrency: 2 })
              .gather("counts")
              .map("sum", (counts) => counts.reduce((sum, count) => sum + count, 1)),
          ),
        );
        const runs = await Promise.all(range(3).map(() => shared.engine.start(tree, 2)));
        await shared.engine.advance("21s");
        expect(await Promise.all(runs.map((run) => run.status()))).toEqual(runs.map(() => "SUCCESS"));
        expect(await runs[0]?.result()).toBe(7);
        expect(state.most).toBe(limit);
      },
    );

    test.each([undefined, "work"] as const)(
      "does not deadlock when the slot's holder is restarted from %s, and its parent takes the only server-wide slot",
      async (from) => {
        const sync = workflow({ id: "sync", concurrency: { limit: 1 } }, (start) =>
          start.sleep("work", "1s"),
        );
        const caller = workflow({ id: "caller" }, (start) => start.subWorkflow("call", sync));
        const engine = await engineWith({
          ...(await database.create()),
          workflows: [sync, caller],
          limits: { maxConcurrent: 1 },
        });
        const [holder, parent] = [await engine.start(sync), await engine.start(caller)];
        await engine.settle();
        const restarted = await holder.restart(from);
        await engine.advance("2s");
        expect([await restarted.status(), await parent.status()]).toEqual(["SUCCESS", "SUCCESS"]);
      },
    );

    test("does not deadlock when two executions each need the other's key", async () => {
      const input = z.object({ from: z.string(), to: z.string().nullable() });
      const transfer = await shared.add(
        workflow(
          { id: "transfer", input, concurrency: { limit: 1, key: ({ from }) => from } },
          (start, self) =>
            start
              .sleep("lock", "1s")
              .split("other", ({ to }) => (to === null ? [] : [{ from: to, to: null }]))
              .subWorkflow("credit", self<null>()),
        ),
      );
      const runs = [
        await shared.engine.start(transfer, { from: "a", to: "b" }),
        await shared.engine.start(transfer, { from: "b", to: "a" }),
      ];
      await shared.engine.advance("3s");
      expect(await Promise.all(runs.map((run) => run.status()))).toEqual(["SUCCESS", "SUCCESS"]);
    });
  });

  describe.each(["child", "grandchild"])(
    "a slot is kept until the holder's %s has left its step",
    (relative) => {
      // `settle` must return while a step that ignores its abort signal is still within its grace period.
      const impatient = sharedEngine(database, {
        parkAfterMs: 0,
        graceMs: 60_000,
        stepPatience: 50,
        logger: recordingLogger(),
      });

      /** Its first attempt ignores the abort signal, and returns when `written` opens. */
      function slowWriter(name: string) {
        const written = gate();
        onTestFinished(() => written.open());
        const log: string[] = [];
        const writer = workflow({ id: `writer-${name}` }, (start) =>
          start.tap("write", async (_, ctx) => {
            if (log.push("begin") === 1) await hang(ctx).catch(() => written.opened);
            log.push("end");
          }),
        );
        const between = workflow({ id: `between-${name}` }, (start) => start.subWorkflow("call", writer));
        return { log, written, callee: (relative === "child" ? writer : between) as typeof writer };
      }

      test.each(["cancel", "restart", "deadline"])("after a %s", async (ending) => {
        const { engine } = impatient;
        const { log, written, callee } = slowWriter(ending);
        const keyed = await impatient.add(
          workflow({ id: `keyed-${ending}`, concurrency: { limit: 1 }, deadline: "10s" }, (start) =>
            start.subWorkflow("call", callee),
          ),
        );
        const holder = await engine.start(keyed);
        await engine.advance("9s");
        const restarted = ending === "restart" ? await holder.restart() : undefined;
        // Not awaited yet, since it may last as long as the step.
        const stopping = ending === "cancel" ? holder.cancel() : engine.advance("1s");
        await reaches(holder, ending === "deadline" ? "TIMED_OUT" : "CANCELLED");
        const next = restarted ?? (await engine.start(keyed));
        if (restarted) await stopping;
        else expect(await next.blockedBy()).toContain("queued for a slot");
        expect(log).toEqual(["begin"]);
        written.open();
        await stopping;
        expect((await next.awaitEnd()).status).toBe("SUCCESS");
        expect(log).toEqual(["begin", "end", "begin", "end"]);
      });

      test("after the call has timed out and the holder has succeeded without it", async () => {
        const { engine } = impatient;
        const { log, written, callee } = slowWriter("timeout");
        const keyed = await impatient.add(
          workflow({ id: "keyed-timeout", concurrency: { limit: 1 } }, (start) =>
            start.subWorkflow("call", callee, { timeout: "1s", onError: "CONTINUE" }),
          ),
        );
        const [holder, next] = [await engine.start(keyed), await engine.start(keyed)];
        await engine.advance("1s");
        expect(await holder.status()).toBe("SUCCESS");
        expect(log).toEqual(["begin"]);
        written.open();
        await next.awaitEnd();
        expect(log).toEqual(["begin", "end", "begin", "end"]);
      });
    },
  );
});
