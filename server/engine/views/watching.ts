import { setTimeout as sleep } from "node:timers/promises";
import type { ExecutionReport } from "../../../sdk/model/backend.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { isOutage } from "../../store/database-error.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { Core } from "../core.js";
import { lastPosition } from "../journal/head.js";
import { requireExecution } from "../refusals.js";
import { isAboutToResume } from "../upkeep/auto-resume.js";
import { blockedBy } from "./blocked-by.js";
import { summaryOf } from "./executions.js";
import { readNodeRuns } from "./node-runs.js";
import { outputOf } from "./output.js";

// Changes within this time reach a watcher of the whole execution as one.
const COALESCE_MS = 25;

/** Whether it has ended, and no successor is about to appear. */
export function isSettled(core: Core, execution: ExecutionRow): boolean {
  return execution.endedAt !== null && !isAboutToResume(core, execution);
}

/** Reads that an outage only delays: the watcher's bell is rung again by the next poll. */
export async function unlessOutage<Value>(read: Promise<Value>): Promise<Value | undefined> {
  try {
    return await read;
  } catch (error) {
    if (isOutage(error)) return undefined;
    throw error;
  }
}

/** The execution's row now, and again whenever anything of it may have changed. */
export async function* changesTo(
  core: Core,
  id: string,
  signal?: AbortSignal,
): AsyncGenerator<ExecutionRow, void> {
  const bell = core.changes.watch(id);
  try {
    while (!signal?.aborted) {
      const execution = await unlessOutage(requireExecution(core, id));
      if (execution) yield execution;
      await bell.heard(signal);
    }
  } finally {
    core.changes.unwatch(id, bell);
  }
}

/** Waits for an execution's end, or for whatever `isDone` asks of it then. Gives it as it is when `signal` fires. */
export async function awaitRow(
  core: Core,
  id: string,
  isDone: (row: ExecutionRow) => boolean,
  signal?: AbortSignal,
): Promise<ExecutionRow> {
  const bell = core.changes.watch(id, true);
  try {
    // What this server holds has not ended, so there is nothing to read yet.
    if (core.worker.holds(id)) await bell.heard(signal);
    while (!signal?.aborted) {
      const execution = bell.finalRow ?? (await unlessOutage(requireExecution(core, id)));
      if (execution && isDone(execution)) return execution;
      await bell.heard(signal);
    }
    return await requireExecution(core, id);
  } finally {
    core.changes.unwatch(id, bell);
  }
}

export async function awaitEnd(
  core: Core,
  id: string,
  signal?: AbortSignal,
  withResults = false,
): Promise<ExecutionReport> {
  const execution = await awaitRow(core, id, (row) => isSettled(core, row), signal);
  if (!withResults || execution.status !== "SUCCESS") return summaryOf(execution);
  return {
    ...summaryOf(execution),
    results: await unlessOutage(outputOf(core, execution, undefined, { first: 1 })),
  };
}

export async function* watchExecution(
  core: Core,
  id: string,
  signal?: AbortSignal,
): AsyncGenerator<ExecutionSummary, void> {
  let shown = "";
  for await (const execution of changesTo(core, id, signal)) {
    if (isAboutToResume(core, execution)) continue;
    const seen = await unlessOutage(Promise.all([readNodeRuns(core, execution), blockedBy(core, id)]));
    if (!seen) continue;
    const state = `${execution.status} ${execution.continuedAs} ${lastPosition(seen[0].heads)} ${seen[1]}`;
    if (state === shown) continue;
    shown = state;
    yield summaryOf(execution);
    if (execution.endedAt !== null) return;
    await sleep(COALESCE_MS);
  }
}
