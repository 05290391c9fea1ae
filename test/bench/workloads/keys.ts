// What keys, tags and shared limits cost, and how fast executions are found.
import assert from "node:assert/strict";
import { createEngine } from "millrace/server";
import { type Location, payload, STEPS } from "../contender.js";
import { medianTime, repeat, steadyRate } from "../measuring.js";
import { createdAt } from "../store-keyed.js";
import { chain, keyedChain, limitedChain } from "../workflows.js";
import { checkResult } from "./compared.js";

const CHAINS = { plain: chain, keyed: keyedChain, limited: limitedChain };

export async function chainRate({ kind, ...location }: Location & { kind: keyof typeof CHAINS }) {
  const built = CHAINS[kind];
  const engine = await createEngine({ ...location, workflows: [built] });
  const input = payload();
  let next = 0;
  const run = async () => {
    const count = next++;
    checkResult(await (await engine.start(built, { ...input, count })).result(), count + STEPS, input);
  };
  return STEPS * (await steadyRate(64, run));
}

/** Milliseconds for each kind of search, for values spread over all that are stored. */
export async function searches({ count, ...location }: Location & { count: number }) {
  const engine = await createEngine({ ...location, workflows: [keyedChain] });
  const timeOf = async (filterOf: (n: number) => object, found: number) => {
    const search = async (index: number) => {
      const { edges } = await engine.operations.executions(filterOf((index * 7919) % count));
      assert.equal(edges.length, found);
    };
    await repeat(300, 1, search);
    return medianTime(300, (index) => search(300 + index));
  };
  return {
    key: await timeOf((n) => ({ key: `${n}` }), 1),
    tags: await timeOf((n) => ({ tags: { channel: "web", customer: `${Math.floor(n / 5)}` } }), 5),
    common: await timeOf(() => ({ tags: { channel: "web" } }), 100),
    time: await timeOf(
      (n) => ({ createdAfter: createdAt(n - (n % 20)), createdBefore: createdAt(n - (n % 20) + 20) }),
      20,
    ),
  };
}
