import { setTimeout as sleep } from "node:timers/promises";
import type { StartRequest } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { NewExecution } from "../../store/insert-executions.js";
import type { Admission } from "../admission/admission.js";
import { summaryOf } from "../base/executions.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import type { Worker } from "../worker/worker.js";
import { findEarlier, joinDebounced } from "./debounce.js";
import { type KeyedStartDeps, startPastHolder } from "./keyed-start.js";
import { type PrepareDeps, prepareStart } from "./prepare-start.js";

export interface StartDeps extends PrepareDeps, KeyedStartDeps {
  readonly admission: Admission;
  readonly worker: Pick<Worker, "start">;
}

const FIRST_RETRY_MS = 5;
const LONGEST_RETRY_MS = 100;
const LONGEST_WAIT_MS = 20_000;

/** Writes it in the way that nearly all are written. Returns undefined if its idempotency key or its key is in the way. */
async function create(
  deps: StartDeps,
  workflow: CompiledWorkflow,
  execution: NewExecution,
): Promise<NewExecution | undefined> {
  const { keyId, awaits } = execution;
  if (awaits !== null) {
    const created = keyId === null ? await deps.worker.start(workflow, execution) : undefined;
    if (created) deps.wakeups.emit("delayedUntil", created.startAt ?? created.createdAt);
    return created;
  }
  if (!deps.admission.appliesTo(workflow.plan.definition)) return deps.worker.start(workflow, execution);
  // A limit must not refuse a start that is about the holder of its key.
  if (keyId !== null && (await deps.reads.key(keyId)).holders.length > 0) return undefined;
  return deps.admission.start(execution);
}

/** Finds what is in a start's way, and uses that or gets past it. Returns undefined if it must be tried again. */
async function startPastOthers(
  deps: StartDeps,
  workflow: CompiledWorkflow,
  execution: NewExecution,
  request: StartRequest,
  sender: Sender | undefined,
): Promise<ExecutionRow | undefined> {
  const { keyId } = execution;
  const { debounce } = workflow.plan.definition;
  const [holder] = keyId === null ? [] : (await deps.reads.key(keyId)).holders;
  // Read second, since the holder may be this same start, sent twice, or the execution that it is to join.
  const other = await (debounce
    ? joinDebounced(deps, execution, debounce, sender)
    : findEarlier(deps, execution));
  // Admission may have put it in a queue the last time.
  const fresh = { ...execution, slotQueue: null };
  return (
    other ??
    (keyId === null
      ? create(deps, workflow, fresh)
      : startPastHolder(deps, workflow, fresh, request, holder, sender))
  );
}

export async function start(
  deps: StartDeps,
  request: StartRequest,
  sender?: Sender,
): Promise<ExecutionSummary> {
  const [workflow, execution] = await prepareStart(deps, request);
  const created = execution.debounceId === null && (await create(deps, workflow, execution));
  if (created) return summaryOf(created);
  const deadline = performance.now() + LONGEST_WAIT_MS;
  for (
    let delay = FIRST_RETRY_MS;
    performance.now() < deadline;
    delay = Math.min(2 * delay, LONGEST_RETRY_MS)
  ) {
    const started = await startPastOthers(deps, workflow, execution, request, sender);
    if (started) return summaryOf(started);
    await sleep(delay);
  }
  throw new MillraceError(
    "UNAVAILABLE",
    "An open transaction has a start with the same key or idempotency key, or the key keeps passing from one execution to another. Try again.",
  );
}
