import { once } from "node:events";
import { type Workflow, workflow } from "millrace";
import { hang } from "millrace/testing";
import { describe, expect, type TestContext, test } from "vitest";
import { engineOn } from "../../server/engine/create-engine.js";
import type { EngineOptions } from "../../server/engine/options.js";
import { jobsOf, type Parts } from "../../server/engine/parts.js";
import { startParts } from "../../server/engine/start-stop.js";
import { eitherDatabase, type TestDatabase, withPostgres } from "../support/databases.js";
import { eventually, gate, reaches, recordingLogger } from "../support/engines.js";

// Polling is off, so a test whose wake-up is missing waits until it times out.

const quick = workflow({ id: "quick" }, (start) => start.map("done", () => "done"));
const waiting = workflow({ id: "waiting", signals: { go: null } }, (start) =>
  start.waitForSignal("hold", "go"),
);
const single = workflow({ id: "single", signals: { go: null }, concurrency: { limit: 1 } }, (start) =>
  start.waitForSignal("hold", "go"),
);
const hanging = workflow({ id: "hanging" }, (start) => start.step("hang", (_, ctx) => hang(ctx)));
const sleeping = (id: string, ms: number) => workflow({ id }, (start) => start.sleep("pause", ms));

/** Until the database has answered LISTEN, a notification is lost. */
async function awaitListening(sender: Parts, listener: Parts) {
  let hasHeard = false;
  void once(listener.wakeups, "pollDue").then(() => (hasHeard = true));
  await sender.poller.job.request();
  await eventually(() => {
    if (!hasHeard) sender.peers.announceWork();
    expect(hasHeard).toBe(true);
  });
}

/** `engine` takes the commands. With two servers, it is not the one that runs executions. */
async function startServers(
  { onTestFinished }: TestContext,
  database: TestDatabase,
  count: number,
  options: EngineOptions,
) {
  const common = { ...(await database.create()), parkAfterMs: 0, graceMs: 0, ...options };
  const servers: Parts[] = [];
  const add = async (worker: boolean) => {
    const parts = await startParts({ ...common, worker }, { polls: false });
    const engine = await engineOn(parts);
    onTestFinished(() => engine.close());
    servers.push(parts);
    return { parts, engine };
  };
  const working = await add(true);
  const { parts, engine } = count === 1 ? working : await add(false);
  if (count > 1) {
    await awaitListening(parts, working.parts);
    await awaitListening(working.parts, parts);
  }

  /** Lets work that is under way finish, so that it cannot stand in for the next wake-up. */
  const settle = async () => {
    await eventually(() =>
      expect(
        servers.every((each) => !each.worker.isBusy && jobsOf(each).every((job) => !job.isRunning)),
      ).toBe(true),
    );
  };
  const startUntil = async (status: string, built: Workflow) => {
    const run = await engine.start(built, undefined);
    await reaches(run, status);
    if (status === "WAITING") await eventually(() => expect(working.parts.worker.owns(run.id)).toBe(false));
    await settle();
    return run;
  };
  /** Begins to wait for the end before `action`, so that only a wake-up can report it. */
  const endAfter = async (id: string, action: () => unknown) => {
    const ending = engine.operations.awaitEnd(id);
    ending.catch(() => {});
    await engine.get(quick, id).status();
    await action();
    return (await ending).status;
  };
  await settle();
  return { engine, parts, working, settle, startUntil, endAfter };
}

const endOf = async (run: { awaitEnd(): Promise<{ status: string }> }) => (await run.awaitEnd()).status;

