import type { ExecutionHandle } from "millrace/client";
import type { Event } from "../recovery/support/repeats.js";
import { statefulResult } from "../recovery/support/stateful-workflow.js";
import { range } from "../support/engines.js";
import type { Dice } from "./dice.js";
import type { Stage } from "./stage.js";

const ACCOUNTS = ["north", "south", "east"];
const SUBSCRIBE_TO_ONE_IN = 20;
// Callers that wait for an answer. Beyond so many, the load holds back rather than pile up.
const MAX_CALLERS = 400;

interface Job {
  workflowId: string;
  input: object;
  signals?: { name: string; data: unknown }[];
  /** The reference result. */
  expected: unknown;
}

const chain = (n: number): Job => ({ workflowId: "chain", input: { n }, expected: { n: (n + 1) * 6 } });

const fanOut = (n: number): Job => ({
  workflowId: "fan-out",
  input: { n },
  expected: range(12).map((offset) => ({ n: (n + offset) * 3 })),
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

const MIX = [chain, chain, chain, chain, fanOut, approval, approval, transfer, transfer, stateful];

/** Starts, signals and subscribes at a steady rate, and remembers what it was told. */
export function startLoad(stage: Stage, { perSecond, atLeast }: { perSecond: number; atLeast: number }) {
  const told = {
    /** By the id that the start gave. */
    starts: new Map<string, Job>(),
    signals: 0,
    /** What subscribers saw, by execution. */
    streams: new Map<string, Event[]>(),
    reconnections: 0,
    errors: [] as unknown[],
  };
  const callers = new Set<Promise<unknown>>();
  const subscribers = new Set<Promise<unknown>>();
  let isEnding = false;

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

  async function call(n: number) {
    const dice = stage.dice(`job ${n}`);
    const job = dice.pick(MIX)(n);
    const run = await stage.client.start(job.workflowId, job.input);
    told.starts.set(run.id, job);
    if (n % SUBSCRIBE_TO_ONE_IN === 0) track(subscribers, subscribe(run, dice));
    for (const [index, { name, data }] of (job.signals ?? []).entries()) {
      // Before its wait, while that is in memory, or once it is parked.
      await stage.pause(dice.pick([0, 150, 1000]));
      await run.signal(name, { data, idempotencyKey: String(index) });
      told.signals++;
    }
  }

  async function drive() {
    let due = Date.now();
    for (let n = 0; !isEnding || n < atLeast; n++) {
      while (callers.size >= MAX_CALLERS) await Promise.race(callers);
      track(callers, call(n));
      // It makes up for a short delay, but not for the time that it held back.
      due = Math.max(due + 1000 / perSecond, Date.now() - 1000);
      await stage.pause(due - Date.now());
    }
    await Promise.all(callers);
  }

  const driving = drive().catch((error) => told.errors.push(error));
  return {
    told,
    /** Resolves once every start and signal has been acknowledged. */
    async end() {
      isEnding = true;
      await driving;
    },
    subscribersAreDone: () => subscribers.size === 0,
  };
}

export type Told = ReturnType<typeof startLoad>["told"];
