import { survey } from "../../store/servers.js";
import { Chore } from "../chore.js";
import type { Core } from "../core.js";
import { NextAlarm } from "../next-alarm.js";
import { resumeAborted } from "./auto-resume.js";
import { Membership } from "./membership.js";
import { applyRetention } from "./retention.js";
import { Scheduler } from "./scheduler.js";
import { statisticsKeeper } from "./statistics.js";
import { tidy, timeOutQueued } from "./tidy.js";

const SURVEY_INTERVAL_MS = 250;
const POLL_INTERVAL_MS = 1000;
// Polling slows down where it would read more executions a second than this.
const POLLED_PER_SECOND = 2000;
const ROUTINE_INTERVAL_MS = 60_000;

/**
 * What a server does unasked. A survey of the database says which chores are due; hints and this server's own
 * commands only bring them forward, so nothing hangs on a notification or on any one server.
 */
export class Upkeep {
  readonly membership: Membership;
  readonly survey: Chore;
  readonly tidy: Chore;
  readonly autoResume: Chore;
  readonly retention: Chore;
  readonly schedules: Chore;
  /** Whether the last survey found an execution waiting for a slot. */
  anyQueued = false;
  /** Whether another server resumes whatever is aborted. */
  peerAutoResumes = false;
  readonly #statistics: Chore;
  readonly #deadlines: Chore;
  readonly #core: Core;
  readonly #scheduler: Scheduler;
  #timers: NodeJS.Timeout[] = [];
  readonly #wake: NextAlarm;
  readonly #nextDeadline: NextAlarm;
  #hasWoken = false;
  #nextPollAt = 0;
  #anyAborted = false;

  constructor(core: Core) {
    const chore = (work: () => Promise<void>): Chore =>
      new Chore(work, (error) => core.telemetry.backgroundError(error));
    this.#core = core;
    this.membership = new Membership(core);
    this.#scheduler = new Scheduler(core);
    this.#wake = new NextAlarm(core.clock, () => {
      this.#hasWoken = true;
      core.worker.seekWork();
    });
    this.#nextDeadline = new NextAlarm(core.clock, () => void this.#deadlines.request());
    this.#deadlines = chore(() => timeOutQueued(core));
    this.survey = chore(() => this.#survey());
    this.tidy = chore(() => tidy(core));
    this.autoResume = chore(() => resumeAborted(core));
    this.#statistics = chore(statisticsKeeper(core.db));
    this.retention = chore(() => applyRetention(core));
    this.schedules = chore(() => this.#scheduler.update());
  }

  get chores(): readonly Chore[] {
    return [
      this.survey,
      this.tidy,
      this.autoResume,
      this.retention,
      this.schedules,
      ...this.#scheduler.chores,
      this.#statistics,
      this.#deadlines,
      this.#core.admission.rounds,
    ];
  }

  async start(): Promise<void> {
    await this.membership.revokePredecessors();
    await this.membership.register();
    await this.autoResume.request();
    await this.survey.request();
    await this.schedules.request();
    void this.retention.request();
    this.#timers = [
      setInterval(() => void this.survey.request(), SURVEY_INTERVAL_MS),
      setInterval(() => this.#poll(), POLL_INTERVAL_MS),
      setInterval(() => void this.routine(), ROUTINE_INTERVAL_MS),
    ];
  }

  async stop(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer);
    await Promise.all(this.chores.map((chore) => chore.stop()));
    this.#wake.cancel();
    this.#nextDeadline.cancel();
    await this.#scheduler.stop();
  }

  /** The chores that the passing of time alone makes due. */
  async routine(): Promise<void> {
    await Promise.all([this.retention.request(), this.schedules.request()]);
  }

  /** Reads the workflows and limits again. */
  async refresh(): Promise<void> {
    await this.#core.catalog.refresh();
    if (!this.membership.isRegistered) return;
    await this.membership.advertise();
    void this.schedules.request();
  }

  /** A parked execution is due at this time. */
  expectWake(time: number): void {
    if (!this.#core.isClosed) this.#wake.setBy(time);
  }

  /** The next wake time is learnt now rather than at the next survey, so that timers close together stay on time. */
  claimedAllDue(): void {
    if (this.#hasWoken) void this.survey.request();
    this.#hasWoken = false;
  }

  leaseLost(): void {
    this.membership.lose();
    this.#core.telemetry.logger.warn(
      {},
      "This server's lease was revoked. It has stopped its attempts and registers anew",
    );
    void this.survey.request();
  }

  #poll(): void {
    const { changes, worker, admission } = this.#core;
    // Whoever frees a slot admits the next. This is for when that server stopped before it could.
    if (this.anyQueued) void admission.rounds.request();
    void this.#statistics.request();
    if (this.#anyAborted) void this.autoResume.request();
    this.#scheduler.retryOverdue();
    if (performance.now() < this.#nextPollAt) return;
    const polled = changes.poll((id) => worker.holds(id));
    this.#nextPollAt = performance.now() + (polled / POLLED_PER_SECOND) * 1000;
  }

  async #survey(): Promise<void> {
    const { db, catalog, changes, worker, settings } = this.#core;
    const { membership } = this;
    if (!membership.isRegistered) await membership.register();
    const { serverId } = membership;
    const found = await survey(db, serverId, settings.worker ? catalog.runnable : []).catch(
      (error: unknown) => {
        membership.contactBroken();
        throw error;
      },
    );
    if (!found.registered) {
      worker.revoked(serverId);
      return;
    }
    changes.hasPeers = found.peers.length > 0;
    this.peerAutoResumes = found.peers.some((peer) => peer.autoResume);
    worker.notice(found.mailed.filter(({ id, mail }) => worker.hasUnreadMail(id, mail)).map(({ id }) => id));
    if (found.nextWakeAt !== null) this.expectWake(found.nextWakeAt);
    if (found.nextDeadlineAt !== null) this.#nextDeadline.setBy(found.nextDeadlineAt);
    if (found.anyReady) worker.seekWork();
    this.anyQueued = found.anyQueued;
    if (found.anyToTidy) void this.tidy.request();
    if (found.anyAborted && !this.#anyAborted) void this.autoResume.request();
    this.#anyAborted = found.anyAborted;
    if (found.revision !== catalog.revision) await this.refresh();
    await membership.revokeExpired(found.peers);
  }
}
