import { expect, onTestFinished, test } from "vitest";
import { checkWorkflows } from "../../server/engine/moves/check-workflows.js";
import { Bench } from "../nodes/support/bench.js";
import { eachDatabase } from "../support/databases.js";
import { range, recordingLogger } from "../support/engines.js";
import { Scenario } from "./support/scenario.js";

// For a longer search: `npx vitest run test/moves/random-edits --mode long`. EDITS_SEED is the first seed, and
// EDITS_COUNT the number of seeds in each batch.
const BATCHES = process.env.MODE === "long" ? Number(process.env.EDITS_BATCHES ?? 20) : 1;
const COUNT = Number(process.env.EDITS_COUNT ?? 40);
const DEPLOYS = 5;
const MOST_DAYS = 200;

/** Takes the scenarios through their deploys side by side, since they share a clock. Returns the failures. */
async function play(bench: Bench, scenarios: readonly Scenario[]): Promise<string[]> {
  const failures: string[] = [];
  const live = new Set(scenarios);
  const each = (action: (scenario: Scenario) => unknown, among: Iterable<Scenario> = live) =>
    Promise.all(
      [...among].map(async (scenario) => {
        try {
          await action(scenario);
        } catch (error) {
          const { message, actual, expected } = error as Error & { actual?: unknown; expected?: unknown };
          const values = JSON.stringify({ actual, expected });
          failures.push([`${scenario.namespace}: ${message} ${values}`, ...scenario.log].join("\n  "));
          live.delete(scenario);
        }
      }),
    );
  const workflows = () => scenarios.map(({ workflow }) => workflow);

  await each((scenario) => scenario.takeSlot());
  await bench.engine.operations.load(workflows());
  await each((scenario) => scenario.start());
  await bench.settle();
  for (const deploy of range(DEPLOYS)) {
    await each((scenario) => scenario.verify());
    await each((scenario) => scenario.edit());
    const groups = await checkWorkflows(bench.engine.operations, workflows());
    await each((scenario) => scenario.predict(groups));
    await (deploy === 2 ? bench.restart(workflows()) : bench.engine.operations.load(workflows()));
    await bench.engine.operations.countHeld();
    await bench.settle();
    await each((scenario) => scenario.verifyHold());
    await each((scenario) => scenario.intervene());
    await bench.settle();
    await each((scenario) => scenario.answer(0.5));
    await bench.advance("1h");
  }
  const unfinished = () => [...live].filter((scenario) => !scenario.isAtEnd);
  await each((scenario) => scenario.refresh());
  for (let day = 0; day < MOST_DAYS && unfinished().length > 0; day++) {
    await each((scenario) => scenario.answer(1), unfinished());
    await bench.advance("1d");
    await each((scenario) => scenario.refresh(), unfinished());
  }
  await each((scenario) => scenario.verify());
  await each((scenario) => scenario.conclude());
  return failures;
}

eachDatabase((database) => {
  const isEmbedded = database.name === "embedded";
  const firstSeed = Number(process.env.EDITS_SEED ?? (isEmbedded ? 0 : BATCHES * COUNT));

  test.each(range(BATCHES).map((batch) => firstSeed + batch * COUNT))(
    "executions follow random edits as the reference says, or are held (from seed %i)",
    async (first) => {
      const bench = new Bench();
      const logger = recordingLogger();
      await bench.open({ ...(await database.create()), logger, parkAfterMs: isEmbedded ? 1e7 : 0 });
      onTestFinished(() => bench.engine.close());
      const scenarios = range(COUNT).map((place) => new Scenario(bench, first + place));

      const failures = await play(bench, scenarios);
      const fs = await import("node:fs"); //DEBUG
      for (const f of failures) fs.writeFileSync(`/tmp/proof-out/${f.split(":")[0]}`, f); //DEBUG
      const counts: Record<string, number> = {};
      for (const s of scenarios) for (const k of s.seen) counts[k] = (counts[k] ?? 0) + 1;
      fs.appendFileSync("/tmp/proof-counts", JSON.stringify(counts) + "\n"); //DEBUG

      expect(failures.length, failures[0]).toBe(0);
      expect(logger.lines.filter(({ level }) => level === "error")).toEqual([]);
    },
    COUNT * 5000,
  );
});
