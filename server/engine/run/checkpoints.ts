import type { Writes } from "../../store/commit.js";
import type { JournalRow } from "../../store/journal.js";
import type { NodeRunner } from "./node-runner.js";
import type { Run } from "./run.js";
import { RUNNING, type RunState } from "./run-state.js";

/** All that a run has produced since its last commit. */
export interface Checkpoint {
  readonly rows: readonly JournalRow[];
  readonly writes: Writes | undefined;
  /** Given if it has changed. */
  readonly state: RunState | undefined;
  readonly position: number;
}

/** Keeps track of what a run has on disk, and of who is waiting for more to be. */
export class Checkpoints {
  readonly #run: Run;
  #sentState: RunState | undefined;
  #durableState: RunState | undefined;
  #isUnderWay = false;
  #waiting: (() => void)[] = [];
  #sleepers: NodeRunner[] = [];

  constructor(run: Run, isStored: boolean) {
    this.#run = run;
    if (isStored) this.#sentState = this.#durableState = run.state;
  }

  get isAwaited(): boolean {
    return this.#sleepers.length + this.#waiting.length > 0;
  }

  get isDue(): boolean {
    const { state, journal, outbox } = this.#run;
    return (
      state !== this.#sentState || journal.hasRows || !outbox.isEmpty || (this.isAwaited && !this.#isUnderWay)
    );
  }

  /** No side effect starts before its message and the `RUNNING` status are on disk. If not yet, the node is woken later. */
  mayAct(runner: NodeRunner, gate: number): boolean {
    const { state, journal } = this.#run;
    const isRunning = state === RUNNING && this.#sentState === RUNNING && this.#durableState === RUNNING;
    if (isRunning && gate <= journal.durable) return true;
    this.wakeOnCommit(runner);
    return false;
  }

  wakeOnCommit(runner: NodeRunner): void {
    if (this.#sleepers.at(-1) !== runner) this.#sleepers.push(runner);
  }

  onceDurable(position: number, callback: () => void): void {
    if (position <= this.#run.journal.durable) callback();
    else this.#waiting.push(() => this.onceDurable(position, callback));
  }

  take(): Checkpoint {
    const { state, journal, outbox } = this.#run;
    const hasChanged = state !== this.#sentState;
    this.#sentState = state;
    this.#isUnderWay = true;
    return {
      rows: journal.takeRows(),
      writes: outbox.take(),
      state: hasChanged ? state : undefined,
      position: journal.position,
    };
  }

  confirm({ position }: Checkpoint): void {
    this.#run.journal.durable = position;
    this.#durableState = this.#sentState;
    this.#isUnderWay = false;
    if (!this.isAwaited) return;
    for (const runner of this.#sleepers) runner.wake();
    this.#sleepers.length = 0;
    for (const callback of this.#waiting.splice(0)) callback();
    this.#run.schedule();
  }
}
