// A process that finishes what its predecessor left, runs the stateful workflow once more, and kills itself just
// before or after one of that run's writes. Serving as both survivor and victim halves the number of processes.
import { appendFileSync } from "node:fs";
import { PgPreparedQuery } from "drizzle-orm/pg-core";
import { createEngine, type EngineOptions } from "millrace/server";
import { stateful } from "./stateful-workflow.js";

export interface Crash {
  /** Counts from 1. */
  write: number;
  moment: "before" | "after";
}

/** What a caller has been told of one run. Each is printed as a line of JSON. */
export interface Told {
  n: number;
  executionId?: string;
  votes: string[];
  result?: unknown;
  writes?: number;
}

export interface Orders {
  location: Pick<EngineOptions, "databaseUrl" | "dataDir">;
  unfinished?: Told;
  next?: { n: number; crash?: Crash };
}

const { location, unfinished, next }: Orders = JSON.parse(process.argv[2] as string);

/** Every statement passes through this method of Drizzle's, on either database. */
function countWrites(crash?: Crash) {
  type Send = (text: string, ...rest: unknown[]) => Promise<unknown>;
  const statement = PgPreparedQuery.prototype as unknown as { queryWithCache: Send };
  const send = statement.queryWithCache;
  let writes = 0;
  statement.queryWithCache = async function (text, ...rest) {
    const write = /\b(insert into|update|delete from) "millrace"/.test(text) ? ++writes : 0;
    const pass = (moment: Crash["moment"]) => {
      if (crash?.write === write && crash.moment === moment) process.kill(process.pid, "SIGKILL");
    };
    pass("before");
    const answer = await send.call(this, text, ...rest);
    pass("after");
    return answer;
  };
  return () => writes;
}

const tell = (told: Told) => appendFileSync(1, `${JSON.stringify(told)}\n`);

/** Repeats only the requests that were never acknowledged, so one that was and got lost leaves the run stuck. */
async function finish(told: Told) {
  const { n } = told;
  tell(told);
  told.executionId ??= (await engine.start(stateful, { n }, { idempotencyKey: `run ${n}` })).id;
  tell(told);
  const run = engine.get(stateful, told.executionId);
  const vote = async (data: string) => {
    if (told.votes.includes(data)) return;
    await run.signal("vote", { data, idempotencyKey: data });
    told.votes.push(data);
    tell(told);
  };
  // The first is kept for a wait that has yet to open, and the second answers one that is open.
  await vote("early");
  for await (const { nodes } of run.watch({ follow: true })) {
    if (nodes.some(({ nodeId, emitted }) => nodeId === "ballot" && emitted > 0)) break;
  }
  await vote("late");
  told.result = await run.result();
  return told;
}

// Parking at once puts a parked execution, and waking it, between the other boundaries.
const engine = await createEngine({ ...location, workflows: [stateful], autoResume: true, parkAfterMs: 0 });
if (unfinished) tell(await finish(unfinished));
if (next) {
  const writes = countWrites(next.crash);
  tell({ ...(await finish({ n: next.n, votes: [] })), writes: writes() });
}
await engine.close();
