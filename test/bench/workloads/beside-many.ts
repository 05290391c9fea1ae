// Whether one operation costs the same beside many things that it has nothing to do with. Each gives milliseconds.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "millrace";
import { createEngine } from "millrace/server";
import postgres from "postgres";
import { z } from "zod";
import { median, medianTime, range, repeat, timed } from "../measuring.js";
import { noise } from "../real-data.js";

interface Case {
  databaseUrl: string;
  count: number;
}

const CALLS = 200;

const approval = workflow(
  { id: "approval", input: z.number(), signals: { go: null }, concurrency: { limit: 1, key: (key) => key } },
  (start) => start.waitForSignal("wait", "go"),
);

async function timeOfOne(run: () => Promise<unknown>) {
  await repeat(CALLS, 1, run);
  return medianTime(CALLS, run);
}

export async function openWaits({ count, databaseUrl }: Case) {
  const waiting = workflow({ id: "waiting", signals: { go: null } }, (start) =>
    start
      .split("each", () => range(count).map(() => noise(200)))
      .waitForSignal("wait", "go", { concurrency: count }),
  );
  const engine = await createEngine({ databaseUrl, workflows: [waiting], parkAfterMs: 20 });
  const sql = postgres(databaseUrl, { max: 1 });
  const run = await engine.start(waiting);
  const events = run.events();
  const next = async (type: string) => {
    for (
      let event = await events.next();
      event.value?.type !== type || event.value.nodeId !== "wait";
      event = await events.next()
    )
      assert(!event.done);
  };
  for (const _ of range(count)) await next("WaitOpened");
  const times: number[] = [];
  for (const answer of range(30)) {
    while ((await sql`select from millrace.executions where owner is not null`).length > 0) await sleep(10);
    const answered = () =>
      run.signal("go", { idempotencyKey: String(answer) }).then(() => next("MessageEmitted"));
    times.push(await timed(answered));
  }
  return median(times);
}

export async function busyKeys({ count, databaseUrl }: Case) {
  const limited = workflow({ id: "limited", concurrency: { limit: 100 } }, (start) =>
    start.step("one", () => 1),
  );
  const engine = await createEngine({ databaseUrl, workflows: [approval, limited] });
  await engine.operations.setLimits({ queueCapacity: 2 * count });
  await repeat(2 * count, 1000, (index) => engine.start(approval, index % count));
  await sleep(3000);
  return timeOfOne(async () => assert.equal(await (await engine.start(limited)).result(), 1));
}

export async function manyWorkflows({ count, databaseUrl }: Case) {
  const definitionOf = (id: string, revision = 1) =>
    workflow({ id, revision }, (start) => start.sleep("nap", "1s")).definition;
  const { operations } = await createEngine({ databaseUrl });
  await repeat(count, 1, (index) => operations.deploy(definitionOf(`other-${index}`)));
  let revision = 0;
  return timeOfOne(() => operations.deploy(definitionOf("changing", ++revision)));
}

export async function subscribers({ count, databaseUrl }: Case) {
  const quick = workflow({ id: "quick" }, (start) => start.step("one", () => 1));
  const engine = await createEngine({ databaseUrl, workflows: [approval, quick] });
  const { operations } = engine;
  const follow = async (feed: AsyncIterable<unknown>) => {
    for await (const _ of feed);
  };
  await repeat(100, 10, (key) => engine.start(approval, key));
  for (const _ of range(count)) {
    void follow(operations.watchApprovals({}));
    void follow(operations.watchExecutions({ workflowId: "approval" }));
  }
  await sleep(3000);
  // The pause lets the feeds catch up, so that each start wakes them.
  const times: number[] = [];
  for (const _ of range(40)) {
    times.push(await timed(async () => (await engine.start(quick)).result()));
    await sleep(130);
  }
  return median(times);
}
