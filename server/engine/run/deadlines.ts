import type { TreePause } from "../../store/pauses.js";
import type { Alarms } from "./alarms.js";
import type { RunHost } from "./run-host.js";

interface Owner {
  readonly id: string;
  readonly host: RunHost;
  readonly alarms: Alarms;
  readonly inbox: { readonly readCount: number };
  readonly isPaused: boolean;
  fetch<Value>(read: () => Promise<Value>, use: (value: Value) => void): void;
}

/** The deadlines of a run and its nodes. None passes while it, or a descendant that it covers, is paused or has grace. */
export class Deadlines {
  /** It was unpaused with signals to take, and has until then for them. */
  graceUntil: number | null;
  readonly #run: Owner;
  /** The checks of those that are overdue, and wait for a descendant's unpause. */
  #held: (() => void)[] | undefined;
  #reading = 0;

  constructor(run: Owner, graceUntil: number | null) {
    this.#run = run;
    this.graceUntil = graceUntil;
  }

  /** One is overdue, unless a read that is under way finds a paused descendant. No work may begin until that is known. */
  get isDeciding(): boolean {
    return this.#reading > 0;
  }

  /** Returns a function that cancels it. */
  watch(time: number, coversDescendants: boolean, expire: () => void): () => void {
    const run = this.#run;
    let isCancelled = false;
    let cancelAlarm: (() => void) | undefined;
    const decide = ({ isPaused, graceUntil }: TreePause): void => {
      if (isCancelled) return;
      const dueAt = Math.max(time, graceUntil ?? time);
      if (run.isPaused || dueAt > run.host.clock.now()) cancelAlarm = run.alarms.set(dueAt, check);
      else if (isPaused) this.#held = [...(this.#held ?? []), check];
      else expire();
    };
    const check = (): void => {
      const { readCount } = run.inbox;
      if (!coversDescendants || time > run.host.clock.now())
        decide({ isPaused: false, graceUntil: this.graceUntil });
      else {
        this.#reading++;
        run.fetch(
          () => run.host.reads.treePause(run.id),
          (pause) => {
            this.#reading--;
            if (pause.isPaused && readCount !== run.inbox.readCount) check();
            else decide(pause);
          },
        );
      }
    };
    check();
    return () => {
      isCancelled = true;
      cancelAlarm?.();
    };
  }

  /** The inbox has news, as it does when a descendant is unpaused or ends. */
  review(): void {
    for (const check of this.#held?.splice(0) ?? []) check();
  }
}
