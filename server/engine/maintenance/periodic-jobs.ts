import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import { expireKeptSignals } from "../keys/kept-signals.js";
import { applyRetention } from "./retention.js";
import { Scheduler, type SchedulerDeps } from "./scheduler.js";
import { statisticsKeeper } from "./statistics.js";

const FREQUENT_INTERVAL_MS = 1000;
const RARE_INTERVAL_MS = 60_000;

/** The jobs that the passing of time makes due: schedules, retention, kept signals and the planner's statistics. */
export class PeriodicJobs {
  /** Brings the scheduler up to date with the current workflows. */
  readonly schedules: BackgroundJob;
  readonly #retention: BackgroundJob;
  readonly #statistics: BackgroundJob;
  readonly #scheduler: Scheduler;

  constructor(deps: SchedulerDeps) {
    const { db, telemetry } = deps;
    this.#scheduler = new Scheduler(deps);
    this.schedules = backgroundJob(telemetry, () => this.#scheduler.update());
    this.#statistics = backgroundJob(telemetry, statisticsKeeper(db));
    this.#retention = backgroundJob(telemetry, async () => {
      const hasMore = await expireKeptSignals(deps);
      if ((await applyRetention(deps)) || hasMore) void this.#retention.request();
    });
  }

  get jobs(): BackgroundJob[] {
    return [this.#retention, this.schedules, this.#statistics, ...this.#scheduler.jobs];
  }

  /** Returns the timers, for the caller to clear. */
  async start(): Promise<NodeJS.Timeout[]> {
    await this.schedules.request();
    void this.#retention.request();
    const runFrequent = (): void => {
      void this.#statistics.request();
      this.#scheduler.retryOverdue();
    };
    return [
      setInterval(runFrequent, FREQUENT_INTERVAL_MS),
      setInterval(() => void this.catchUp(), RARE_INTERVAL_MS),
    ];
  }

  async catchUp(): Promise<void> {
    this.#scheduler.retryOverdue();
    await Promise.all([this.#retention.request(), this.schedules.request()]);
  }

  stop(): Promise<void> {
    return this.#scheduler.stop();
  }
}
