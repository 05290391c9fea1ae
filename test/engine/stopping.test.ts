import { merge, type StepContext, workflow } from "millrace";
import { createEngine } from "millrace/server";
import { hang } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../server/engine/base/clock.js";
import { eitherDatabase } from "../support/databases.js";
import {
  collect,
  engineWith,
  eventsOf,
  eventually,
  gate,
  recordingLogger,
  sharedEngine,
} from "../support/engines.js";

eitherDatabase((database) => {
  const shared = sharedEngine(database, { graceMs: 60_000 });

  /** A charge that goes through although it is told to stop. */
  function charging(id: string, limits: { deadline?: "1h" } = {}, nodeLimits: { deadline?: "1h" } = {}) {
    const calls: string[] = [];
    const charge = async (_: unknown, ctx: StepContext) => {
      calls.push("charge");
      await hang(ctx).catch(() => new Promise(setImmediate));
      return "charged";
    };
    const built = workflow({ id, ...limits }, (start) =>
      start
        .step("charge", charge, { timeout: "1d", ...nodeLimits })
        .tap("ship", () => void calls.push("ship")),
    );
    return { calls, built };
  }

  test("a cancel fires the abort signal at once, and records what the attempt then returns", async () => {
    const { calls, built } = charging("cancelled");
    const run = await shared.engine.start(await shared.add(built));
    await shared.engine.settle();
    expect((await run.cancel()).status).toBe("CANCELLED");
    expect(await collect(run.messages("charge"))).toMatchObject([{ payload: "charged" }]);
    expect(calls).toEqual(["charge"]);
    expect(await (await run.restart("ship")).result()).toBe("charged");
    expect(calls).toEqual(["charge", "ship"]);
  });

  test.each([
    ["execution", { deadline: "1h" }, {}],
    ["node", {}, { deadline: "1h" }],
  ] as const)("so does the deadline of the %s", async (id, limits, nodeLimits) => {
    const { calls, built } = charging(id, limits, nodeLimits);
    const run = await shared.engine.start(await shared.add(built));
    await shared.engine.advance("1h");
    expect((await run.awaitEnd()).status).toBe("TIMED_OUT");
    expect(await collect(run.messages("charge"))).toMatchObject([{ payload: "charged" }]);
    expect(calls).toEqual(["charge"]);
  });

  test("an attempt that throws because it was cancelled has not failed", async () => {
    const polite = workflow({ id: "polite" }, (start) => start.step("work", (_, ctx) => hang(ctx)).errors);
    const run = await shared.engine.start(await shared.add(polite));
    await shared.engine.settle();
    expect(await run.cancel()).toMatchObject({ status: "CANCELLED", error: null });
    expect(await eventsOf(run, "AttemptFailed")).toEqual([]);
  });

  test("an attempt that ignores a cancel is cut off after the grace period", async () => {
    const begun = gate();
    const deaf = workflow({ id: "deaf" }, (start) =>
      start.step("work", () => new Promise<null>(() => begun.open())),
    );
    const engine = await engineWith({ ...(await database.create()), workflows: [deaf], graceMs: 20 });
    const run = await engine.start(deaf);
    await begun.opened;
    expect((await run.cancel()).status).toBe("CANCELLED");
  });

  test("a fault in the engine does not lose what other nodes' attempts return", async () => {
    const [begun, mayReturn] = [gate(), gate()];
    const logger = recordingLogger();
    const clock = {
      ...systemClock,
      at(time: number, ring: () => void) {
        if (time > Date.now() + 86_400_000) throw new Error("The clock is broken");
        return systemClock.at(time, ring);
      },
    };
    const unlucky = workflow({ id: "unlucky" }, (start) =>
      merge(
        start.step("charge", () =>
          Promise.resolve(begun.open())
            .then(() => mayReturn.opened)
            .then(() => "charged"),
        ),
        start.step("other", () => begun.opened).sleep("long", "1w"),
      ),
    );
    const engine = await createEngine({ ...(await database.create()), workflows: [unlucky], clock, logger });
    onTestFinished(() => engine.close());
    const run = await engine.start(unlucky);
    await eventually(() => expect(logger.lines).toContainEqual(expect.objectContaining({ level: "error" })));
    mayReturn.open();
    expect((await run.awaitEnd()).error?.name).toBe("InternalError");
    expect(await collect(run.messages("charge"))).toMatchObject([{ payload: "charged" }]);
  });

  test("a child that timed out is reported so, although the server stopped just as it cancelled it", async () => {
    const location = await database.create();
    const kid = workflow({ id: "kid" }, (start) => start.sleep("long", "1d"));
    const top = workflow({ id: "top" }, (start) => start.subWorkflow("kid", kid, { timeout: "1h" }));
    const first = await engineWith({ ...location, workflows: [top] });
    const { id } = await first.start(top);
    await first.settle();
    await first.close();
    // The state that such a stop leaves: the child is cancelled, and its parent has not recorded why.
    const now = new Date(first.now().getTime() + 3_600_000);
    const idle = await engineWith({ ...location, workflows: [top], now, worker: false });
    await idle.operations.cancel(`${(await idle.operations.executions({ parentId: id })).edges[0]?.node.id}`);
    await idle.close();
    const engine = await engineWith({ ...location, workflows: [top], now });
    expect((await engine.get(top, id).awaitEnd()).error?.name).toBe("TimeoutError");
  });
});
