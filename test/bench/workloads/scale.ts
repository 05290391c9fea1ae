// Whether cost keeps in step with work as an execution, or the database, grows.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "millrace";
import { createEngine } from "millrace/server";
import postgres from "postgres";
import { z } from "zod";
import { addOne, type Location, type Payload, payload, STEPS } from "../contender.js";
import { heapMegabytes, medianTime, range, rate, repeat, steadyRate, timed } from "../measuring.js";
import { chain, itemsOf, waiting } from "../workflows.js";
import { checkResult } from "./compared.js";

const input = payload();
const PAGE = 1000;

const pipeline = workflow({ id: "pipeline", input: z.number() }, (start) =>
  start
    .split("pages", (items) => range(items / PAGE))
    .split("items", () => itemsOf(PAGE, input))
    .filter("most", ({ count }) => count % 10 !== 0)
    .step("step", addOne, { concurrency: 256 })
    .aggregate("batch", { size: 100 })
    .map("count", ({ items }) => items.filter(({ count }) => count % 10 !== 1).length),
);

export async function manyItems({ items, ...location }: Location & { items: number }) {
  const engine = await createEngine({ ...location, workflows: [pipeline] });
  const run = async (count: number) => {
    const results = await (await engine.start(pipeline, count)).results();
    assert.equal(
      results.reduce((sum, each) => sum + each),
      count * 0.9,
    );
  };
  for (const _ of range(3)) await run(10_000);
  const microseconds = ((await timed(() => run(items))) * 1000) / items;
  return { microseconds, residentMegabytes: process.resourceUsage().maxRSS / 1000 };
}

/** Milliseconds for each of the first and of the last tenth of these moments. */
function tenths(moments: readonly number[]) {
  const tenth = Math.floor(moments.length / 10);
  const span = (from: number) =>
    ((moments[from + tenth - 1] as number) - (moments[from] as number)) / (tenth - 1);
  return { first: span(0), last: span(moments.length - tenth) };
}

export async function longLoop(location: Location) {
  let moments: number[] = [];
  const timedStep = (value: Payload) => {
    moments.push(performance.now());
    return addOne(value);
  };
  const looping = workflow({ id: "looping", input: z.number() }, (start) =>
    start
      .map("begin", () => input)
      .loop("loop", timedStep, {
        until: ({ count }, context) => count >= context.input,
        maxIterations: 10_000,
      }),
  );
  const engine = await createEngine({ ...location, workflows: [looping] });
  for (const iterations of [2000, 10_000]) {
    moments = [];
    checkResult(await (await engine.start(looping, iterations)).result(), iterations, input);
  }
  return tenths(moments);
}

/** The execution is parked and woken for each one. */
export async function manyApprovals(location: Location) {
  const approving = workflow({ id: "approving", input: z.number(), signals: { go: null } }, (start) =>
    start
      .split("each", (items) => itemsOf(items, input))
      .waitForSignal("wait", "go")
      .step("step", addOne)
      .gather("all"),
  );
  const engine = await createEngine({ ...location, workflows: [approving], parkAfterMs: 0 });
  let moments: number[] = [];
  for (const items of [500, 1000]) {
    moments = [];
    const run = await engine.start(approving, items);
    for await (const event of run.events()) {
      if (event.type !== "WaitOpened") continue;
      moments.push(performance.now());
      await sleep(3);
      await run.signal("go", { waitId: event.waitId });
    }
    assert.equal((await run.result()).length, items);
  }
  return tenths(moments);
}

/** Copies one ended chain, with its whole journal, under ids that are older than any to come. */
export async function storeEnded({ count, databaseUrl }: { count: number; databaseUrl: string }) {
  const engine = await createEngine({ databaseUrl, workflows: [chain] });
  const { id } = await (await engine.start(chain, input)).awaitEnd();
  await engine.close();
  const sql = postgres(databaseUrl, { max: 1 });
  const copyId = sql`lpad(to_hex(n), 32, '0')::uuid`;
  for (let from = 1; from <= count; from += 50_000) {
    const numbers = sql`generate_series(${from}::int, ${Math.min(count, from + 49_999)}::int) n`;
    await sql`insert into millrace.executions
      select copy.* from ${numbers}, millrace.executions e, json_populate_record(e, json_build_object('id', ${copyId})) copy
      where e.id = ${id}`;
    await sql`insert into millrace.journal (execution_id, node, position, head, entries, shared_bytes)
      select ${copyId}, node, position, head, entries, shared_bytes from ${numbers},
        lateral (select * from millrace.journal where execution_id = ${id} and n > 0 offset 0) rows`;
  }
  await sql`vacuum analyze`;
  await sql`checkpoint`;
  return (await sql`select count(*)::int from millrace.executions`)[0]?.count;
}

export async function rateAndFirstPage(location: Location) {
  const engine = await createEngine({ ...location, workflows: [chain] });
  const run = async () => checkResult(await (await engine.start(chain, input)).result(), STEPS, input);
  await repeat(100, 10, run);
  const firstPage = async () => assert.equal((await engine.operations.executions({})).edges.length, 100);
  await repeat(300, 1, firstPage);
  return { firstPage: await medianTime(200, firstPage), steps: STEPS * (await steadyRate(64, run)) };
}

/** Counts in PostgreSQL's own log. */
export async function idleStatements({ databaseUrl, logFile }: { databaseUrl: string; logFile: string }) {
  const filling = await createEngine({ databaseUrl, workflows: [waiting] });
  await repeat(100_000, 64, () => filling.start(waiting, input));
  await sleep(3000);
  await filling.close();
  const sql = postgres(databaseUrl, { max: 1 });
  await sql.unsafe(`alter database ${new URL(databaseUrl).pathname.slice(1)} set log_statement = 'all'`);
  const engine = await createEngine({ databaseUrl, workflows: [waiting] });
  assert.equal(await engine.operations.countExecutions({ status: ["WAITING"] }), 100_000);
  await sleep(3000);
  const logged = () => readFileSync(logFile, "utf8").match(/LOG: {2}(statement|execute)/g)?.length ?? 0;
  const before = logged();
  await sleep(20_000);
  assert(logged() > before);
  return (logged() - before) / 20;
}

/** The rate and the heap in each minute of steady load. */
export async function soak({ minutes, ...location }: Location & { minutes: number }) {
  const engine = await createEngine({ ...location, workflows: [chain] });
  const run = async () => checkResult(await (await engine.start(chain, input)).result(), STEPS, input);
  const samples: { steps: number; heap: number; resident: number }[] = [];
  for (const _ of range(minutes)) {
    samples.push({
      steps: STEPS * (await rate(64, 60, run)),
      heap: heapMegabytes(),
      resident: process.memoryUsage.rss() / 1e6,
    });
  }
  return samples;
}
