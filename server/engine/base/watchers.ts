import type { ExecutionRow } from "../../store/executions.js";
import { engineClosed } from "./errors.js";

/** Remembers a notification until it is awaited, so that no change is missed between a read and the next wait. */
export class Watcher {
  readonly onlyEnds: boolean;
  /** The row that this server has just committed as the execution's last, which saves reading it back. */
  finalRow: ExecutionRow | undefined;
  readonly #group: Watcher | undefined;
  #isNotified = false;
  #failure: Error | undefined;
  #wake: (() => void) | undefined;

  /** `group` is notified with it. */
  constructor(onlyEnds: boolean, group?: Watcher) {
    this.onlyEnds = onlyEnds;
    this.#group = group;
  }

  readonly notify = (): void => {
    this.#isNotified = true;
    this.#wake?.();
    this.#group?.notify();
  };

  /** Whether it has been notified since the last call. */
  take(): boolean {
    const wasNotified = this.#isNotified;
    this.#isNotified = false;
    return wasNotified;
  }

  fail(failure: Error): void {
    this.#failure = failure;
    this.#group?.fail(failure);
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
  watch(id: string, onlyEnds = false, group?: Watcher): Watcher {
    const watcher = new Watcher(onlyEnds, group);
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

/** Watches a changing set of executions. */
export class WatcherGroup extends Watcher {
  readonly #watchers: Watchers;
  readonly #members = new Map<string, Watcher>();

  constructor(watchers: Watchers) {
    super(false);
    this.#watchers = watchers;
  }

  /** Whether the execution may have changed since the last call for it. The first call begins to watch it. */
  hasChanged(id: string): boolean {
    const member = this.#members.get(id);
    if (!member) this.#members.set(id, this.#watchers.watch(id, false, this));
    return member?.take() ?? true;
  }

  /** Watches these and no others. Returns whether any is new. */
  keepOnly(ids: readonly string[]): boolean {
    const wanted = new Set(ids);
    for (const id of this.#members.keys()) if (!wanted.has(id)) this.remove(id);
    return ids.filter((id) => !this.#members.has(id) && this.hasChanged(id)).length > 0;
  }

  remove(id: string): void {
    const member = this.#members.get(id);
    if (member) this.#watchers.unwatch(id, member);
    this.#members.delete(id);
  }
}
