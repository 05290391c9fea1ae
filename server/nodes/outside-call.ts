import { setTimeout as sleep } from "node:timers/promises";
import { secondsToMilliseconds } from "../../sdk/format/duration.js";
import { FAILURE_PORT, SUCCESS_PORT } from "../../sdk/format/node-types/outside-world.js";
import { DEFAULT_PORT } from "../../sdk/format/plan.js";
import type { Setting, Task } from "./behaviour.js";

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
 * Logs what the other side said of a failure, and returns the end of an error message that says where to find it.
 * It may repeat the payload, and error messages are shown to callers who may not see payloads.
 */
export function withheld(
  name: string,
  text: string,
  { executionId }: Task,
  { logger, node }: Setting,
): string {
  if (text === "") return "";
  logger.debug({ executionId, nodeId: node.id, [name]: text }, "Output of a failed call");
  return `. To see its ${name}, set the log level to debug or failureMode to CONTINUE`;
}
