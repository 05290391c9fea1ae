import fc from "fast-check";
import { paginate } from "millrace/client";
import { createEngine } from "millrace/server";
import { expect, onTestFinished, type TestContext, test } from "vitest";
import { spawnCli, transpiled } from "../support/cli.js";
import { eitherDatabase, scratchPath, type TestDatabase } from "../support/databases.js";
import { collect, range } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { BUSINESS_CONCURRENCY } from "./support/business-workflows.js";
import type { Crash, Orders, Told } from "./support/crashing-engine.js";
import { readEffects } from "./support/effects.js";
import { auditEffects, NO_VIOLATIONS } from "./support/effects-audit.js";
import { readLedger } from "./support/ledger.js";
import { auditRepeats, chainsOf } from "./support/repeats.js";
import { CONCURRENCY, statefulResult } from "./support/stateful-workflow.js";
import { STORY_NAMES } from "./support/stories.js";

const STUCK_MS = 60_000;

// Each boundary costs a process, so `npm test` tries a few and `--mode long` tries them all.
const SAMPLE = 3;
const seed = Number(process.env.CHAOS_SEED ?? 1);

function boundariesOf(writes: number): Crash[] {
  const all = range(writes).flatMap((index): Crash[] => [
    { write: index + 1, moment: "before" },
    { write: index + 1, moment: "after" },
  ]);
  // The number of writes varies a little from run to run, so the very last may never come.
  const sample = fc.subarray(all.slice(0, writes * 1.5), { minLength: SAMPLE, maxLength: SAMPLE });
  return IS_LONG ? all : fc.sample(sample, { seed, numRuns: 1 }).flat();
}

/** Plays the stories side by side, once without a crash and then once for each boundary. */
async function crashAtBoundaries(
  database: TestDatabase,
  stories: Told["story"][],
  { annotate }: TestContext,
) {
  const location = await database.create();
  const ledger = scratchPath();
  const runs = new Map<number, Told>();
  const newRuns = () => stories.map((story, index) => ({ story, n: runs.size + index + 1, answers: {} }));

  /** Returns whether the process killed itself. */
  async function live(next?: Orders["next"]) {
    const unfinished = [...runs.values()].filter((told) => !told.result);
    const orders = JSON.stringify({ location, unfinished, next } satisfies Orders);
    const life = spawnCli([orders], {
      command: transpiled("test/recovery/support/crashing-engine.js"),
      env: { LEDGER: ledger },
    });
    const watchdog = setTimeout(() => life.stop(), STUCK_MS);
    const { code, stdout, stderr } = await life.exited.finally(() => clearTimeout(watchdog));
    expect(life.child.signalCode ?? code, `${orders}\n${stdout}${stderr}`).toBeOneOf(["SIGKILL", 0]);
    for (const told of stdout
      .split("\n")
      .slice(0, -1)
      .map((line): Told => JSON.parse(line)))
      runs.set(told.n, told);
    return code !== 0;
  }

  await live({ runs: newRuns() });
  const boundaries = boundariesOf(runs.get(1)?.writes ?? 0);
  let crashes = 0;
  for (const crash of boundaries) crashes += Number(await live({ runs: newRuns(), crash }));
  await live();
  await annotate(`${crashes} crashes over ${runs.get(1)?.writes} writes`);
  expect(crashes).toBeGreaterThanOrEqual(Math.max(2, boundaries.length / 2));

  const engine = await createEngine({ ...location, worker: false });
  onTestFinished(() => engine.close());
  const executions = await collect(paginate((page) => engine.operations.executions({}, page)));
  const evidence = {
    ledger: readLedger(ledger),
    executions,
    concurrency: { ...CONCURRENCY, ...BUSINESS_CONCURRENCY },
    eventsOf: (id: string) => collect(engine.operations.events(id)),
  };
  expect((await auditRepeats(evidence)).violations).toEqual([]);
  return { runs: [...runs.values()], evidence, executions, effects: readEffects(ledger) };
}

const timeout = IS_LONG ? 3_600_000 : 180_000;

// Side by side, one crash hits every story. Alone, a story has the same writes in each run, and none is left out.
const STORY_GROUPS = IS_LONG
  ? STORY_NAMES.map((name) => ({ title: name, stories: [name] }))
  : [{ title: "keys, times, races and undo", stories: STORY_NAMES }];

eitherDatabase((database) => {
  test("a crash just before or after a write loses nothing and repeats nothing that was recorded", {
    timeout,
  }, async (context) => {
    const { runs, evidence, executions } = await crashAtBoundaries(database, ["stateful"], context);
    for (const { n, result } of runs) expect(result).toEqual(statefulResult(n, ["early", "late"]));
    const ends = [...chainsOf(executions).values()].map((chain) => chain.at(-1)?.status);
    // Each run is one parent and two children, however often it was started or resumed.
    expect(ends).toEqual(Array(runs.length * 3).fill("SUCCESS"));

    // The audit does notice each attempt of a successor that runs them all again.
    const id = runs[0]?.answers.start as string;
    const calls = evidence.ledger.filter(({ executionId }) => executionId === id);
    const forged = await auditRepeats({
      ...evidence,
      ledger: [...calls, ...calls.map((call) => ({ ...call, executionId: "forged" }))],
      executions: [
        { id, status: "ABORTED", continuedAsId: "forged" },
        { id: "forged", status: "SUCCESS", continuedAsId: null },
      ],
    });
    expect(forged.violations.filter((text) => text.endsWith("ran again"))).toHaveLength(10);
  });

  for (const { title, stories } of STORY_GROUPS) {
    test(`a crash just before or after a write breaks no guarantee of ${title}`, {
      timeout,
    }, async (context) => {
      const { runs, executions, effects } = await crashAtBoundaries(database, stories, context);
      const started = runs.flatMap(({ result }) => result as string[]);
      expect(auditEffects({ effects, executions, started })).toEqual(NO_VIOLATIONS);
    });
  }
});
