import { quote } from "../../../sdk/format/problem.js";
import { functionNames } from "../../../sdk/format/references.js";
import type { Workflow } from "../../../sdk/format/workflow.js";
import { ExecutionError } from "../../../sdk/model/execution-error.js";
import { describeCause } from "../../../sdk/model/failure.js";
import { createHandle, type ExecutionHandle } from "../../../sdk/model/handle.js";
import { engineOn } from "../../engine/create-engine.js";
import type { Operations } from "../../engine/operations.js";
import { startParts } from "../../engine/start-stop.js";
import type { Database } from "../../store/database.js";
import { readJsonFlag } from "../flags/json-flag.js";
import { loadSomeWorkflows } from "../loading/load-workflows.js";
import { currentWorkflows, pickWorkflow } from "../loading/pick-workflow.js";
import { attendToWaits } from "../running/ask-signal.js";
import { awaitEndings } from "../running/await-endings.js";
import { guardProcess, whenFired } from "../serving/lifetime.js";
import { createLogger, type LogFlags } from "../terminal/log.js";
import { printJsonArray } from "../terminal/output.js";
import { placeOf } from "../terminal/place.js";
import { showProgress } from "../terminal/progress.js";

export interface RunFlags extends LogFlags {
  readonly workflow?: string;
  readonly input?: string;
  readonly databaseUrl?: string;
  readonly allowCommand?: readonly string[];
  readonly maxMessageSize?: number;
}

interface Attendance {
  readonly db: Database;
  readonly operations: Operations;
  readonly stop: AbortSignal;
  /** Whether the database outlasts the command. */
  readonly isKept: boolean;
}

export async function run(path: string, flags: RunFlags): Promise<void> {
  const input = await readJsonFlag("--input", flags.input);
  const workflows = await loadSomeWorkflows([path], { selfContained: !flags.databaseUrl });
  const { id: workflowId, namespace } = pickWorkflow(workflows, flags.workflow);
  for (const workflow of currentWorkflows(workflows)) requireCode(workflow);

  const logger = createLogger(flags);
  const options = {
    workflows,
    databaseUrl: flags.databaseUrl,
    dataDir: ":memory:",
    allowCommands: flags.allowCommand,
    maxMessageBytes: flags.maxMessageSize,
    logger,
  };
  const parts = await startParts(options, { role: "temporary" });
  const engine = await engineOn(parts);
  const stop = guardProcess(logger);
  try {
    const { operations } = engine;
    const execution = createHandle(operations, (await operations.start({ workflowId, namespace, input })).id);
    await attend(execution, { db: parts.db, operations, stop, isKept: Boolean(flags.databaseUrl) });
    await printJsonArray(await execution.results());
  } catch (error) {
    if (!(error instanceof ExecutionError) || !error.failure) throw error;
    const place = placeOf(error.failure.stack);
    const lines = [error.message, ...error.failure.causes.map(describeCause)];
    throw new Error((place ? [...lines, `It was thrown at ${place}.`] : lines).join("\n"));
  } finally {
    await engine.close();
  }
}

/**
 * Stays with the execution until it has ended and its undo and `onEnd` have run. Ctrl-C cancels it, so that no step or
 * program is left running. So does a signal that cannot be asked for, unless the database keeps the execution.
 */
async function attend(
  execution: ExecutionHandle,
  { db, operations, stop, isKept }: Attendance,
): Promise<void> {
  const done = new AbortController();
  const progress = showProgress(execution, { abortSignal: done.signal });
  const asking = new AbortController();
  let unanswered: { readonly error: unknown } | undefined;
  try {
    await Promise.race([
      progress,
      whenFired(stop),
      attendToWaits(operations, execution.id, asking.signal).catch((error: unknown) => {
        if (isKept || asking.signal.aborted) throw error;
        unanswered = { error };
      }),
    ]).finally(() => asking.abort());
    if (stop.aborted || unanswered) await execution.cancel();
    await progress;
    await awaitEndings(db, operations, execution.id);
    if (unanswered) throw unanswered.error;
  } finally {
    done.abort();
  }
}

/** Without this check, the execution would wait for ever for a server that has the code. */
function requireCode({ id, definition, functions }: Workflow): void {
  const missing = functionNames(definition).find((name) => !functions.has(name));
  if (missing === undefined) return;
  throw new Error(
    `Workflow ${quote(id)} calls the function ${quote(missing)}, which JSON cannot hold. ` +
      "Run the TypeScript file that it was compiled from.",
  );
}
