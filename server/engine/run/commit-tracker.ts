import type { Writes } from "../../store/commit.js";
import type { JournalRow } from "../../store/journal.js";
import type { ValueRow } from "../../store/shared-values.js";
import type { Journal } from "../journal/journal.js";
import type { Outbox } from "./outbox.js";
import type { RunMemory } from "./run-memory.js";
import { RUNNING, type RunState } from "./run-state.js";

/** All that a run has produced since its last commit. */
export interface RunChanges {
  readonly rows: readonly JournalRow[];
  readonly values: readonly ValueRow[];
  readonly writes: Writes | undefined;
  /** Present if it has changed. */
  readonly state: RunState | undefined;
  readonly position: number;
  /** The journal's `bytes`. */
  readonly bytes: number;
}

interface TrackedRun {
  readonly state: RunState;
  readonly journal: Journal;
  readonly outbox: Outbox;
  readonly memory: RunMemory;
  schedule(): void;
}

interface Wakeable {
  wake(): void;
}

/** Keeps track of what a run has on disk, and of who is waiting for more to be. */
export class CommitTracker {
  readonly #run: TrackedRun;
  #sentState: RunState | undefined;
  #durableState: RunState | undefined;
  #durableBytes = 0;
  #isUnderWay = false;
  #callbacks: (() => void)[] = [];
  #waitingNodes: Wakeable[] = [];

  constructor(run: TrackedRun, isStored: boolean) {
    this.#run = run;
    if (isStored) this.#sentState = this.#durableState = run.state;
  }

  get isAwaited(): boolean {
    return this.#waitingNodes.length + this.#callbacks.length > 0;
  }

  get isDue(): boolean {
    const { state, journal, outbox } = this.#run;
    return (
      state !== this.#sentState || journal.hasRows || !outbox.isEmpty || (this.isAwaited && !this.#isUnderWay)
    );
  }

  /** No side effect starts before its message and the `RUNNING` status are on disk. If not yet, the node is woken later. */
  mayAct(runner: Wakeable, position: number): boolean {
    const { state, journal } = this.#run;
    const isRunning = state === RUNNING && this.#sentState === RUNNING && this.#durableState === RUNNING;
    if (isRunning && position <= journal.durable) return true;
    this.wakeOnCommit(runner);
    return false;
  }

  wakeOnCommit(runner: Wakeable): void {
    if (this.#waitingNodes.at(-1) !== runner) this.#waitingNodes.push(runner);
  }

  onceDurable(position: number, callback: () => void): void {
    if (position <= this.#run.journal.durable) callback();
    else this.#callbacks.push(() => this.onceDurable(position, callback));
  }

  /** Has the next commit write the row although the state is the same, which shows how much of the inbox has been read. */
  resendState(): void {
    this.#sentState = undefined;
  }

  take(): RunChanges {
    const { state, journal, outbox } = this.#run;
    const hasChanged = state !== this.#sentState;
    this.#sentState = state;
    this.#isUnderWay = true;
    return {
      rows: journal.takeRows(),
      values: journal.takeValues(),
      writes: outbox.take(),
      state: hasChanged ? state : undefined,
      position: journal.position,
      bytes: journal.bytes,
    };
  }

  confirm({ position, bytes }: RunChanges): void {
    this.#run.memory.addUnstored(this.#durableBytes - bytes);
    this.#durableBytes = bytes;
    this.#run.journal.durable = position;
    this.#durableState = this.#sentState;
    this.#isUnderWay = false;
    if (!this.isAwaited) return;
    for (const runner of this.#waitingNodes) runner.wake();
    this.#waitingNodes.length = 0;
    for (const callback of this.#callbacks.splice(0)) callback();
    this.#run.schedule();
  }
}
