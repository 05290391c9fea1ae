import type { State, Task } from "./behaviour.js";
import type { RawMessage } from "./message.js";

/** How far a loop has come with one message. It is the state of each of the loop's suspensions. */
export type Progress = {
  /**
   * - `next`: an iteration is to begin.
   * - `paused`: the target is suspended in the middle of one.
   * - `judge`: one has ended, and whether to go on is still to be decided.
   */
  readonly phase: "next" | "paused" | "judge";
  readonly startedAt: number;
  /** The iterations that have ended, failed ones included. */
  readonly done: number;
  readonly lastFailed: boolean;
  /** How many iterations in a row have failed under `RETRY`. The next repeats their work, under their key. */
  readonly repeats?: number;
  /** The latest result, which the next iteration takes. Null until there is one. */
  readonly result: RawMessage | null;
  /** Only while `paused`. `output` is the last that the target has emitted in this iteration. */
  readonly target?: { readonly since: number; readonly state?: State; readonly output?: RawMessage };
};

export function firstProgress(startedAt: number): Progress {
  return { phase: "next", startedAt, done: 0, lastFailed: false, result: null };
}

/** The task as the loop's target sees it: each iteration is a delivery of its own. */
export function iterationTask(task: Task, { done, repeats = 0, target }: Progress): Task {
  const key = `${task.key}.${done + 1 - repeats}`;
  return {
    executionId: task.executionId,
    input: task.input,
    key,
    attempt: task.attempt,
    arrivedAt: target?.since ?? task.now(),
    retriedAt: task.retriedAt,
    state: target?.state,
    answer: target && task.answer,
    now: () => task.now(),
    abortSignal: () => task.abortSignal(),
    progress: (data, inner = key) => task.progress(data, inner),
    log: (level, message, fields) => task.log(level, message, fields),
    willRetry: (error) => task.willRetry(error),
    once: (transaction, names, work) => task.once(transaction, names, work),
    keepResult: (result) => task.keepResult(result),
    // Events count the iterations of the node itself, and not those of a loop inside it.
    endIteration: () => {},
  };
}
