import type { Logger } from "../nodes/behaviour.js";
import type { OpenDatabase } from "../store/database.js";
import { Admission } from "./admission/admission.js";
import { type BackgroundJob, backgroundJob } from "./base/background-job.js";
import { CheckedTime } from "./base/checked-time.js";
import { type Clock, clockOf, systemClock } from "./base/clock.js";
import { FeedSources } from "./base/feed-sources.js";
import { Memory } from "./base/memory.js";
import { orderedIds } from "./base/ordered-ids.js";
import { Peers } from "./base/peers.js";
import { createReads } from "./base/reads.js";
import type { Services } from "./base/services.js";
import type { Settings } from "./base/settings.js";
import { Telemetry } from "./base/telemetry.js";
import { UserTransactions } from "./base/user-transactions.js";
import { Wakeups } from "./base/wakeups.js";
import { Watchers } from "./base/watchers.js";
import { BulkRunner } from "./bulk/bulk-runner.js";
import { Catalog } from "./catalog/catalog.js";
import { ChildSuspension } from "./children/child-suspension.js";
import { SignalRouter } from "./keys/signal-router.js";
import { runCleanup } from "./maintenance/cleanup.js";
import { PeriodicJobs } from "./maintenance/periodic-jobs.js";
import { Poller } from "./maintenance/poller.js";
import { QueueTimers } from "./maintenance/queue-timers.js";
import { HoldReview } from "./moves/hold-review.js";
import { Mover } from "./moves/mover.js";
import { PauseJob } from "./pauses/pause-job.js";
import { Limiter } from "./permits/limiter.js";
import { PermitSuspension } from "./permits/permit-suspension.js";
import { AutoResume } from "./recovery/auto-resume.js";
import { Lease } from "./recovery/lease.js";
import { PartsSuspension } from "./run/parts-suspension.js";
import type { SuspensionFactories } from "./run/suspension.js";
import { TimerSuspension } from "./run/timer-suspension.js";
import { SignalTurns } from "./signals/signal-turns.js";
import { TakeSuspension } from "./signals/take-suspension.js";
import { WaitSuspension } from "./signals/wait-suspension.js";
import { SuccessorSuspension } from "./starts/successor-suspension.js";
import { Endings } from "./undo/endings.js";
import { Worker } from "./worker/worker.js";

/** Everything that makes up one engine. Only the files beside this one, and the test engine, may hold it. */
export interface Parts extends Services {
  readonly connection: OpenDatabase;
  readonly time: CheckedTime | undefined;
  readonly peers: Peers;
  readonly catalog: Catalog;
  readonly admission: Admission;
  readonly signalTurns: SignalTurns;
  readonly mover: Mover;
  readonly holds: HoldReview;
  readonly limiter: Limiter;
  readonly worker: Worker;
  readonly cleanup: BackgroundJob;
  readonly lease: Lease;
  readonly autoResume: AutoResume;
  readonly queueTimers: QueueTimers;
  readonly endings: Endings;
  readonly router: SignalRouter;
  readonly pauses: PauseJob;
  readonly bulk: BulkRunner;
  readonly poller: Poller;
  readonly periodic: PeriodicJobs;
  readonly timers: NodeJS.Timeout[];
  isClosed: boolean;
}

/** Builds each part from those before it. */
export function createParts(
  connection: OpenDatabase,
  settings: Settings,
  logger: Logger,
  givenClock?: Clock,
): Parts {
  const { db } = connection;
  // The embedded database has no clock of its own to check against.
  const time = givenClock || connection.exclusive ? undefined : new CheckedTime(logger);
  const realTime = time?.now ?? systemClock.now;
  const clock = givenClock ?? clockOf(realTime);
  const telemetry = new Telemetry(logger);
  const watchers = new Watchers();
  const services: Services = {
    db,
    settings,
    clock,
    realTime,
    newId: orderedIds(realTime),
    telemetry,
    memory: new Memory(settings),
    reads: createReads(db),
    transactions: new UserTransactions(connection, settings),
    wakeups: new Wakeups(),
    watchers,
    feeds: new FeedSources(watchers),
  };
  const peers = new Peers(connection);
  const catalog = new Catalog(services);
  const admission = new Admission({ ...services, catalog });
  const signalTurns = new SignalTurns();
  const mover = new Mover({ ...services, catalog });
  const shared = { ...services, catalog, admission, signalTurns, mover };
  const holds = new HoldReview(shared);
  const limiter = new Limiter({
    ...shared,
    usesDatabaseTime: time !== undefined,
    serverId: () => lease.serverId,
  });
  const suspensions: SuspensionFactories = {
    timer: (node) => new TimerSuspension(node),
    parts: (node) => new PartsSuspension(node),
    wait: (node) => new WaitSuspension(shared, node),
    signals: (node) => new TakeSuspension(shared, node),
    child: (node) => new ChildSuspension(shared, node),
    permit: (node) => new PermitSuspension({ ...shared, limiter }, node),
    successor: (node) => new SuccessorSuspension(shared, node),
  };
  const worker = new Worker({ ...shared, connection, suspensions });
  const cleanup = backgroundJob(telemetry, () => runCleanup(shared));
  const lease: Lease = new Lease({ ...shared, connection, worker });
  const autoResume = new AutoResume(shared);
  const queueTimers = new QueueTimers(shared);
  const endings = new Endings({ ...shared, lease });
  const router = new SignalRouter({ ...shared, worker });
  const polled = {
    ...shared,
    time,
    peers,
    worker,
    cleanup,
    lease,
    autoResume,
    queueTimers,
    endings,
    holds,
    limiter,
    router,
    pauses: new PauseJob(shared),
    bulk: new BulkRunner({ ...shared, worker, cleanup, lease }),
  };
  const periodic = new PeriodicJobs({ ...shared, worker });
  return { ...polled, connection, poller: new Poller(polled), periodic, timers: [], isClosed: false };
}

export function jobsOf({
  poller,
  cleanup,
  autoResume,
  queueTimers,
  endings,
  limiter,
  router,
  pauses,
  bulk,
  admission,
  holds,
  periodic,
}: Parts): BackgroundJob[] {
  return [
    poller.job,
    cleanup,
    autoResume.job,
    queueTimers.job,
    endings.job,
    limiter.job,
    router.job,
    pauses.job,
    bulk.job,
    admission.sweep,
    admission.rounds,
    holds.job,
    ...periodic.jobs,
  ];
}
