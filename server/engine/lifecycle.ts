import { setTimeout as sleep } from "node:timers/promises";
import type { WorkflowDefinition } from "../../sdk/format/definition.js";
import { isWorkflow, type Workflow, workflowOf } from "../../sdk/format/workflow.js";
import type { Logger } from "../nodes/behaviour.js";
import { openDatabase } from "../store/open.js";
import { load } from "./catalog/deploy.js";
import { systemClock } from "./clock.js";
import { Core } from "./core.js";
import type { EngineOptions } from "./options.js";
import { forCaller } from "./refusals.js";
import { safeLogger } from "./safe-logger.js";
import { type Settings, settingsOf } from "./settings.js";

const HAND_OVER_POLL_MS = 5;
// Past the grace, how long the last commits get. If the database is down, recovery does the rest.
const LAST_COMMITS_MS = 10_000;

async function defaultLogger(): Promise<Logger> {
  const { pino } = await import("pino");
  return pino<never, false>({ name: "millrace", level: "warn" }, process.stderr);
}

export function asWorkflow(given: Workflow | WorkflowDefinition): Workflow {
  return isWorkflow(given) ? given : workflowOf(given);
}

/** Opens the database, loads the workflows, recovers what a dead predecessor left and begins to work. */
export async function startCore(options: EngineOptions, overrides: Partial<Settings> = {}): Promise<Core> {
  const settings = { ...settingsOf(options), ...overrides };
  const logger = safeLogger(options.logger ?? (await defaultLogger()));
  const core = new Core(await openDatabase(options), settings, options.clock ?? systemClock, logger);
  try {
    await core.catalog.refresh();
    await load(core, (options.workflows ?? []).map(asWorkflow));
    await core.upkeep.start();
    // No sooner, since a survey in the middle of starting would take the same lease a second time.
    core.changes.listen(() => void core.upkeep.survey.request());
    return core;
  } catch (error) {
    await stopCore(core, 0);
    throw forCaller(error);
  }
}

async function within(milliseconds: number, work: Promise<unknown>): Promise<void> {
  const done = new AbortController();
  await Promise.race([work, sleep(milliseconds, undefined, { signal: done.signal })]).finally(() =>
    done.abort(),
  );
}

/** Takes no new work, gives attempts `graceMs` to finish and hands every execution back. */
export async function stopCore(core: Core, graceMs: number): Promise<void> {
  const { worker, upkeep, admission, changes, telemetry, connection } = core;
  worker.handOver(graceMs);
  const deadline = performance.now() + graceMs + LAST_COMMITS_MS;
  while ((worker.size > 0 || worker.isBusy) && performance.now() < deadline) await sleep(HAND_OVER_POLL_MS);
  core.isClosed = true;
  const leave = async (): Promise<void> => {
    await admission.rounds.request();
    await upkeep.stop();
    worker.stop();
    await upkeep.membership.leave();
  };
  await within(
    LAST_COMMITS_MS,
    leave().catch((error: unknown) => telemetry.backgroundError(error)),
  );
  worker.stop();
  void upkeep.stop();
  upkeep.membership.lose();
  await within(LAST_COMMITS_MS, changes.close());
  await connection.close();
}
