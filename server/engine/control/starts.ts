import { isRecord, type JsonObject, parseJson } from "../../../sdk/format/json.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { StartRequest } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import type { Core } from "../core.js";
import { requireJson } from "../refusals.js";
import { summaryOf } from "../views/executions.js";
import { digestOfKey } from "./caller-data.js";
import { checkedExecution, requireCurrent } from "./new-execution.js";

// Every message carries its own copy of the metadata.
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

export async function start(core: Core, request: StartRequest): Promise<ExecutionSummary> {
  const { workflowId, namespace = DEFAULT_NAMESPACE, input, priority = 0, metadata, by } = request;
  if (typeof workflowId !== "string") throw new MillraceError("BAD_INPUT", "A start needs a workflowId.");
  const { maxMessageBytes } = core.settings;
  const inputText = input === undefined ? undefined : requireJson("The input", input, maxMessageBytes);
  const program = await requireCurrent(core, namespace, workflowId);
  const execution = await checkedExecution(core, program, inputText);
  execution.priority = requirePriority(priority);
  execution.metadata = metadata === undefined ? null : requireMetadata(metadata);
  execution.idempotencyKey = digestOfKey(request.idempotencyKey);
  execution.startedBy = by ?? null;
  execution.tokenSubject = request.tokenSubject ?? null;
  const created = await (core.admission.applies(program)
    ? core.admission.start(execution)
    : core.worker.start(program, execution));
  if (created) return summaryOf({ ...created, continuedAs: null });
  const earlier = await core.reads.byKey(execution);
  // Retention may have removed it in between, which frees the key.
  return earlier ? summaryOf(earlier) : start(core, request);
}
