import { isRecord, type JsonObject, type JsonText, parseJson } from "../../../sdk/format/json.js";
import { oneOf, quote } from "../../../sdk/format/problem.js";
import { type Time, toTime } from "../../../sdk/format/time.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import { IF_RUNNING, type StartRequest } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { requireTags } from "../../../sdk/model/keys-and-tags.js";
import type { NewExecution } from "../../store/insert-executions.js";
import type { Admission } from "../admission/admission.js";
import { requireJson } from "../base/errors.js";
import { summaryOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { digestOfKey } from "../base/user-data.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { requireCurrent, unknownWorkflow } from "../catalog/workflows.js";
import { storedParsedInput } from "../journal/inputs.js";
import type { Worker } from "../worker/worker.js";
import { type KeyedStartDeps, startPastHolder } from "./keyed-start.js";
import { addKeyAndTags, checkedExecution } from "./new-execution.js";

export interface StartDeps extends Pick<Services, "clock" | "newId" | "settings" | "reads">, KeyedStartDeps {
  readonly catalog: Catalog;
  readonly admission: Admission;
  readonly worker: Pick<Worker, "start">;
}

// It is read with the execution's row, and every message carries it.
const MAX_METADATA_BYTES = 64 * 1024;

function requirePriority(priority: number): number {
  if (Number.isInteger(priority) && Math.abs(priority) < 2 ** 31) return priority;
  throw new MillraceError("BAD_INPUT", `The priority must be a whole number of 32 bits, not ${priority}.`);
}

function requireMetadata(metadata: unknown): JsonObject {
  const copy = parseJson(requireJson("The metadata", metadata, MAX_METADATA_BYTES));
  if (isRecord(copy)) return copy as JsonObject;
  throw new MillraceError("BAD_INPUT", "The metadata must be an object.");
}

/** Its deadline counts from then. */
function delayUntil(execution: NewExecution, startAt: Time): void {
  try {
    execution.startAt = toTime(startAt);
  } catch (error) {
    throw new MillraceError("BAD_INPUT", `startAt ${(error as Error).message}.`);
  }
  const delayMs = execution.startAt - execution.createdAt;
  if (delayMs <= 0) return;
  execution.awaits = "time";
  if (execution.deadlineAt !== null) execution.deadlineAt += delayMs;
}

function checkIfRunning({ ifRunning }: StartRequest, { workflowId, keyId }: NewExecution): void {
  if (ifRunning === undefined) return;
  if (!IF_RUNNING.includes(ifRunning))
    throw new MillraceError("BAD_INPUT", `ifRunning must be ${oneOf(IF_RUNNING.map(quote))}.`);
  if (keyId === null)
    throw new MillraceError(
      "BAD_INPUT",
      `ifRunning needs a workflow with a key, and ${quote(workflowId)} has none.`,
    );
}

/** Writes it in the way that nearly all are written. Returns undefined if its idempotency key or its key is in the way. */
async function create(
  deps: StartDeps,
  workflow: CompiledWorkflow,
  execution: NewExecution,
): Promise<NewExecution | undefined> {
  const { keyId, awaits } = execution;
  if (awaits !== null) return keyId === null ? deps.worker.start(workflow, execution) : undefined;
  if (!deps.admission.appliesTo(workflow.plan.definition)) return deps.worker.start(workflow, execution);
  // A limit must not refuse a start that is about the holder of its key.
  if (keyId !== null && (await deps.reads.key(keyId)).holders.length > 0) return undefined;
  return deps.admission.start(execution);
}

export async function start(
  deps: StartDeps,
  request: StartRequest,
  sender?: Sender,
): Promise<ExecutionSummary> {
  const {
    workflowId,
    namespace = DEFAULT_NAMESPACE,
    input,
    priority = 0,
    metadata,
    tags,
    startAt,
    by,
  } = request;
  if (typeof workflowId !== "string") throw new MillraceError("BAD_INPUT", "A start needs a workflowId.");
  const { maxMessageBytes } = deps.settings;
  const inputText = input === undefined ? undefined : requireJson("The input", input, maxMessageBytes);
  const workflow = await requireCurrent(deps, { namespace, workflowId });
  const execution = await checkedExecution(deps, workflow, inputText);
  // The schema may have taken a while, and the workflow may have been removed meanwhile.
  if (workflow.schemas.input !== null && !deps.catalog.current(workflow))
    throw unknownWorkflow(deps, workflow);
  addKeyAndTags(deps, workflow, execution, { over: tags === undefined ? null : requireTags(tags) });
  checkIfRunning(request, execution);
  if (startAt !== undefined) delayUntil(execution, startAt);
  execution.parsedInput &&= storedParsedInput(execution.input, execution.parsedInput as JsonText);
  execution.priority = requirePriority(priority);
  execution.metadata = metadata === undefined ? null : requireMetadata(metadata);
  execution.idempotencyKey = digestOfKey(request.idempotencyKey);
  execution.startedBy = by ?? null;
  execution.tokenSubject = request.tokenSubject ?? null;
  const created = await create(deps, workflow, execution);
  if (created) {
    if (created.awaits !== null) deps.wakeups.emit("delayedUntil", created.startAt as number);
    return summaryOf(created);
  }
  if (execution.keyId !== null)
    return summaryOf(await startPastHolder(deps, workflow, execution, request, sender));
  const earlier = await deps.reads.byIdempotencyKey(execution);
  // Retention may have removed it in between, which frees the key.
  return earlier ? summaryOf(earlier) : start(deps, request, sender);
}
