import { isRecord, type JsonObject, type JsonText, parseJson } from "../../../sdk/format/json.js";
import { oneOf, quote } from "../../../sdk/format/problem.js";
import { type Time, toTime } from "../../../sdk/format/time.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import { IF_RUNNING, type StartRequest } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { requireTags } from "../../../sdk/model/keys-and-tags.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { requireJson } from "../base/errors.js";
import type { Services } from "../base/services.js";
import { traceStart } from "../base/trace-context.js";
import { digestOfKey } from "../base/user-data.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { requireCurrent, unknownWorkflow } from "../catalog/workflows.js";
import { storedParsedInput } from "../journal/inputs.js";
import { addKeyAndTags, checkedExecution, debounceIdOf } from "./new-execution.js";

export interface PrepareDeps extends Pick<Services, "clock" | "newId" | "settings"> {
  readonly catalog: Catalog;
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

/** Checks a start, and makes the row of its execution. */
export async function prepareStart(
  deps: PrepareDeps,
  request: StartRequest,
): Promise<[CompiledWorkflow, NewExecution]> {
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
  const { debounce } = workflow.plan.definition;
  if (debounce && startAt !== undefined)
    throw new MillraceError(
      "BAD_INPUT",
      `startAt cannot be used with ${quote(workflowId)}, whose debounce says when it begins.`,
    );
  if (debounce) execution.debounceId = debounceIdOf(deps, workflow, execution);
  const beginsAt = debounce ? new Date(execution.createdAt + debounce.periodMs) : startAt;
  if (beginsAt !== undefined) delayUntil(execution, beginsAt);
  // It goes to admission only when it is unpaused.
  if (execution.paused !== null) execution.awaits = "time";
  execution.parsedInput &&= storedParsedInput(execution.input, execution.parsedInput as JsonText);
  execution.priority = requirePriority(priority);
  execution.metadata = metadata === undefined ? null : requireMetadata(metadata);
  execution.idempotencyKey = digestOfKey(request.idempotencyKey);
  execution.startedBy = by ?? null;
  execution.tokenSubject = request.tokenSubject ?? null;
  execution.traceContext = traceStart(execution, request);
  return [workflow, execution];
}
