import { type DatabaseState, pollDatabase, readDatabaseState } from "../../store/poll.js";
import type { Admission } from "../admission/admission.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import type { CheckedTime } from "../base/checked-time.js";
import type { Peers } from "../base/peers.js";
import type { Services } from "../base/services.js";
import type { BulkRunner } from "../bulk/bulk-runner.js";
import type { Catalog } from "../catalog/catalog.js";
import { type LoadDeps, reloadCatalog } from "../catalog/load.js";
import type { SignalRouter } from "../keys/signal-router.js";
import type { HoldReview } from "../moves/hold-review.js";
import type { PauseJob } from "../pauses/pause-job.js";
import type { Limiter } from "../permits/limiter.js";
import type { AutoResume } from "../recovery/auto-resume.js";
import type { Lease } from "../recovery/lease.js";
import type { Endings } from "../undo/endings.js";
import { claimScope } from "../worker/claims.js";
import type { Worker } from "../worker/worker.js";
import type { QueueTimers } from "./queue-timers.js";

const POLL_INTERVAL_MS = 250;
const RETRY_INTERVAL_MS = 1000;
// Watchers are notified less often if they would otherwise read more executions a second than this.
const WATCHED_READS_PER_SECOND = 2000;

interface Deps extends Pick<Services, "memory" | "reads" | "telemetry" | "watchers">, LoadDeps {
  readonly time: CheckedTime | undefined;
  readonly catalog: Catalog;
  readonly peers: Peers;
  readonly worker: Worker;
  readonly lease: Lease;
  readonly admission: Admission;
  readonly autoResume: AutoResume;
  readonly queueTimers: QueueTimers;
  readonly endings: Endings;
  readonly limiter: Limiter;
  readonly router: SignalRouter;
  readonly pauses: PauseJob;
  readonly bulk: BulkRunner;
  readonly cleanup: BackgroundJob;
  readonly holds: HoldReview;
}

/** Asks the database what is due, so that no work depends on a wake-up arriving or on any one server staying alive. */
export class Poller {
  readonly job: BackgroundJob;
  /** Whether the last poll found an execution that awaits a slot. */
  anyAwaitingSlot = false;
  readonly #deps: Deps;
  #anyAwaitingResume = false;
  #nextNotifyAt = 0;
  #databaseStartedAt: number | undefined;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.job = backgroundJob(deps.telemetry, () => this.#poll());
  }

  /** Returns the timers, for the caller to clear. */
  startTimers(): NodeJS.Timeout[] {
    return [
      setInterval(() => void this.job.request(), POLL_INTERVAL_MS),
      setInterval(() => this.#retry(), RETRY_INTERVAL_MS),
    ];
  }

  /** For start-up, which needs the right time before it can poll. */
  async readDatabaseState(): Promise<void> {
    const askedAt = performance.now();
    await this.#follow(await readDatabaseState(this.#deps.db), askedAt);
  }

  async #follow({ time, startedAt }: DatabaseState, askedAt: number): Promise<void> {
    this.#deps.time?.compare(time, askedAt);
    // An asynchronous standby may lack some of what this server remembers.
    if (startedAt !== (this.#databaseStartedAt ?? startedAt)) {
      this.#deps.reads.lastRows.clear();
      await reloadCatalog(this.#deps);
    }
    this.#databaseStartedAt = startedAt;
  }

  async #poll(): Promise<void> {
    const { db, catalog, peers, worker, lease, autoResume, queueTimers, endings, cleanup } = this.#deps;
    if (!lease.isRegistered) await lease.register();
    const { serverId } = lease;
    const askedAt = performance.now();
    const found = await pollDatabase(db, serverId, claimScope(this.#deps)).catch((error: unknown) => {
      lease.contactBroken();
      throw error;
    });
    await this.#follow(found, askedAt);
    if (!found.isRegistered) {
      worker.revoked(serverId);
      return;
    }
    peers.exist = found.peers.length > 0;
    autoResume.peerResumesAll = found.peers.some((peer) => peer.autoResume);
    worker.checkInboxes(
      found.withNews
        .filter(({ id, inboxCount }) => worker.hasUnreadInbox(id, inboxCount))
        .map(({ id }) => id),
    );
    if (found.nextWakeAt !== null) worker.claimBy(found.nextWakeAt);
    queueTimers.expect(found.nextQueueTimerAt);
    endings.expect(found.nextEndingAt);
    this.#deps.limiter.expect(found.nextLimitAt);
    this.#deps.bulk.expect(found.nextBulkAt);
    if (found.anyPauseToCheck) void this.#deps.pauses.job.request();
    if (found.anyReady) worker.seekWork();
    this.anyAwaitingSlot = found.anyAwaitingSlot;
    if (found.anySignalToRoute) void this.#deps.router.job.request();
    if (found.anyForCleanup) void cleanup.request();
    if (found.anyAwaitingResume && !this.#anyAwaitingResume) void autoResume.job.request();
    this.#anyAwaitingResume = found.anyAwaitingResume;
    if (found.changeCount !== catalog.changeCount) await catalog.refresh(found.changeCount);
    await lease.revokeExpired(found.peers);
  }

  /** Makes up for lost wake-ups in the ways that cost too much to run with every poll. */
  #retry(): void {
    const { watchers, worker, admission, autoResume, holds } = this.#deps;
    if (holds.wasCutShort) void holds.job.request();
    // Whoever frees a slot admits the next execution. This is for when that server stopped before it could.
    if (this.anyAwaitingSlot) void admission.sweep.request();
    if (this.#anyAwaitingResume) void autoResume.job.request();
    if (performance.now() < this.#nextNotifyAt) return;
    const notified = watchers.notifyAllExcept((id) => worker.owns(id));
    this.#nextNotifyAt = performance.now() + (notified / WATCHED_READS_PER_SECOND) * 1000;
  }
}
