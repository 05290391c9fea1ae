// How long a small execution takes while the server is busy with something large.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "millrace";
import { createEngine, type Engine } from "millrace/server";
import postgres from "postgres";
import { z } from "zod";
import { range, repeat, timed } from "../measuring.js";

interface Location {
  databaseUrl: string;
}

const next = (n: unknown) => Number(n) + 1;
const threeSteps = (id: string, options = {}) =>
  workflow({ id, ...options }, (start) => start.step("one", next).step("two", next).step("three", next));
const direct = threeSteps("direct");
// A limit makes it go through the queue, as a child or a start through another server does.
const queued = threeSteps("queued", { concurrency: { limit: 10 } });

/** The longest that a small execution of either kind takes, one after another, until `isOver`. */
async function longestSmall(engine: Engine, isOver: () => boolean) {
  let longest = 0;
  for (let round = 0; !isOver(); round++) {
    const run = async () =>
      assert.equal(await (await engine.start(round % 2 ? queued : direct, 0)).result(), 3);
    longest = Math.max(longest, await timed(run));
  }
  return longest;
}

export async function besideSplit(location: Location) {
  const items = range(1_000_000);
  let isOver = false;
  const large = workflow({ id: "split" }, (start) =>
    start
      .split("each", () => items)
      .step("next", next, { concurrency: 256 })
      .gather("all")
      .map("count", (all) => all.length),
  );
  const engine = await createEngine({ ...location, workflows: [direct, queued, large] });
  const result = (await engine.start(large)).result().finally(() => {
    isOver = true;
  });
  const longest = await longestSmall(engine, () => isOver);
  assert.equal(await result, items.length);
  return longest;
}

export async function besideTimers(location: Location) {
  const count = 100_000;
  let fired = 0;
  const large = workflow({ id: "nap", input: z.number() }, (start) =>
    start.sleep("nap", "1h").step("count", () => ++fired),
  );
  // All the timers come due at once, on an engine that has been running for a few seconds.
  let aheadMs = 0;
  const now = () => Date.now() + aheadMs;
  const at = (time: number, onDue: () => void) => {
    const timer = setInterval(() => {
      if (now() < time) return;
      clearInterval(timer);
      onDue();
    }, 20);
    return () => clearInterval(timer);
  };
  const first = await createEngine({ ...location, workflows: [large], parkAfterMs: 0 });
  await repeat(count, 256, (n) => first.start(large, n));
  const sql = postgres(location.databaseUrl, { max: 1 });
  while ((await sql`select from millrace.executions where owner is not null limit 1`).length > 0)
    await sleep(100);
  await Promise.all([first.close(), sql.end()]);
  const engine = await createEngine({ ...location, workflows: [direct, queued, large], clock: { now, at } });
  const warmUntil = performance.now() + 3000;
  await longestSmall(engine, () => performance.now() > warmUntil);
  aheadMs = 2 * 3_600_000;
  return longestSmall(engine, () => fired === count);
}
