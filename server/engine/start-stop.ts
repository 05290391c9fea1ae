import { setTimeout as sleep } from "node:timers/promises";
import type { WorkflowDefinition } from "../../sdk/format/definition.js";
import { isWorkflow, type Workflow, workflowOf } from "../../sdk/format/workflow.js";
import type { Logger } from "../nodes/behaviour.js";
import { openDatabase } from "../store/open.js";
import { forCaller } from "./base/errors.js";
import { safeLogger } from "./base/safe-logger.js";
import type { Settings } from "./base/settings.js";
import { type LoadOptions, loadCode } from "./catalog/load.js";
import type { EngineOptions } from "./options.js";
import { settingsOf } from "./options.js";
import { createParts, jobsOf, type Parts } from "./parts.js";
import { listenToPeers, wireWakeups } from "./wire-wakeups.js";

const HAND_OVER_POLL_MS = 5;
// How long the last commits may take after the grace period. If the database is down, recovery does the rest.
const LAST_COMMITS_MS = 10_000;

// How long a start or a load waits for holds to be brought up to date. With many executions that goes on afterwards.
const REVIEW_WAIT_MS = 500;

async function defaultLogger(): Promise<Logger> {
  const { default: pino } = await import("pino");
  return pino<never, false>({ name: "millrace", level: "warn" }, process.stderr);
}

export function asWorkflow(given: Workflow | WorkflowDefinition): Workflow {
  return isWorkflow(given) ? given : workflowOf(given);
}

/** Opens the database, loads the workflows, recovers what a dead predecessor left and begins to work. */
export async function startParts(options: EngineOptions, overrides: Partial<Settings> = {}): Promise<Parts> {
  const settings = { ...settingsOf(options), ...overrides };
  const logger = safeLogger(options.logger ?? (await defaultLogger()));
  const parts = createParts(await openDatabase(options), settings, logger, options.clock);
  const { catalog, lease, autoResume, poller, periodic, timers } = parts;
  wireWakeups(parts);
  try {
    lease.startThread();
    await poller.readDatabaseState();
    await catalog.refresh();
    await loadCode(parts, (options.workflows ?? []).map(asWorkflow));
    await lease.revokePredecessors();
    await lease.register();
    await within(REVIEW_WAIT_MS, parts.holds.job.request());
    await autoResume.job.request();
    await poller.job.request();
    timers.push(...(await periodic.start()), ...(settings.polls ? poller.startTimers() : []));
    // This comes last: a peer's wake-up causes a poll, which during start-up would register the lease twice.
    listenToPeers(parts);
    return parts;
  } catch (error) {
    await stopParts(parts, 0);
    throw forCaller(error);
  }
}

/** Loads code into a running engine. Its idle runs are parked, so that they go on with the new code. */
export async function load(
  parts: Parts,
  workflows: readonly Workflow[],
  options?: LoadOptions,
): Promise<void> {
  const { catalog, worker, holds } = parts;
  await loadCode(parts, workflows, options);
  await worker.parkIdle(
    ({ functions, definitionId, code }) =>
      functions.size > 0 && catalog.own.get(definitionId)?.workflow !== code,
  );
  await within(REVIEW_WAIT_MS, holds.reviewAll());
}

async function stopJobs(parts: Parts): Promise<void> {
  for (const timer of parts.timers) clearInterval(timer);
  parts.queueTimers.stop();
  parts.endings.stop(0);
  parts.limiter.stop();
  parts.holds.stop();
  void parts.bulk.stop();
  await Promise.all(jobsOf(parts).map((job) => job.stop()));
  await parts.periodic.stop();
}

async function within(milliseconds: number, work: Promise<unknown>): Promise<void> {
  const done = new AbortController();
  await Promise.race([work, sleep(milliseconds, undefined, { signal: done.signal })]).finally(() =>
    done.abort(),
  );
}

/** Takes no new work, gives attempts `graceMs` to finish and hands every execution back. */
export async function stopParts(parts: Parts, graceMs: number): Promise<void> {
  const { worker, endings, router, admission, lease, watchers, peers, telemetry, connection } = parts;
  worker.handOver(graceMs);
  endings.stop(graceMs);
  void router.job.stop();
  void parts.bulk.stop();
  const deadline = performance.now() + graceMs + LAST_COMMITS_MS;
  while ((worker.size + endings.size + router.size > 0 || worker.isBusy) && performance.now() < deadline)
    await sleep(HAND_OVER_POLL_MS);
  parts.isClosed = true;
  const leave = async (): Promise<void> => {
    await admission.close();
    await parts.limiter.close();
    await stopJobs(parts);
    worker.stop();
    await lease.leave();
  };
  await within(
    LAST_COMMITS_MS,
    leave().catch((error: unknown) => telemetry.backgroundError(error)),
  );
  // Again, in case the database did not answer in time.
  worker.stop();
  void stopJobs(parts);
  lease.lose();
  watchers.close();
  await within(LAST_COMMITS_MS, peers.close());
  await connection.close();
}
