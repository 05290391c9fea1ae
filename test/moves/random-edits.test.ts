import { expect, onTestFinished, test, vi } from "vitest";
import { checkWorkflows } from "../../server/engine/moves/check-workflows.js";
import { Bench } from "../nodes/support/bench.js";
import { eitherDatabase } from "../support/databases.js";
import { range, recordingLogger } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { Scenario } from "./support/scenario.js";

// For a longer search: `npx vitest run test/moves/random-edits --mode long`. EDITS_SEED sets the first seed,
// EDITS_COUNT the number of seeds in a batch, and EDITS_BATCHES the number of batches.
const BATCHES = Number(process.env.EDITS_BATCHES ?? (IS_LONG ? 8 : 1));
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

/** The least share of the scenarios in which each of these happens. */
const COMMON = { moved: 0.4, held: 0.3, "succeeded after a move": 0.25 };
/** Each of these happens in any hundred scenarios. */
const RARE = [
  "moved twice",
  "moved before it began",
  "moved during a WAIT_FOR_SIGNAL",
  "moved during a DELAY",
  "moved during a STEP",
  "added behind",
  "removed behind",
  "released",
  "restarted after a move",
  "retried after a move",
  "upgraded",
  "upgraded from a node",
];

eitherDatabase((database) => {
  const isEmbedded = database.name === "embedded";
  const count = Number(process.env.EDITS_COUNT ?? (IS_LONG ? 150 : isEmbedded ? 20 : 40));
  const firstSeed = Number(process.env.EDITS_SEED ?? (isEmbedded ? 0 : 100_000));

  test.each(range(BATCHES).map((batch) => firstSeed + batch * count))(
    "executions follow random edits as the reference says, or are held (from seed %i)",
    async (first) => {
      // Without jitter in the pauses before retries, a seed stops its execution at the same points each time.
      const random = vi.spyOn(Math, "random").mockReturnValue(0.75);
      onTestFinished(() => random.mockRestore());
      const bench = new Bench();
      const logger = recordingLogger();
      // On the embedded database, an execution stays in memory until a deploy parks it.
      await bench.open({ ...(await database.create()), logger, parkAfterMs: isEmbedded ? 1e7 : 0 });
      onTestFinished(() => bench.engine.close());
      const scenarios = range(count).map((place) => new Scenario(bench, first + place));

      const failures = await play(bench, scenarios);

      expect(failures.length, failures[0]).toBe(0);
      expect(logger.lines.filter(({ level }) => level === "error")).toEqual([]);
      // A few seeds are run to look into a failure.
      if (count < 20) return;
      const shareOf = (kind: string) => scenarios.filter(({ seen }) => seen.has(kind)).length / count;
      for (const [kind, share] of Object.entries(COMMON))
        expect(shareOf(kind), kind).toBeGreaterThanOrEqual(share);
      if (count >= 100) expect(RARE.filter((kind) => shareOf(kind) === 0)).toEqual([]);
    },
    60_000 + count * 2000,
  );
});
