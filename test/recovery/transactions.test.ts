import { existsSync, writeFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { paginate } from "millrace/client";
import { createEngine } from "millrace/server";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { diceOf } from "../chaos/dice.js";
import { type CliProcess, spawnCli, transpiled } from "../support/cli.js";
import { query, scratchPath, withPostgres } from "../support/databases.js";
import { collect, range } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { DRIVERS } from "../support/transactions.js";
import { KILL_POINTS, type Plan } from "./support/ordering-plan.js";
import { chainsOf } from "./support/repeats.js";

const TRANSACTIONS = IS_LONG ? 1000 : 300;
const KILLS = KILL_POINTS.length * (IS_LONG ? 3 : 1);
const PROCESSES = 2;
const PROGRAM = "ordering-process.js";
const seed = process.env.CHAOS_SEED ?? "1";

function planFor(databaseUrl: string): Plan {
  const dice = diceOf(seed);
  return {
    databaseUrl,
    orders: range(TRANSACTIONS).map(() => ({
      by: dice.pick(["nothing", "nothing", "key", "idempotency key"] as const),
      driver: dice.pick(DRIVERS),
      commits: dice.pick([true, true, false]),
    })),
    kills: range(KILLS).map((index) => ({
      point: KILL_POINTS[index % KILL_POINTS.length] as Plan["kills"][number]["point"],
      from: (dice.between(index + 0.5, index + 1) / KILLS) * TRANSACTIONS * 0.8,
    })),
  };
}

/** Keeps processes running on the plan. One that is killed is replaced. */
function startProcesses(planPath: string) {
  buildSync({
    entryPoints: [fileURLToPath(new URL("support/ordering-process.ts", import.meta.url))],
    outfile: path.join(inject("transpiledSource"), PROGRAM),
    bundle: true,
    packages: "external",
    format: "esm",
    platform: "node",
  });
  const running: CliProcess[] = [];
  let isStopped = false;
  async function keepRunning(place: number) {
    while (!isStopped) {
      const started = spawnCli([planPath], { command: transpiled(PROGRAM) });
      running[place] = started;
      const { code, stderr } = await started.exited;
      if (code !== null) throw new Error(`A process exited with ${code}: ${stderr}`);
    }
  }
  onTestFinished(async () => {
    isStopped = true;
    await Promise.all(running.map((each) => each.stop("SIGKILL")));
  });
  return {
    failure: Promise.all(range(PROCESSES).map(keepRunning)),
    haveTakenAll: () => running.every(({ output }) => output.stdout.includes("No orders are left.")),
  };
}

withPostgres((database) => {
  test(`${TRANSACTIONS} transactions under kill -9 give one execution and one credit for each committed row, with seed ${seed}`, async () => {
    const { databaseUrl } = await database.create();
    await query(
      databaseUrl,
      "create table orders (n integer); create table credits (n integer); create sequence numbers minvalue 0",
    );
    const observer = await createEngine({ databaseUrl, worker: false });
    onTestFinished(() => observer.close());
    const { operations } = observer;
    const [plan, planPath] = [planFor(databaseUrl), scratchPath()];
    writeFileSync(planPath, JSON.stringify(plan));
    const processes = startProcesses(planPath);

    async function chainsAtEnd() {
      expect(processes.haveTakenAll()).toBe(true);
      expect(await operations.countExecutions({ status: ["QUEUED", "RUNNING", "WAITING"] })).toBe(0);
      const chains = [...chainsOf(await collect(paginate((page) => operations.executions({}, page))))];
      const unfinished = chains.filter(([, chain]) => chain.at(-1)?.status !== "SUCCESS");
      // One that kills happened to hit 5 times running is left to an operator.
      for (const [, chain] of unfinished) {
        const last = chain.at(-1);
        if (chain.length >= 5 && last?.status === "ABORTED")
          await observer.get(undefined as never, last.id).resume();
      }
      expect(unfinished).toEqual([]);
      return new Map(chains);
    }
    const ended = vi.waitFor(chainsAtEnd, { timeout: 120_000, interval: 200 });
    await Promise.race([ended, processes.failure]);
    const chains = await ended;

    const numbersIn = async (table: string) =>
      (await query(databaseUrl, `select n from ${table} order by n`)).map(({ n }) => n as number);
    const committed = await numbersIn("orders");
    const inputs = await Promise.all(
      [...chains.keys()].map((id) => observer.get(undefined as never, id).input()),
    );
    expect((inputs as number[]).sort((a, b) => a - b)).toEqual(committed);
    expect(await numbersIn("credits")).toEqual(committed);

    const meant = plan.orders.filter(({ commits }) => commits).length;
    const resumed = [...chains.values()].filter(({ length }) => length > 1).length;
    if (IS_LONG) process.stdout.write(`${JSON.stringify({ meant, committed: committed.length, resumed })}\n`);
    expect(committed.filter((n) => !plan.orders[n]?.commits)).toEqual([]);
    expect(committed.length).toBeGreaterThan(meant / 2);
    expect(committed.length).toBeLessThan(meant);
    expect(plan.kills.filter((_, index) => !existsSync(`${planPath}.${index}`))).toEqual([]);
    expect(resumed).toBeGreaterThan(0);
  }, 150_000);
});
