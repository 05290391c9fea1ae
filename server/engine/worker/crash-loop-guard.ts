import { setTimeout as sleep } from "node:timers/promises";
import type { ExecutionDetail } from "../../store/executions.js";
import type { NodeHead } from "../journal/head.js";
import type { Run } from "../run/run.js";
import { WAITING } from "../run/run-state.js";

/** An execution that is aborted this often in a row, with no progress, is resumed only when somebody asks. */
export const MAX_CRASHES = 5;

const SPREAD_MS = 1000;
const LONGEST_SOLO_MS = 30_000;
const RETRY_MS = 25;

/** The `crashCount` of the automatic resume of an aborted execution. */
export function crashCountAfter(origin: ExecutionDetail, heads: readonly NodeHead[]): number {
  const hasProgressed = heads.some(({ head }) => (head.attemptedAt ?? 0) > origin.forkedAtPosition);
  return hasProgressed || origin.originId === null ? 1 : origin.crashCount + 1;
}

/** Whether another crash would no longer count against it. */
function hasProgressed({ state, runners, record, journal }: Run): boolean {
  if (state === WAITING || state.leaving) return true;
  return runners.some(
    ({ head: { attemptedAt = 0 } }) =>
      attemptedAt > record.forkedAtPosition && attemptedAt <= journal.durable,
  );
}

/**
 * When one execution keeps crashing servers, all that ran beside it are aborted and resumed with it. Starting them
 * at different times, and one at a time on their last try, keeps the others from reaching `MAX_CRASHES` too.
 */
export class CrashLoopGuard {
  /** How many runs are being delayed. */
  delayed = 0;
  /** The run that is on its last try. */
  #solo: { readonly run: Run; readonly until: number } | undefined;

  /** Resolves when the run may begin, or when `isReleased` says that there is no point in delaying it. */
  async delay(run: Run, isReleased: () => boolean): Promise<void> {
    const { crashCount, status } = run.record;
    if (crashCount < 2 || status !== "QUEUED") return;
    const isLastTry = crashCount >= MAX_CRASHES - 1;
    const from = performance.now() + Math.random() * SPREAD_MS * crashCount;
    const mustWait = (): boolean => (isLastTry ? this.#hasSolo : performance.now() < from);
    this.delayed++;
    while (mustWait() && !isReleased()) await sleep(RETRY_MS);
    this.delayed--;
    if (isLastTry && !isReleased()) this.#solo = { run, until: performance.now() + LONGEST_SOLO_MS };
  }

  get #hasSolo(): boolean {
    if (this.#solo && (hasProgressed(this.#solo.run) || performance.now() > this.#solo.until))
      this.#solo = undefined;
    return this.#solo !== undefined;
  }
}
