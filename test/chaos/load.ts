import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExecutionHandle } from "millrace/client";
import type { Event } from "../recovery/support/repeats.js";
import { statefulResult } from "../recovery/support/stateful-workflow.js";
import { range } from "../support/engines.js";
import type { Dice } from "./dice.js";
import { type LineId, signalData, waitsOf } from "./generations.js";
import type { Stage } from "./stage.js";
import { storyLoad } from "./story-load.js";
import type { Traffic } from "./traffic-load.js";

const ACCOUNTS = ["north", "south", "east"];
const SUBSCRIBE_TO_ONE_IN = 20;
const STARTS_PER_STORY = 6;
const STARTS_PER_TRAFFIC_CALL = 8;

interface Job {
  workflowId: string;
  input: { n: number; account?: string; seconds?: number };
  signals?: { name: string; data: unknown }[];
  /** How long a signal may be put off, beside the usual. */
  lateMs?: number[];
  /** The reference result. That of a line depends on where it moved. */
  expected?: unknown;
}

const chain = (n: number): Job => ({ workflowId: "chain", input: { n }, expected: { n: (n + 1) * 6 } });

const fanOut = (n: number): Job => ({
  workflowId: "fan-out",
  input: { n },
  expected: range(12).map((offset) => ({ n: (n + offset) * 3 })),
});

const slow = (n: number, seconds: number): Job => ({
  workflowId: "slow",
  input: { n, seconds },
  expected: range(seconds).map((offset) => ({ n: n + offset + 1 })),
});

const approval = (n: number): Job => ({
  workflowId: "approval",
  input: { n },
  signals: [{ name: "go", data: n * 10 }],
  expected: { n: (n * 11 + 1) * 2 },
});

// They come in runs for one account, so that its limit is reached.
const transfer = (n: number): Job => ({
  workflowId: "transfer",
  input: { n, account: ACCOUNTS[Math.floor(n / 40) % ACCOUNTS.length] },
  expected: { n: (n + 1) * 2 },
});

// Its two signals answer one node, so a signal that was applied twice shows in the result.
function stateful(n: number): Job {
  const votes = [`aye ${n}`, `nay ${n}`];
  const signals = votes.map((data) => ({ name: "vote", data }));
  return { workflowId: "stateful", input: { n }, signals, expected: statefulResult(n, votes) };
}

// Its signals may come late, so that deploys find it at each of its waits.
const line =
  (lineId: LineId) =>
  (n: number): Job => ({
    workflowId: lineId,
    input: { n },
    signals: waitsOf(lineId).map(({ id }) => ({ name: id, data: signalData(id, n) })),
    lateMs: [5000, 20_000],
  });

const MIX: ((n: number, slowSeconds: number) => Job)[] = [
  ...[chain, chain, chain, fanOut, slow, approval, transfer, transfer, transfer, stateful],
  ...[line("order"), line("order"), line("shipment"), line("refund")],
];

export interface LoadSize {
  /** The fewest starts. */
  executions: number;
  perSecond: number;
  /** With more than the servers can answer before each gives up and retries, none would ever get an answer. */
  maxCallers: number;
  /** How long the slowest workflow runs. The longer it does, the more executions each crash aborts. */
  slowSeconds: number;
}

/** Starts, signals and subscribes at a steady rate, and remembers what it was told. */
export function startLoad(
  stage: Stage,
  traffic: Traffic,
  { perSecond, maxCallers, executions, slowSeconds }: LoadSize,
) {
  const told = {
    /** By the id that the start gave. */
    starts: new Map<string, Job>(),
    signals: 0,
    /** What subscribers saw, by execution. */
    streams: new Map<string, Event[]>(),
    reconnections: 0,
    /** The executions that were held at the end of a deploy or rollback. */
    held: new Set<string>(),
    errors: [] as unknown[],
  };
  const stories = storyLoad(stage);
  const callers = new Set<Promise<unknown>>();
  const subscribers = new Set<Promise<unknown>>();
  const ending = new AbortController();
  setMaxListeners(0, ending.signal);

  function track(among: Set<Promise<unknown>>, work: Promise<unknown>) {
    const tracked = work.catch((error) => told.errors.push(error)).finally(() => among.delete(tracked));
    among.add(tracked);
  }

  /** Hangs up every few events, beside the times that it is cut off, and goes on at whichever server answers. */
  async function subscribe(run: ExecutionHandle, dice: Dice) {
    const seen: Event[] = [];
    told.streams.set(run.id, seen);
    while (seen.at(-1)?.type !== "ExecutionEnded" && !stage.signal.aborted) {
      const enough = seen.length + dice.between(1, 25);
      if (seen.length > 0) told.reconnections++;
      for await (const event of run.events({ after: seen.at(-1)?.cursor, abortSignal: stage.signal })) {
        if (seen.push(event) >= enough) break;
      }
    }
  }

  async function start(job: Job) {
    const run = await stage.client.start(job.workflowId, job.input);
    told.starts.set(run.id, job);
    return run;
  }

  async function sendSignals(run: ExecutionHandle, { signals = [] }: Job, before?: () => Promise<unknown>) {
    for (const [index, { name, data }] of signals.entries()) {
      await before?.();
      await run.signal(name, { data, idempotencyKey: String(index) });
      told.signals++;
    }
  }

  async function call(n: number) {
    const dice = stage.dice(`job ${n}`);
    const job = dice.pick(MIX)(n, slowSeconds);
    const run = await start(job);
    if (n % SUBSCRIBE_TO_ONE_IN === 0) track(subscribers, subscribe(run, dice));
    // Before its wait, while that is in memory, or once it is parked. The end of the load cuts a pause short.
    const pauses = [0, 150, 1000, ...(job.lateMs ?? [])];
    await sendSignals(run, job, () =>
      sleep(dice.pick(pauses), null, { signal: ending.signal }).catch(() => {}),
    );
  }

  async function drive() {
    let due = Date.now();
    for (let n = 0; !ending.signal.aborted || n < executions; n++) {
      while (callers.size >= maxCallers) await Promise.race(callers);
      track(callers, call(n));
      if (n % STARTS_PER_TRAFFIC_CALL === 0) track(callers, traffic.callNext());
      // A story waits for its executions to end, which may take a resume by hand. So it is `drain` that waits for it.
      if (n % STARTS_PER_STORY === 0 && stories.told.open.size < maxCallers) void stories.playNext();
      // It makes up for a short delay, but not for the time that it held back.
      due = Math.max(due + 1000 / perSecond, Date.now() - 1000);
      await stage.pause(due - Date.now());
    }
    await Promise.all(callers);
  }

  const driving = drive().catch((error) => told.errors.push(error));
  return {
    told,
    stories: stories.told,
    /** Starts a line that gets no signal until `answer` is called. */
    async startLine(lineId: LineId) {
      const job = line(lineId)(told.starts.size);
      const run = await start(job);
      return { id: run.id, answer: () => sendSignals(run, job) };
    },
    /** Resolves once every start and signal has been acknowledged. */
    async end() {
      ending.abort();
      await driving;
    },
    subscribersAreDone: () => subscribers.size === 0,
  };
}

export type Load = ReturnType<typeof startLoad>;
export type Told = Load["told"];
