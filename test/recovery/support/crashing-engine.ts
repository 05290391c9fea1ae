// A process that finishes what its predecessor left, plays some stories once more, and kills itself just before or
// after one of their writes. Serving as both survivor and victim halves the number of processes.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { PgPreparedQuery } from "drizzle-orm/pg-core";
import { createEngine, type EngineOptions } from "millrace/server";
import { BUSINESS_WORKFLOWS } from "./business-workflows.js";
import { readEffects } from "./effects.js";
import { ledgerPath } from "./ledger.js";
import { stateful } from "./stateful-workflow.js";
import { type Caller, STORIES, type StoryName, until } from "./stories.js";

export interface Crash {
  /** Counts from 1. */
  write: number;
  moment: "before" | "after";
}

/** What a caller has been told of one run of a story. Each change is printed as a line of JSON. */
export interface Told {
  story: StoryName | "stateful";
  n: number;
  /** By the name of the request. */
  answers: Record<string, unknown>;
  result?: unknown;
  writes?: number;
}

export interface Orders {
  location: Pick<EngineOptions, "databaseUrl" | "dataDir">;
  unfinished: Told[];
  /** These stories run side by side. */
  next?: { runs: Told[]; crash?: Crash };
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
function callerOf(told: Told): Caller {
  return {
    ...engine,
    orderNo: `order ${told.n}`,
    ledger: ledgerPath(),
    async once(name, request) {
      if (!(name in told.answers)) {
        told.answers[name] = (await request()) ?? null;
        tell(told);
      }
      return told.answers[name] as never;
    },
    pause: () => sleep(10),
  };
}

async function playStateful({ once }: Caller, n: number) {
  const start = () => engine.start(stateful, { n }, { idempotencyKey: `run ${n}` });
  const run = engine.get(stateful, await once("start", async () => (await start()).id));
  const vote = (data: string) => once(data, () => run.signal("vote", { data, idempotencyKey: data }));
  // The first is kept for a wait that has yet to open, and the second answers one that is open.
  await vote("early");
  for await (const { nodes } of run.watch({ follow: true })) {
    if (nodes.some(({ nodeId, emitted }) => nodeId === "ballot" && emitted > 0)) break;
  }
  await vote("late");
  return run.result();
}

/** No request waits for an `onEnd`, and its writes are to be among the boundaries. */
async function playWithOnEnd(caller: Caller, story: StoryName) {
  const ids = await STORIES[story](caller);
  await until(caller, async () => {
    const called = readEffects(caller.ledger).filter(({ kind }) => kind === "onEnd");
    const { edges } = await engine.operations.executions({ key: caller.orderNo });
    return edges.every(
      ({ node }) => node.continuedAsId || called.some((call) => call.executionId === node.id),
    );
  });
  return ids;
}

async function finish(told: Told) {
  const { story, n } = told;
  const caller = callerOf(told);
  told.result = await (story === "stateful" ? playStateful(caller, n) : playWithOnEnd(caller, story));
  tell(told);
}

// Parking at once puts a parked execution, and waking it, between the other boundaries.
const workflows = [stateful, ...BUSINESS_WORKFLOWS];
const engine = await createEngine({ ...location, workflows, autoResume: true, parkAfterMs: 0 });
await Promise.all(unfinished.map(finish));
if (next) {
  const writes = countWrites(next.crash);
  next.runs.forEach(tell);
  await Promise.all(next.runs.map(finish));
  for (const told of next.runs) tell({ ...told, writes: writes() });
}
await engine.close();
