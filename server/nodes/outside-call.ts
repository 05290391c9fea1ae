import { setTimeout as sleep } from "node:timers/promises";
import { secondsToMilliseconds } from "../../sdk/format/duration.js";
import { FAILURE_PORT, SUCCESS_PORT } from "../../sdk/format/node-types/outside-world.js";
import { DEFAULT_PORT } from "../../sdk/format/plan.js";
import type { Task } from "./behaviour.js";

// A timer fires at once when asked for more than this.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Runs `work` with a signal that fires when the attempt is aborted or `seconds` have passed. They are real
 * seconds and not the engine's, since the other side keeps real time.
 */
export async function withTimeLimit<Result>(
  seconds: number,
  task: Task,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const limit = new AbortController();
  const stop = (): void => limit.abort();
  const expire = async (): Promise<void> => {
    for (let left = secondsToMilliseconds(seconds); left > 0; left -= LONGEST_TIMER_MS) {
      await sleep(Math.min(left, LONGEST_TIMER_MS), undefined, { signal: limit.signal });
    }
  };
  expire().then(stop, stop);
  try {
    return await work(AbortSignal.any([limit.signal, task.abortSignal()]));
  } finally {
    stop();
    // What an aborted attempt gave is not an outcome, even where failures are emitted.
    task.abortSignal().throwIfAborted();
  }
}

export function outcomePort(routed: boolean, success: boolean): string {
  if (!routed) return DEFAULT_PORT;
  return success ? SUCCESS_PORT : FAILURE_PORT;
}
