import { createEngine, type Engine } from "millrace/server";
import { expect, onTestFinished, test } from "vitest";
import { eachDatabase } from "../support/databases.js";
import { startGraph } from "./support/bench.js";
import { randomGraph } from "./support/random-graph.js";
import { interpret } from "./support/reference.js";

/** For a longer search: `RANDOM_GRAPHS=2000 npx vitest run test/nodes/random-graphs`. */
const COUNT = Number(process.env.RANDOM_GRAPHS ?? 25);
const AT_ONCE = 10;

async function compare(engine: Engine, seed: number) {
  const shape = randomGraph(seed);
  const input = 4 * seed + 2;
  const meaning = interpret(shape, input);
  const run = await startGraph(engine, shape, input);
  const { status, error } = await run.awaitEnd();
  const where = `seed ${seed}: ${shape.paths.join(", ")}`;
  expect(status, `${where}: ${error?.message}`).toBe(meaning.failed ? "FAILURE" : "SUCCESS");

  for (const [nodeId, ordered] of shape.ordered) {
    const expected =
      meaning.nodes.get(nodeId)?.output.map(({ port, message }) => `${port},${message.payload}`) ?? [];
    const actual = (await run.routes(nodeId)).map(String);
    const label = `${nodeId} in ${where}`;
    // A failure stops the execution wherever it happens to be, but nothing wrong may have gone out.
    if (ordered) expect(actual, label).toEqual(meaning.failed ? expected.slice(0, actual.length) : expected);
    else if (meaning.failed) expect(expected, label).toEqual(expect.arrayContaining(actual));
    else expect(actual.sort(), label).toEqual(expected.sort());
  }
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

eachDatabase((database) => {
  test.each([
    ["kept in memory", undefined, 0],
    ["parked at every pause", 0, COUNT],
  ])(
    "random graphs that are %s do what the reference says",
    async (_, parkAfterMs, firstSeed) => {
      const engine = await createEngine({ ...(await database.create()), parkAfterMs });
      onTestFinished(() => engine.close());
      const seeds = Array.from({ length: COUNT }, (_, place) => firstSeed + place).values();
      const work = async () => {
        for (const seed of seeds) await compare(engine, seed);
      };
      await Promise.all(Array.from({ length: AT_ONCE }, work));
    },
    COUNT * 4000,
  );
});
