import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { HINT_CHANNEL, type OpenDatabase } from "../store/database.js";
import type { ExecutionRow } from "../store/executions.js";
import { sendHints } from "../store/servers.js";
import { Chore } from "./chore.js";
import { engineClosed } from "./refusals.js";

// A notification holds under 8,000 bytes.
const IDS_PER_HINT = 160;
// Notifying takes a lock that every commit in the cluster queues for, so hints are few and full.
const HINT_INTERVAL_MS = 10;

/** Remembers that it was rung until somebody looks, so that no change slips between a read and the next wait. */
export class Bell {
  readonly onlyEnds: boolean;
  /** The row that this server has just committed as the execution's last, which saves reading it back. */
  finalRow: ExecutionRow | undefined;
  #isRung = false;
  #failure: Error | undefined;
  #wake: (() => void) | undefined;

  constructor(onlyEnds: boolean) {
    this.onlyEnds = onlyEnds;
  }

  readonly ring = (): void => {
    this.#isRung = true;
    this.#wake?.();
  };

  break(failure: Error): void {
    this.#failure = failure;
    this.ring();
  }

  /** Resolves when it has been rung, or when `signal` fires. */
  async heard(signal?: AbortSignal): Promise<void> {
    if (!this.#isRung && !signal?.aborted) {
      signal?.addEventListener("abort", this.ring);
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      signal?.removeEventListener("abort", this.ring);
    }
    this.#isRung = false;
    if (this.#failure) throw this.#failure;
  }
}

export const ANY_EXECUTION = "*";

interface Hint {
  readonly from: string;
  readonly work: boolean;
  /** Execution ids, each with whether it ended. */
  readonly changed: readonly (readonly [string, boolean])[];
}

/** Says when to look at the database again. Hints carry no data, so a lost one only makes a watcher late. */
export class Changes {
  /** Hints are sent only while there is somebody to hear them. */
  hasPeers = false;
  readonly #name = randomUUID();
  readonly #connection: OpenDatabase;
  readonly #bells = new Map<string, Set<Bell>>();
  readonly #sending: Chore;
  #unsent = new Map<string, boolean>();
  #hasWorkForPeers = false;
  #closed: Error | undefined;

  constructor(connection: OpenDatabase) {
    this.#connection = connection;
    this.#sending = new Chore(
      () => this.#sendHints(),
      () => {},
    );
  }

  /** Begins to hear other servers' hints. */
  listen(onWork: () => void): void {
    this.#connection.listen((text) => {
      const hint = parseHint(text);
      if (!hint || hint.from === this.#name) return;
      this.hasPeers = true;
      for (const [id, ended] of hint.changed) this.#ring(id, ended);
      if (hint.work) onWork();
    });
  }

  /** A bell that rings when this execution, or `ANY_EXECUTION`, may have changed. Give it back to `unwatch`. */
  watch(id: string, onlyEnds = false): Bell {
    const bell = new Bell(onlyEnds);
    if (this.#closed) bell.break(this.#closed);
    this.#bells.set(id, (this.#bells.get(id) ?? new Set<Bell>()).add(bell));
    return bell;
  }

  unwatch(id: string, bell: Bell): void {
    const bells = this.#bells.get(id);
    bells?.delete(bell);
    if (bells?.size === 0) this.#bells.delete(id);
  }

  announce(id: string, ended: boolean, finalRow?: ExecutionRow): void {
    if (finalRow) for (const bell of this.#bells.get(id) ?? []) bell.finalRow = finalRow;
    this.#ring(id, ended);
    if (!this.hasPeers) return;
    this.#unsent.set(id, ended || this.#unsent.get(id) === true);
    void this.#sending.request();
  }

  /** Tells other servers that there may be something for them to claim, read or tidy. */
  announceWork(): void {
    if (!this.hasPeers) return;
    this.#hasWorkForPeers = true;
    void this.#sending.request();
  }

  /** Makes up for lost hints. Gives how many executions will be read again. */
  poll(isHeldHere: (id: string) => boolean): number {
    let count = 0;
    for (const [id, bells] of this.#bells) {
      if (isHeldHere(id)) continue;
      count++;
      for (const bell of bells) bell.ring();
    }
    return count;
  }

  async close(): Promise<void> {
    this.#closed = engineClosed();
    for (const bells of this.#bells.values()) for (const bell of bells) bell.break(this.#closed);
    await this.#sending.request();
    await this.#sending.stop();
  }

  #ring(id: string, ended: boolean): void {
    for (const bell of this.#bells.get(id) ?? []) if (ended || !bell.onlyEnds) bell.ring();
    for (const bell of this.#bells.get(ANY_EXECUTION) ?? []) bell.ring();
  }

  async #sendHints(): Promise<void> {
    const changed = [...this.#unsent];
    const work = this.#hasWorkForPeers;
    if (changed.length === 0 && !work) return;
    this.#unsent = new Map();
    this.#hasWorkForPeers = false;
    const hints: string[] = [];
    do {
      const hint: Hint = { from: this.#name, work, changed: changed.splice(0, IDS_PER_HINT) };
      hints.push(JSON.stringify(hint));
    } while (changed.length > 0);
    await sendHints(this.#connection.db, HINT_CHANNEL, hints);
    await sleep(HINT_INTERVAL_MS);
  }
}

/** Anybody with access to the database can notify on the channel. */
function parseHint(text: string): Hint | undefined {
  try {
    const hint: Hint = JSON.parse(text);
    return hint.changed.every(Array.isArray) ? hint : undefined;
  } catch {
    return undefined;
  }
}
