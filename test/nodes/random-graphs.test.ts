import { createEngine, type Engine } from "millrace/server";
import { expect, onTestFinished, test } from "vitest";
import { eitherDatabase } from "../support/databases.js";
import { startGraph } from "./support/bench.js";
import { expectOutputs, forSeeds } from "./support/comparison.js";
import { randomGraph } from "./support/random-graph.js";
import { interpret } from "./support/reference.js";

/** For a longer search: `RANDOM_GRAPHS=2000 npx vitest run test/nodes/random-graphs`. */
const COUNT = Number(process.env.RANDOM_GRAPHS ?? 25);

async function compare(engine: Engine, seed: number) {
  const shape = randomGraph(seed);
  const input = 4 * seed + 2;
  const meaning = interpret(shape, input);
  const run = await startGraph(engine, shape, input);
  const { status, error } = await run.awaitEnd();
  const where = `seed ${seed}: ${shape.paths.join(", ")}`;
  expect(status, `${where}: ${error?.message}`).toBe(meaning.failed ? "FAILURE" : "SUCCESS");

  await expectOutputs(run, shape, meaning, where);
  const statuses = Object.fromEntries(Array.from(meaning.nodes, ([nodeId, node]) => [nodeId, node.status]));
  if (meaning.failed) expect(statuses[`${error?.nodeId}`], where).toBe("FAILURE");
  else expect(await run.statuses(), where).toEqual(statuses);
}

test("the graphs hold every kind of node and outcome that the comparison is meant for", () => {
  const seen = new Set<string>();
  for (let seed = 0; seed < 50; seed++) {
    const shape = randomGraph(seed);
    const { failed, nodes } = interpret(shape, 4 * seed + 2);
    for (const [nodeId, { status, output }] of failed ? [] : nodes) {
      seen.add(status);
      if (output.length > 0) seen.add(`${shape.nodes[nodeId]?.[0]}`);
    }
    if (failed) seen.add("a failed execution");
  }
  const types =
    "SPLITTER GATHER JOIN AGGREGATE BRANCH FILTER RECIPIENT_LIST STEP LOOP_STREAM LOOP_PREDICATE SUB_WORKFLOW";
  const outcomes = ["SKIPPED", "FAILURE", "UPSTREAM_FAILED", "a failed execution"];
  expect([...seen]).toEqual(expect.arrayContaining([...types.split(" "), ...outcomes]));
});

eitherDatabase((database) => {
  test.each([
    ["kept in memory", undefined, 0],
    ["parked at every pause", 0, COUNT],
  ])(
    "random graphs that are %s do what the reference says",
    async (_, parkAfterMs, firstSeed) => {
      const engine = await createEngine({ ...(await database.create()), parkAfterMs });
      onTestFinished(() => engine.close());
      const seeds = Array.from({ length: COUNT }, (_, place) => firstSeed + place);
      await forSeeds(seeds, (seed) => compare(engine, seed));
    },
    COUNT * 4000,
  );
});
