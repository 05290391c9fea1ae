// The workloads that Millrace and its peer both run.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type Contender,
  type ContenderName,
  holdChains,
  type Location,
  openContender,
  type Payload,
  payload,
  STEPS,
  type Started,
} from "../contender.js";
import { withGrowth } from "../database-size.js";
import { heapMegabytes, medianTime, range, repeat, steadyRate, timed } from "../measuring.js";
import { order, TURNS, totalOf } from "../real-data.js";

interface Side extends Location {
  contender: ContenderName;
}

const input = payload();

export function checkResult(result: Payload, count: number, given = input) {
  assert.equal(result.count, count);
  assert.equal(result.padding, given.padding);
}

async function chainRunner({ contender, ...location }: Side) {
  const side = await openContender(contender, location);
  return async () => checkResult(await (await side.startChain(input)).result(), STEPS);
}

export async function chainRate({ inFlight, ...side }: Side & { inFlight: number }) {
  return STEPS * (await steadyRate(inFlight, await chainRunner(side)));
}

const anOrder = order();

/** Each runs one execution, checks it, and gives its number of steps. */
const EXECUTIONS = {
  async chain(side: Contender) {
    checkResult(await (await side.startChain(input)).result(), STEPS);
    return STEPS;
  },
  async order(side: Contender) {
    const checked = await side.checkOrder(anOrder);
    assert.deepEqual(
      [checked.lines.length, checked.check10],
      [80, { passed: true, total: totalOf(anOrder) }],
    );
    return STEPS;
  },
  async transcript(side: Contender) {
    assert.equal((await side.talk()).length, TURNS);
    return TURNS;
  },
  async children(side: Contender) {
    checkResult(await side.runParent(input), 6);
    return 6;
  },
};

export type Workload = keyof typeof EXECUTIONS;

/** Steps a second, and the kilobytes that each execution stores. */
export async function rateAndSize(
  given: Side & { databaseUrl: string; workload: Workload; inFlight: number },
) {
  const { contender, databaseUrl, workload, inFlight } = given;
  const side = await openContender(contender, { databaseUrl });
  let [executions, steps] = [0, 0];
  const run = async () => {
    steps = await EXECUTIONS[workload](side);
    executions++;
  };
  const { result, bytes } = await withGrowth(databaseUrl, () => steadyRate(inFlight, run));
  return { rate: result * steps, kilobytes: bytes / executions / 1000 };
}

export async function chainLatency(side: Side) {
  const run = await chainRunner(side);
  await repeat(1000, 8, run);
  await repeat(100, 1, run);
  return medianTime(200, run);
}

export async function fanOutRate({ contender, isFirst, ...location }: Side & { isFirst: boolean }) {
  const side = await openContender(contender, location);
  const run = async (items: number) => {
    const results = await side.fanOut(items, input);
    assert.equal(results.length, items);
    for (const [index, result] of results.entries()) checkResult(result, index + 1);
  };
  if (!isFirst) await run(10_000);
  return 10_000 / ((await timed(() => run(10_000))) / 1000);
}

/** Executions are signalled one at a time, after `waitedMs`. Millrace parks one that has waited for a second. */
export async function signalLatency({ contender, waitedMs, ...location }: Side & { waitedMs: number }) {
  const side = await openContender(contender, location);
  const medianOf = async (count: number) => {
    const waiting: Started<Payload>[] = [];
    await repeat(count, 8, async () => waiting.push(await side.startWaiting(input)));
    await sleep(waitedMs);
    return medianTime(count, async (index) => {
      const run = waiting[index] as Started<Payload>;
      await side.signal(run.id);
      checkResult(await run.result(), 1);
    });
  };
  await medianOf(1000);
  for (const _ of range(3)) await medianOf(200);
  return medianOf(200);
}

export async function waitingHeap({ contender, count, ...location }: Side & { count: number }) {
  const side = await openContender(contender, location);
  const before = heapMegabytes();
  let last: Started<Payload> | undefined;
  await repeat(count, 64, async () => {
    last = await side.startWaiting(input);
  });
  await sleep(5000);
  const grown = heapMegabytes() - before;
  assert(last);
  await side.signal(last.id);
  checkResult(await last.result(), 1);
  return grown;
}

/** Gives the ids once every chain is in the middle of its sixth step. */
export async function stuckChains({ contender, count, ...location }: Side & { count: number }) {
  let held = 0;
  holdChains(() => held++);
  const side = await openContender(contender, location);
  const ids: string[] = [];
  await repeat(count, 64, async () => ids.push((await side.startChain(input)).id));
  while (held < count) await sleep(20);
  return ids;
}

/** Seconds from the start of this process. */
export async function recoverChains({ contender, ids, ...location }: Side & { ids: string[] }) {
  const side = await openContender(contender, location);
  const results = await Promise.all(ids.map((id) => side.chainResult(id)));
  for (const result of results) assert.equal(result.count, STEPS);
  return performance.now() / 1000;
}