function wakeups(database: TestDatabase, count: number) {
  const serve = (context: TestContext, workflows: Workflow[], options: EngineOptions = {}) =>
    startServers(context, database, count, { workflows, ...options });

  test("a parked timer fires, and so does a later one", async (context) => {
    const timers = [sleeping("later", 600), sleeping("sooner", 300)];
    const { engine } = await serve(context, timers);
    const runs = await Promise.all(timers.map((timer) => engine.start(timer)));
    expect(await Promise.all(runs.map(endOf))).toEqual(["SUCCESS", "SUCCESS"]);
  });

  test("a signal reaches a parked execution", async (context) => {
    const { engine, startUntil, endAfter } = await serve(context, [waiting]);
    const { id } = await startUntil("WAITING", waiting);
    expect(await endAfter(id, () => engine.get(waiting, id).signal("go"))).toBe("SUCCESS");
  });

  test("a signal reaches an execution in memory", async (context) => {
    const { engine, settle, endAfter } = await serve(context, [waiting], { parkAfterMs: 3_600_000 });
    const run = await engine.start(waiting);
    await reaches(run, "WAITING");
    await settle();
    expect(await endAfter(run.id, () => run.signal("go"))).toBe("SUCCESS");
  });

  test("a wait times out", async (context) => {
    const expiring = workflow({ id: "expiring", signals: { go: null } }, (start) =>
      start.waitForSignal("hold", "go", { timeout: 200 }).timedOut.map("expired", () => "expired"),
    );
    const { engine } = await serve(context, [expiring]);
    expect(await (await engine.start(expiring)).result()).toBe("expired");
  });

  test("a child's end reaches its parked parent", async (context) => {
    const release = gate();
    const child = workflow({ id: "child" }, (start) =>
      start.step("work", () => release.opened.then(() => 1)),
    );
    const parent = workflow({ id: "parent" }, (start) => start.subWorkflow("call", child));
    const { startUntil, endAfter } = await serve(context, [parent]);
    const { id } = await startUntil("WAITING", parent);
    expect(await endAfter(id, release.open)).toBe("SUCCESS");
  });

  test.for([
    ["running", "RUNNING", hanging, {}],
    ["parked", "WAITING", waiting, {}],
    ["queued", "QUEUED", quick, { maxConcurrent: 0 }],
  ] as const)("a cancel ends a %s execution", async ([, status, built, limits], context) => {
    const { startUntil, endAfter } = await serve(context, [built], { limits });
    const run = await startUntil(status, built);
    expect(await endAfter(run.id, () => run.cancel())).toBe("CANCELLED");
  });

  test.for([
    ["running", "RUNNING", hanging],
    ["parked", "WAITING", waiting],
  ] as const)("a restart replaces a %s execution", async ([, status, built], context) => {
    const { startUntil } = await serve(context, [built]);
    const run = await startUntil(status, built);
    const restarted = await run.restart();
    expect(await endOf(run)).toBe("CANCELLED");
    await reaches(restarted, status);
  });

  test.for([
    ["a workflow's slot", "an end", single, {}],
    ["a workflow's slot", "a cancel", single, {}],
    ["a server's slot", "an end", waiting, { maxConcurrent: 1 }],
    ["a server's slot", "a cancel", waiting, { maxConcurrent: 1 }],
  ] as const)("%s that %s frees goes to the next execution", async ([, cause, built, limits], context) => {
    const { engine, startUntil } = await serve(context, [built], { limits });
    const holder = engine.get(waiting, (await startUntil("WAITING", built)).id);
    const next = await startUntil("QUEUED", built);
    await (cause === "an end" ? holder.signal("go") : holder.cancel());
    await reaches(next, "WAITING");
  });

  test.for(["an execution", "a workflow"])("the unpause of %s lets it go on", async (what, context) => {
    const { engine, settle, startUntil, endAfter } = await serve(context, [waiting]);
    const run = engine.get(waiting, (await startUntil("WAITING", waiting)).id);
    const isOne = what === "an execution";
    await (isOne ? run.pause() : engine.pause(waiting));
    await run.signal("go");
    await settle();
    expect(await run.summary()).toMatchObject({ paused: true, endedAt: null });
    expect(await endAfter(run.id, () => (isOne ? run.unpause() : engine.unpause(waiting)))).toBe("SUCCESS");
  });

  test.for(["an execution", "a workflow"])(
    "no attempt begins once the pause of %s has returned",
    async (what, context) => {
      const [began, release, calls] = [gate(), gate(), [] as string[]];
      const busy = workflow({ id: "busy" }, (start) =>
        start
          .tap("first", () => {
            began.open();
            return release.opened;
          })
          .tap("second", () => void calls.push("second")),
      );
      const { engine, settle } = await serve(context, [busy]);
      const run = await engine.start(busy);
      await began.opened;
      await (what === "an execution" ? run.pause() : engine.pause(busy));
      release.open();
      await reaches(run, "QUEUED");
      await settle();
      expect(calls).toEqual([]);
      expect((await run.output("first")).edges).toHaveLength(1);
    },
  );

  test("a bulk operation goes through all its batches", async (context) => {
    const { engine, startUntil } = await serve(context, [waiting]);
    for (const _ of [1, 2, 3]) await startUntil("WAITING", waiting);
    const { id } = await engine.cancelAll({}, { perSecond: 20 });
    expect(await engine.awaitBulkOperation(id)).toMatchObject({ status: "DONE", done: 3 });
  });

  test("a raised limit admits a queued execution", async (context) => {
    const { engine, startUntil, endAfter } = await serve(context, [quick], { limits: { maxConcurrent: 0 } });
    const { id } = await startUntil("QUEUED", quick);
    expect(await endAfter(id, () => engine.operations.setLimits({ maxConcurrent: 1 }))).toBe("SUCCESS");
  });

  test("a queued execution times out at its deadline, and so does a later one", async (context) => {
    const both = [600, 300].map((deadline) =>
      workflow({ id: `within-${deadline}`, deadline }, (start) => start.sleep("pause", "1h")),
    );
    const { engine } = await serve(context, both, { limits: { maxConcurrent: 0 } });
    const runs = await Promise.all(both.map((built) => engine.start(built)));
    expect(await Promise.all(runs.map(endOf))).toEqual(["TIMED_OUT", "TIMED_OUT"]);
  });

  test("a deploy reaches the worker, which runs it", async (context) => {
    const { engine, working } = await serve(context, []);
    const deployed = sleeping("deployed", 1);
    const heard = gate();
    working.engine.operations.onWorkflowsChange(heard.open);
    await engine.operations.deploy(deployed.definition);
    await heard.opened;
    expect(await endOf(await engine.start(deployed))).toBe("SUCCESS");
  });

  test("a worker whose lease was revoked registers anew, and its aborted execution is resumed", async (context) => {
    let attempts = 0;
    const flaky = workflow({ id: "flaky" }, (start) =>
      start.step("work", (_, ctx) => (attempts++ ? 1 : hang(ctx))),
    );
    const options = { autoResume: true, logger: recordingLogger() };
    const { parts, working, startUntil } = await serve(context, [flaky], options);
    await startUntil("RUNNING", flaky);
    await eventually(() => expect(attempts).toBe(1));
    await parts.lease.revoke([working.parts.lease.serverId], false);
    await eventually(() => expect(attempts).toBe(2));
  });

  test("the server that aborts an execution resumes it", async (context) => {
    const options = { autoResume: true, logger: recordingLogger() };
    const { parts, working, startUntil } = await serve(context, [hanging], options);
    const run = await startUntil("RUNNING", hanging);
    working.parts.worker.stop();
    await parts.lease.revoke([working.parts.lease.serverId], false);
    await eventually(async () => expect((await parts.reads.execution(run.id))?.continuedAsId).toBeTruthy());
  });

  test("room in memory goes to a queued execution", async (context) => {
    const { startUntil, endAfter } = await serve(context, [hanging, quick], { maxInMemory: 1 });
    const holder = await startUntil("RUNNING", hanging);
    const { id } = await startUntil("QUEUED", quick);
    expect(await endAfter(id, () => holder.cancel())).toBe("SUCCESS");
  });

  if (count === 1) return;

  test("a worker that loads a workflow's code claims its queued execution", async (context) => {
    const { engine, working, startUntil, endAfter } = await serve(context, []);
    await engine.operations.load([quick]);
    const { id } = await startUntil("QUEUED", quick);
    expect(await endAfter(id, () => working.engine.operations.load([quick]))).toBe("SUCCESS");
  });
}

eitherDatabase((database) => describe("on one server", () => wakeups(database, 1)));
withPostgres((database) => describe("across two servers", () => wakeups(database, 2)));
