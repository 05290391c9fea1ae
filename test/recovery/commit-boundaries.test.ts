import fc from "fast-check";
import { paginate } from "millrace/client";
import { createEngine } from "millrace/server";
import { expect, test } from "vitest";
import { spawnCli, transpiled } from "../support/cli.js";
import { eachDatabase, scratchPath } from "../support/databases.js";
import { collect, range } from "../support/engines.js";
import type { Crash, Orders, Told } from "./support/crashing-engine.js";
import { readLedger } from "./support/ledger.js";
import { auditRepeats, chainsOf } from "./support/repeats.js";
import { CONCURRENCY, statefulResult } from "./support/stateful-workflow.js";

const STUCK_MS = 60_000;

// Each boundary costs a process, so `npm test` tries a few and `--mode long` tries them all.
const isLong = process.env.MODE === "long";
const SAMPLE = 3;
const seed = Number(process.env.CHAOS_SEED ?? 1);

function boundariesOf(writes: number): Crash[] {
  const all = range(writes).flatMap((index): Crash[] => [
    { write: index + 1, moment: "before" },
    { write: index + 1, moment: "after" },
  ]);
  // The number of writes varies a little from run to run, so the very last may never come.
  const sample = fc.subarray(all.slice(0, writes * 1.5), { minLength: SAMPLE, maxLength: SAMPLE });
  return isLong ? all : fc.sample(sample, { seed, numRuns: 1 }).flat();
}

eachDatabase((database) => {
  test("a crash just before or after a write loses nothing and repeats nothing that was recorded", {
    timeout: isLong ? 3_600_000 : 180_000,
  }, async ({ annotate }) => {
    const location = await database.create();
    const ledger = scratchPath();
    const runs = new Map<number, Told>();

    /** Gives whether the process killed itself. */
    async function live(next?: Orders["next"]) {
      const unfinished = [...runs.values()].find((told) => !told.result);
      const orders = JSON.stringify({ location, unfinished, next } satisfies Orders);
      const life = spawnCli([orders], {
        command: transpiled("test/recovery/support/crashing-engine.js"),
        env: { LEDGER: ledger },
      });
      const watchdog = setTimeout(() => life.stop(), STUCK_MS);
      const { code, stdout, stderr } = await life.exited.finally(() => clearTimeout(watchdog));
      expect(life.child.signalCode ?? code, `${orders}\n${stdout}${stderr}`).toBeOneOf(["SIGKILL", 0]);
      for (const told of stdout
        .trim()
        .split("\n")
        .map((line): Told => JSON.parse(line)))
        runs.set(told.n, told);
      return code !== 0;
    }

    await live({ n: 1 });
    const boundaries = boundariesOf(runs.get(1)?.writes ?? 0);
    let crashes = 0;
    for (const crash of boundaries) crashes += Number(await live({ n: runs.size + 1, crash }));
    await live();
    await annotate(`${crashes} crashes over ${runs.get(1)?.writes} writes`);

    expect(crashes).toBeGreaterThanOrEqual(Math.max(2, boundaries.length / 2));
    for (const { n, result } of runs.values()) expect(result).toEqual(statefulResult(n, ["early", "late"]));

    const engine = await createEngine({ ...location, worker: false });
    try {
      const executions = await collect(paginate((page) => engine.operations.executions({}, page)));
      const ends = [...chainsOf(executions).values()].map((chain) => chain.at(-1)?.status);
      // Each run is one parent and two children, however often it was started or resumed.
      expect(ends).toEqual(Array(runs.size * 3).fill("SUCCESS"));
      const evidence = {
        ledger: readLedger(ledger),
        executions,
        concurrency: CONCURRENCY,
        eventsOf: (id: string) => collect(engine.operations.events(id)),
      };
      expect((await auditRepeats(evidence)).violations).toEqual([]);

      // The audit does notice each attempt of a successor that runs them all again.
      const id = runs.get(1)?.executionId as string;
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
    } finally {
      await engine.close();
    }
  });
});
