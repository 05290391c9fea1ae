import { setTimeout as sleep } from "node:timers/promises";
import { Connections } from "./connections.js";
import { isOutage, isReadOnly, UNCONFIRMED_COMMIT } from "./database-error.js";
import { findPrimary, isSameAddress, type Primary } from "./find-primary.js";

const CHECK_EVERY_MS = 1000;
const CHECK_TIMEOUT_SECONDS = 3;
// After this long without an answer, a new connection asks whether the URL still leads to the same server.
const SLOW_MS = 1500;
// After this long, plus the time to send the parameters over a very slow link, the connection counts as dead.
const SILENT_MS = 60_000;
const SLOWEST_BYTES_PER_MS = 20;

/** A statement that has not been answered. For a transaction, it is the latest one. */
export interface Pending {
  sentAt: number;
  parameters: readonly unknown[];
}

/**
 * Keeps a server connected to the primary. A failed or slow statement makes it look for the primary again. It replaces
 * the connections if that has changed, if they have become read-only, or if the network has stopped carrying them.
 */
export class Failover {
  #connections: Connections;
  readonly #url: string;
  readonly #onlyReads: boolean;
  readonly #pending = new Set<Pending>();
  readonly #closed = new AbortController();
  #receive: ((notification: string) => void) | undefined;
  #hasFailed = false;
  #isReadOnly = false;

  constructor(url: string, primary: Primary, onlyReads: boolean) {
    this.#url = url;
    this.#onlyReads = onlyReads;
    this.#connections = new Connections(url, primary, onlyReads);
    void this.#checkUntilClosed();
  }

  get connections(): Connections {
    return this.#connections;
  }

  /** Every statement and transaction on the present `connections` is awaited through this. */
  async watch<Result>(pending: Pending, answer: PromiseLike<Result>): Promise<Result> {
    const connections = this.#connections;
    const { unconfirmedCommits } = connections;
    this.#pending.add(pending);
    try {
      const result = await answer;
      // The driver does not say which statement a warning belongs to, so all that were under way fail.
      if (connections.unconfirmedCommits === unconfirmedCommits) return result;
      const message = "A commit's wait for the synchronous standby was cancelled";
      throw Object.assign(new Error(message), { code: UNCONFIRMED_COMMIT });
    } catch (error) {
      if (connections === this.#connections) {
        this.#hasFailed ||= isOutage(error);
        this.#isReadOnly ||= isReadOnly(error);
      }
      throw error;
    } finally {
      this.#pending.delete(pending);
    }
  }

  listen(receive: (notification: string) => void): void {
    this.#receive = receive;
    this.#connections.listen(receive);
  }

  close(): Promise<void> {
    this.#closed.abort();
    return this.#connections.end(2);
  }

  async #checkUntilClosed(): Promise<void> {
    const { signal } = this.#closed;
    while (await sleep(CHECK_EVERY_MS, true, { signal, ref: false }).catch(() => false)) {
      if (this.#isReadOnly) this.#reconnect(this.#connections.primary);
      if (this.#hasFailed || this.#longestWaitMs() > SLOW_MS) await this.#check();
    }
  }

  async #check(): Promise<void> {
    const { primary } = this.#connections;
    this.#hasFailed = false;
    const found = await findPrimary(this.#url, {
      timeoutSeconds: CHECK_TIMEOUT_SECONDS,
      onlyReads: this.#onlyReads,
      preferred: primary,
      signal: this.#closed.signal,
    }).catch(() => undefined);
    const hasChanged = found && !(isSameAddress(found, primary) && found.startedAt === primary.startedAt);
    if (hasChanged || (this.#isSilent() && !found?.isBusy)) this.#reconnect(found ?? primary);
  }

  #longestWaitMs(): number {
    const now = performance.now();
    return [...this.#pending].reduce((longest, { sentAt }) => Math.max(longest, now - sentAt), 0);
  }

  #isSilent(): boolean {
    // All of them count, since a small statement may be behind a large one on its connection.
    const values = [...this.#pending].flatMap(({ parameters }) => parameters);
    const bytes = values.reduce((sum: number, value) => sum + Buffer.byteLength(String(value)), 0);
    return this.#longestWaitMs() > SILENT_MS + bytes / SLOWEST_BYTES_PER_MS;
  }

  #reconnect(primary: Primary): void {
    if (this.#closed.signal.aborted) return;
    // After a restart some connections are already new, and their statements can finish.
    void this.#connections.end(isSameAddress(primary, this.#connections.primary) ? 1 : 0);
    this.#connections = new Connections(this.#url, primary, this.#onlyReads);
    this.#pending.clear();
    this.#isReadOnly = false;
    if (this.#receive) this.#connections.listen(this.#receive);
  }
}
