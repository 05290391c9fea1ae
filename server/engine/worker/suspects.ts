import { setTimeout as sleep } from "node:timers/promises";
import { MAX_STALLS } from "../control/forks.js";
import type { Run } from "../run/run.js";
import { WAITING } from "../run/run-state.js";

const SPREAD_MS = 1000;
const LONGEST_TRIAL_MS = 30_000;
const LOOK_AGAIN_MS = 25;

/** Whether another crash would no longer count against it. */
function isCleared({ state, runners, record, journal }: Run): boolean {
  if (state === WAITING || state.leaving) return true;
  return runners.some(
    ({ head: { attemptedAt = 0 } }) =>
      attemptedAt > (record.inherited ?? 0) && attemptedAt <= journal.durable,
  );
}

/**
 * Any execution that was aborted again and again may be what kills servers, and all are resumed together. Starting
 * them apart, and at their last chance one at a time, keeps the culprit from having the others given up with it.
 */
export class Suspects {
  /** How many are being held back. */
  count = 0;
  #trial: { readonly run: Run; readonly until: number } | undefined;

  /** Resolves when the run may begin, or when there is no point in holding it back. */
  async holdBack(run: Run, isReleased: () => boolean): Promise<void> {
    const { stalls, status } = run.record;
    if (stalls < 2 || status !== "QUEUED") return;
    const isLastChance = stalls >= MAX_STALLS - 1;
    const from = performance.now() + Math.random() * SPREAD_MS * stalls;
    const mustWait = (): boolean => (isLastChance ? this.#isTrying : performance.now() < from);
    this.count++;
    while (mustWait() && !isReleased()) await sleep(LOOK_AGAIN_MS);
    this.count--;
    if (isLastChance && !isReleased()) this.#trial = { run, until: performance.now() + LONGEST_TRIAL_MS };
  }

  get #isTrying(): boolean {
    if (this.#trial && (isCleared(this.#trial.run) || performance.now() > this.#trial.until))
      this.#trial = undefined;
    return this.#trial !== undefined;
  }
}
