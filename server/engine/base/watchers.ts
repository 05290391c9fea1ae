import type { ExecutionRow } from "../../store/executions.js";
import { engineClosed } from "./errors.js";

/** Remembers a notification until it is awaited, so that no change is missed between a read and the next wait. */
export class Watcher {
  readonly onlyEnds: boolean;
  /** The row that this server has just committed as the execution's last, which saves reading it back. */
  finalRow: ExecutionRow | undefined;
  #isNotified = false;
  #failure: Error | undefined;
  #wake: (() => void) | undefined;

  constructor(onlyEnds: boolean) {
    this.onlyEnds = onlyEnds;
  }

  readonly notify = (): void => {
    this.#isNotified = true;
    this.#wake?.();
  };

  fail(failure: Error): void {
    this.#failure = failure;
    this.notify();
  }

  /** Resolves when it has been notified, or when `signal` fires. */
  async next(signal?: AbortSignal): Promise<void> {
    if (!this.#isNotified && !signal?.aborted) {
      signal?.addEventListener("abort", this.notify);
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      signal?.removeEventListener("abort", this.notify);
    }
    this.#isNotified = false;
    if (this.#failure) throw this.#failure;
  }
}

export const ANY_EXECUTION = "*";

/** Tells subscriptions and waiting callers when to read the database again. */
export class Watchers {
  readonly #byId = new Map<string, Set<Watcher>>();
  #closed: Error | undefined;

  /** A watcher of this execution, or of `ANY_EXECUTION`. Pass it to `unwatch` when done. */
  watch(id: string, onlyEnds = false): Watcher {
    const watcher = new Watcher(onlyEnds);
    if (this.#closed) watcher.fail(this.#closed);
    this.#byId.set(id, (this.#byId.get(id) ?? new Set<Watcher>()).add(watcher));
    return watcher;
  }

  unwatch(id: string, watcher: Watcher): void {
    const watchers = this.#byId.get(id);
    watchers?.delete(watcher);
    if (watchers?.size === 0) this.#byId.delete(id);
  }

  notify(id: string, hasEnded: boolean, finalRow?: ExecutionRow): void {
    for (const watcher of this.#byId.get(id) ?? []) {
      if (finalRow) watcher.finalRow = finalRow;
      if (hasEnded || !watcher.onlyEnds) watcher.notify();
    }
    for (const watcher of this.#byId.get(ANY_EXECUTION) ?? []) watcher.notify();
  }

  /** Makes up for notifications from other servers that were lost. Returns how many executions will be read again. */
  notifyAllExcept(isOwnedHere: (id: string) => boolean): number {
    let count = 0;
    for (const [id, watchers] of this.#byId) {
      if (isOwnedHere(id)) continue;
      count++;
      for (const watcher of watchers) watcher.notify();
    }
    return count;
  }

  close(): void {
    this.#closed = engineClosed();
    for (const watchers of this.#byId.values()) for (const watcher of watchers) watcher.fail(this.#closed);
  }
}
