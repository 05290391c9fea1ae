import { setTimeout as sleep } from "node:timers/promises";
import type { Claim, Claimed } from "../../store/claim.js";
import {
  type Commit,
  type Committed,
  commit,
  noWrites,
  readCommitOutcome,
  type Writes,
} from "../../store/commit.js";
import type { Database } from "../../store/database.js";
import { isBadData, isDiskFull } from "../../store/database-error.js";
import { inEmptyContext } from "../base/empty-context.js";
import type { Telemetry } from "../base/telemetry.js";

// A commit takes no further part once it holds this much.
const COMMIT_BYTES = 16 * 1024 * 1024;
// Or so many starts with keys, since each takes locks and the database has room for only some thousands.
const COMMIT_KEYED_STARTS = 256;
const LONGEST_RETRY_MS = 500;

/** What one execution contributes to a commit. */
export interface CommitPart {
  readonly bytes: number;
  readonly takesLocks?: boolean;
  addTo(writes: Writes): void;
  /** It is on disk. */
  confirm(committed: Committed): void;
  /** The database will never take it. */
  refuse(error: unknown): void;
}

export interface CommitSource {
  takePart(): CommitPart;
}

export interface ClaimSource {
  /** What to take over with the next commit, if anything. */
  nextClaim(): Claim | undefined;
  claimed(claim: Claim, claimed: readonly Claimed[]): void;
  /** No commit will succeed until somebody frees space. */
  diskFull(error: unknown): void;
  /** The lease is gone. Parts that were not confirmed never will be. */
  revoked(serverId: string): void;
}

/**
 * The group commit of one lease. It writes whatever was produced while the last commit was under way and never
 * waits on a timer, so a lone execution is quick and a thousand share each flush.
 */
export class Committer {
  readonly serverId: string;
  /** Why its last try failed, if it did. Executions make no progress until one succeeds. */
  failure: unknown;
  readonly #db: Database;
  readonly #claimSource: ClaimSource;
  readonly #telemetry: Telemetry;
  #waiting = new Set<CommitSource>();
  #commits = 0;
  #isBusy = false;
  #isStopped = false;

  constructor(db: Database, serverId: string, claimSource: ClaimSource, telemetry: Telemetry) {
    this.#db = db;
    this.serverId = serverId;
    this.#claimSource = claimSource;
    this.#telemetry = telemetry;
  }

  get isIdle(): boolean {
    return !this.#isBusy && this.#waiting.size === 0;
  }

  add(source: CommitSource): void {
    this.#waiting.add(source);
  }

  flush(): void {
    if (!this.#isBusy) void inEmptyContext(() => this.#drain());
  }

  stop(): void {
    this.#isStopped = true;
  }

  async #drain(): Promise<void> {
    this.#isBusy = true;
    while (!this.#isStopped) {
      const parts = this.#gather();
      const claim = this.#claimSource.nextClaim();
      if (parts.length === 0 && !claim) break;
      await this.#write(parts, claim);
    }
    this.#isBusy = false;
  }

  #gather(): CommitPart[] {
    const parts: CommitPart[] = [];
    const sources = this.#waiting;
    let [bytes, keyed] = [0, 0];
    // A set that is kept would hold on to its former members, as `TransientMap` explains.
    this.#waiting = new Set();
    for (const source of sources) {
      const part = bytes < COMMIT_BYTES && keyed < COMMIT_KEYED_STARTS ? source.takePart() : undefined;
      if (part) parts.push(part);
      else this.#waiting.add(source);
      bytes += part?.bytes ?? 0;
      if (part?.takesLocks) keyed++;
    }
    return parts;
  }

  async #write(parts: readonly CommitPart[], claim?: Claim): Promise<void> {
    const writes = noWrites();
    let bytes = 0;
    for (const part of parts) {
      part.addTo(writes);
      bytes += part.bytes;
    }
    const began = performance.now();
    let committed: Committed | undefined;
    try {
      committed = await this.#send({ serverId: this.serverId, number: this.#commits + 1, writes, claim });
    } catch (error) {
      await this.#isolate(parts, error);
      return;
    }
    if (this.#isStopped) return;
    if (!committed) {
      this.#claimSource.revoked(this.serverId);
      return;
    }
    this.#commits++;
    this.#telemetry.committed((performance.now() - began) / 1000, bytes);
    for (const part of parts) part.confirm(committed);
    if (claim) this.#claimSource.claimed(claim, committed.claimed);
  }

  /** One execution's bad data never fails the commit of another. */
  async #isolate(parts: readonly CommitPart[], error: unknown): Promise<void> {
    if (parts.length <= 1) {
      parts[0]?.refuse(error);
      return;
    }
    const half = Math.ceil(parts.length / 2);
    await this.#write(parts.slice(0, half));
    await this.#write(parts.slice(half));
  }

  /** Tries until it is applied or the lease is gone. Throws only for bad data. */
  async #send(next: Commit): Promise<Committed | undefined> {
    for (let tries = 0; !this.#isStopped; tries++) {
      try {
        // Where an earlier try was applied and its answer lost, the fence refuses this one.
        const committed = (await commit(this.#db, next)) ?? (await readCommitOutcome(this.#db, next));
        this.failure = undefined;
        return committed;
      } catch (error) {
        if (this.#isStopped) break;
        this.#telemetry.commitFailed(error);
        // A refusal shows that the database is back, and there may be no later commit to show it.
        this.failure = tries > 0 && !isBadData(error) ? error : undefined;
        if (isDiskFull(this.failure)) this.#claimSource.diskFull(error);
        if (isBadData(error)) throw error;
        await sleep(Math.min(10 * 2 ** tries, LONGEST_RETRY_MS));
      }
    }
    return undefined;
  }
}
