import type { ExecutionHandle } from "millrace/server";
import { expect } from "vitest";
import { collect, range } from "../../support/engines.js";
import type { RandomGraph } from "./random-graph.js";
import type { Meaning } from "./reference.js";

const AT_ONCE = 10;

export async function forSeeds(seeds: readonly number[], compare: (seed: number) => Promise<void>) {
  const left = seeds.values();
  const work = async () => {
    for (const seed of left) await compare(seed);
  };
  await Promise.all(range(AT_ONCE).map(work));
}

/** Checks that each node has emitted what the reference says. */
export async function expectOutputs(
  run: ExecutionHandle,
  shape: RandomGraph,
  meaning: Meaning,
  where: string,
) {
  for (const [nodeId, ordered] of shape.ordered) {
    const expected =
      meaning.nodes.get(nodeId)?.output.map(({ port, message }) => `${port},${message.payload}`) ?? [];
    const actual = (await collect(run.messages(nodeId))).map(({ port, payload }) => `${port},${payload}`);
    const label = `${nodeId} in ${where}`;
    // A failure stops the execution wherever it happens to be, but nothing wrong may have gone out.
    if (ordered) expect(actual, label).toEqual(meaning.failed ? expected.slice(0, actual.length) : expected);
    else if (meaning.failed) expect(expected, label).toEqual(expect.arrayContaining(actual));
    else expect(actual.sort(), label).toEqual(expected.sort());
  }
}
