import { isRecord, type JsonObject, type JsonText, parseJson } from "../../../sdk/format/json.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { StartRequest } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import type { Admission } from "../admission/admission.js";
import { requireJson } from "../base/errors.js";
import { summaryOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { digestOfKey } from "../base/user-data.js";
import type { Catalog } from "../catalog/catalog.js";
import { requireCurrent, unknownWorkflow } from "../catalog/workflows.js";
import { storedParsedInput } from "../journal/inputs.js";
import type { Worker } from "../worker/worker.js";
import { checkedExecution } from "./new-execution.js";

export interface StartDeps extends Pick<Services, "clock" | "newId" | "settings" | "reads"> {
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

export async function start(deps: StartDeps, request: StartRequest): Promise<ExecutionSummary> {
  const { workflowId, namespace = DEFAULT_NAMESPACE, input, priority = 0, metadata, by } = request;
  if (typeof workflowId !== "string") throw new MillraceError("BAD_INPUT", "A start needs a workflowId.");
  const { maxMessageBytes } = deps.settings;
  const inputText = input === undefined ? undefined : requireJson("The input", input, maxMessageBytes);
  const workflow = await requireCurrent(deps, { namespace, workflowId });
  const execution = await checkedExecution(deps, workflow, inputText);
  // The schema may have taken a while, and the workflow may have been removed meanwhile.
  if (workflow.schemas.input !== null && !deps.catalog.current(workflow))
    throw unknownWorkflow(deps, workflow);
  execution.parsedInput &&= storedParsedInput(execution.input, execution.parsedInput as JsonText);
  execution.priority = requirePriority(priority);
  execution.metadata = metadata === undefined ? null : requireMetadata(metadata);
  execution.idempotencyKey = digestOfKey(request.idempotencyKey);
  execution.startedBy = by ?? null;
  execution.tokenSubject = request.tokenSubject ?? null;
  const created = await (deps.admission.appliesTo(workflow.plan.definition)
    ? deps.admission.start(execution)
    : deps.worker.start(workflow, execution));
  if (created) return summaryOf(created);
  const earlier = await deps.reads.byKey(execution);
  // Retention may have removed it in between, which frees the key.
  return earlier ? summaryOf(earlier) : start(deps, request);
}
