import { setTimeout as sleep } from "node:timers/promises";
import {
  type Claim,
  type Commit,
  type Committed,
  commit,
  noWrites,
  recallCommit,
  type Writes,
} from "../../store/commit.js";
import type { Database } from "../../store/database.js";
import { isBadData } from "../../store/database-error.js";
import { inEmptyContext } from "../empty-context.js";
import type { Telemetry } from "../telemetry.js";

// A commit takes no further share once it holds this much.
const COMMIT_BYTES = 16 * 1024 * 1024;
const LONGEST_RETRY_MS = 500;

/** One execution's part of a commit. */
export interface Share {
  readonly bytes: number;
  addTo(writes: Writes): void;
  /** It is on disk. */
  confirm(committed: Committed): void;
  /** The database will never take it. */
  refuse(error: unknown): void;
}

export interface Contributor {
  takeShare(): Share;
}

export interface Claimant {
  /** What to take over with the next commit, if anything. */
  nextClaim(): Claim | undefined;
  claimed(claim: Claim, ids: readonly string[]): void;
  /** The lease is gone. Shares that were not confirmed never will be. */
  revoked(serverId: string): void;
}

/**
 * The group commit of one lease. It writes whatever was produced while the last commit was under way and never
 * waits on a timer, so a lone execution is quick and a thousand share each flush.
 */
export class Committer {
  readonly serverId: string;
  /** Its last try failed, and executions hold until one succeeds. */
  isFailing = false;
  readonly #db: Database;
  readonly #claimant: Claimant;
  readonly #telemetry: Telemetry;
  readonly #waiting = new Set<Contributor>();
  #commits = 0;
  #isBusy = false;
  #isStopped = false;

  constructor(db: Database, serverId: string, claimant: Claimant, telemetry: Telemetry) {
    this.#db = db;
    this.serverId = serverId;
    this.#claimant = claimant;
    this.#telemetry = telemetry;
  }

  get isIdle(): boolean {
    return !this.#isBusy && this.#waiting.size === 0;
  }

  add(contributor: Contributor): void {
    this.#waiting.add(contributor);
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
      const shares = this.#gather();
      const claim = this.#claimant.nextClaim();
      if (shares.length === 0 && !claim) break;
      await this.#write(shares, claim);
    }
    this.#isBusy = false;
  }

  #gather(): Share[] {
    const shares: Share[] = [];
    let bytes = 0;
    for (const contributor of this.#waiting) {
      if (bytes >= COMMIT_BYTES) break;
      this.#waiting.delete(contributor);
      const share = contributor.takeShare();
      shares.push(share);
      bytes += share.bytes;
    }
    return shares;
  }

  async #write(shares: readonly Share[], claim?: Claim): Promise<void> {
    const writes = noWrites();
    let bytes = 0;
    for (const share of shares) {
      share.addTo(writes);
      bytes += share.bytes;
    }
    const began = performance.now();
    let committed: Committed | undefined;
    try {
      committed = await this.#send({ serverId: this.serverId, number: this.#commits + 1, writes, claim });
    } catch (error) {
      await this.#isolate(shares, error);
      return;
    }
    if (this.#isStopped) return;
    if (!committed) {
      this.#claimant.revoked(this.serverId);
      return;
    }
    this.#commits++;
    this.#telemetry.committed((performance.now() - began) / 1000, bytes);
    for (const share of shares) share.confirm(committed);
    if (claim) this.#claimant.claimed(claim, committed.claimed);
  }

  /** One execution's bad data never fails the commit of another. */
  async #isolate(shares: readonly Share[], error: unknown): Promise<void> {
    if (shares.length <= 1) {
      shares[0]?.refuse(error);
      return;
    }
    const half = Math.ceil(shares.length / 2);
    await this.#write(shares.slice(0, half));
    await this.#write(shares.slice(half));
  }

  /** Tries until it is applied or the lease is gone. Throws only for bad data. */
  async #send(next: Commit): Promise<Committed | undefined> {
    for (let tries = 0; !this.#isStopped; tries++) {
      try {
        // Where an earlier try was applied and its answer lost, the fence refuses this one.
        const committed = (await commit(this.#db, next)) ?? (await recallCommit(this.#db, next));
        this.isFailing = false;
        return committed;
      } catch (error) {
        if (this.#isStopped) break;
        this.#telemetry.commitFailed(error);
        // A refusal shows that the database is back, and there may be no later commit to show it.
        this.isFailing = tries > 0 && !isBadData(error);
        if (isBadData(error)) throw error;
        await sleep(Math.min(10 * 2 ** tries, LONGEST_RETRY_MS));
      }
    }
    return undefined;
  }
}
