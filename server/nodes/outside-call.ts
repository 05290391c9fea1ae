import { setTimeout as sleep } from "node:timers/promises";
import { secondsToMilliseconds } from "../../sdk/format/duration.js";
import { FAILURE_PORT, SUCCESS_PORT } from "../../sdk/format/node-types/outside-world.js";
import { DEFAULT_PORT } from "../../sdk/format/plan.js";
import type { Task } from "./behaviour.js";
import { NodeError } from "./failure.js";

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
    // An aborted attempt fails, even with `failureMode` CONTINUE.
    task.abortSignal().throwIfAborted();
  }
}

export function outcomePort(routed: boolean, success: boolean): string {
  if (!routed) return DEFAULT_PORT;
  return success ? SUCCESS_PORT : FAILURE_PORT;
}

/** Returns `undefined` unless the bytes are valid text. If they were cut short, a partial last character is dropped. */
export function decodeText(
  bytes: Uint8Array,
  {
    charset = "utf-8",
    isCut = false,
    ignoreBOM = false,
  }: { charset?: string; isCut?: boolean; ignoreBOM?: boolean },
): string | undefined {
  try {
    const decoder = new TextDecoder(charset, { fatal: true, ignoreBOM });
    // Without `stream`, some releases of Node.js read windows-1252 as ISO-8859-1, which has no euro sign.
    return decoder.decode(bytes, { stream: true }) + (isCut ? "" : decoder.decode());
  } catch {
    return undefined;
  }
}

/**
 * An error that has what the other side said in place of a stack trace. That text may repeat the payload, and unlike
 * an error's message, its stack is neither logged nor shown to every caller.
 */
export function errorWithOutput(name: string, message: string, label: string, output: string): NodeError {
  if (output === "") return new NodeError(name, message);
  const error = new NodeError(name, `${message}. Its ${label} is in the error's stack`);
  error.stack = `${name}: ${message}\n${output}`;
  return error;
}
