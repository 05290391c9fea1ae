import { setTimeout as sleep } from "node:timers/promises";
import type { Claimed } from "../../store/claim.js";
import type { InboxRow } from "../../store/inbox.js";
import type { Services } from "../base/services.js";
import type { Run, RunSetup } from "../run/run.js";
import type { CommitSource } from "./committer.js";
import { CrashLoopGuard } from "./crash-loop-guard.js";
import { type RestoreDeps, restoreRun } from "./restore-run.js";
import { endUnreadable, hasCancelRequest, isUnreadable, type UnreadableDeps } from "./unreadable.js";

const RETRY_MS = 250;
// An error of an unknown kind may pass, so an execution that cannot be read gets this many tries before it fails.
const UNREADABLE_TRIES = 5;

export interface RestorerDeps extends RestoreDeps, UnreadableDeps, Pick<Services, "memory"> {}

/** What came while it was being restored: a row that this server stored, or null for anything else. */
type News = (InboxRow | null)[];

interface Restore {
  readonly news: News;
  /** The memory that is set aside for it. */
  readonly bytes: number;
}

/** The worker, as its restorer sees it. */
interface RestoreOwner {
  readonly isHandingOver: boolean;
  adopt(run: Run): void;
  write(source: CommitSource): void;
}

/** Brings the executions that were claimed under one lease into memory. */
export class Restorer {
  readonly #deps: RestorerDeps;
  readonly #setup: RunSetup;
  readonly #serverId: string;
  readonly #owner: RestoreOwner;
  readonly #restores = new Map<string, Restore>();
  readonly #guard = new CrashLoopGuard();
  #unreadable = 0;

  constructor(deps: RestorerDeps, setup: RunSetup, serverId: string, owner: RestoreOwner) {
    this.#deps = deps;
    this.#setup = setup;
    this.#serverId = serverId;
    this.#owner = owner;
  }

  get size(): number {
    return this.#restores.size;
  }

  /** How many are being read, rather than delayed. */
  get reading(): number {
    return Math.max(0, this.size - this.#guard.delayed - this.#unreadable);
  }

  has(id: string): boolean {
    return this.#restores.has(id);
  }

  /** Returns false if that execution is not being restored. */
  addNews(id: string, row: InboxRow | null): boolean {
    return this.#restores.get(id)?.news.push(row) !== undefined;
  }

  begin([id, bytes]: Claimed): void {
    const restore = { news: [], bytes };
    this.#restores.set(id, restore);
    this.#deps.memory.used += bytes;
    void this.#restore(id, restore);
  }

  stop(): void {
    for (const id of this.#restores.keys()) this.#forget(id);
  }

  #forget(id: string): void {
    this.#deps.memory.used -= this.#restores.get(id)?.bytes ?? 0;
    this.#restores.delete(id);
  }

  async #restore(id: string, { news }: Restore): Promise<void> {
    let failures = 0;
    while (this.has(id)) {
      try {
        if (failures > 0 && (await hasCancelRequest(this.#deps, id))) return this.#end(id, "CANCELLED");
        await this.#try(id, news);
        return;
      } catch (error) {
        if (!isUnreadable(error)) {
          this.#deps.telemetry.backgroundError(error);
          await sleep(RETRY_MS);
        } else if (++failures < UNREADABLE_TRIES) await this.#delayAfter(failures, news);
        else {
          this.#deps.telemetry.unreadable(id, error);
          return this.#end(id, "FAILURE");
        }
      }
    }
  }

  /** News ends the delay, since it may be a cancel request. */
  async #delayAfter(failures: number, news: News): Promise<void> {
    const [until, known] = [performance.now() + RETRY_MS * 2 ** failures, news.length];
    this.#unreadable++;
    while (performance.now() < until && news.length === known && this.size > 0) await sleep(RETRY_MS);
    this.#unreadable--;
  }

  #end(id: string, status: "FAILURE" | "CANCELLED"): void {
    if (this.has(id)) this.#owner.write(endUnreadable(this.#deps, id, status, () => this.#forget(id)));
  }

  async #try(id: string, news: News): Promise<void> {
    const newsBefore = news.length;
    const run = await restoreRun(this.#deps, this.#setup, id, this.#serverId);
    if (!run) {
      // It may have been claimed again, or cancelled, since it was let go.
      if (news.length > newsBefore) return this.#try(id, news);
      this.#forget(id);
      if (newsBefore > 0) this.#deps.wakeups.emit("cleanupDue");
      return;
    }
    // News in its inbox ends the delay, since it may be a cancel request.
    await this.#guard.delay(run, () => !this.has(id) || this.#owner.isHandingOver || news.length > 0);
    if (!this.has(id)) return;
    // Its messages are read in its first turns, and the next claim must not count on that memory meanwhile.
    run.memory.reserve((this.#restores.get(id) as Restore).bytes);
    this.#forget(id);
    this.#owner.adopt(run);
    if (!news.every((row) => row && run.inbox.receiveLocally(row))) run.inbox.check();
  }
}
