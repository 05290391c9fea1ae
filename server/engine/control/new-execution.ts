import { v7 as orderedId } from "uuid";
import { compileExpression } from "../../../sdk/expression/index.js";
import { type Json, type JsonText, parseJson } from "../../../sdk/format/json.js";
import { encodePayload } from "../../../sdk/format/payload.js";
import { didYouMean, quote } from "../../../sdk/format/problem.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { describeFailure } from "../../nodes/failure.js";
import { isPromiseLike } from "../../nodes/functions.js";
import type { NewExecution } from "../../store/insert-executions.js";
import type { CompiledWorkflow } from "../catalog/program.js";
import type { Core } from "../core.js";
import { inEmptyContext } from "../empty-context.js";
import { digest, EMPTY_INPUT, lackingCode, parseOmittedInput, parseWith } from "./caller-data.js";

export async function requireCurrent(
  core: Core,
  namespace: string,
  workflowId: string,
): Promise<CompiledWorkflow> {
  const { catalog } = core;
  // It may have been deployed through another server a moment ago.
  if (!catalog.current(namespace, workflowId)) await core.upkeep.survey.request();
  const listing = catalog.current(namespace, workflowId);
  if (listing) return catalog.program(listing.id);
  const hint =
    didYouMean(
      workflowId,
      catalog.currentListings(namespace).map((known) => known.workflowId),
    ) || ".";
  throw new MillraceError(
    "NOT_FOUND",
    `The namespace ${quote(namespace)} has no workflow ${quote(workflowId)}${hint}`,
  );
}

/** A row for an execution that nothing sets apart: queued, admitted and with no relatives. */
export function blankExecution(core: Core, program: CompiledWorkflow, input: JsonText): NewExecution {
  const createdAt = core.clock.now();
  const { deadlineMs } = program.plan.definition;
  return {
    id: orderedId(),
    definitionId: program.definitionId,
    namespace: program.namespace,
    workflowId: program.workflowId,
    version: program.version,
    status: "QUEUED",
    priority: 0,
    input,
    parsedInput: null,
    inputOmitted: null,
    metadata: null,
    idempotencyKey: null,
    startedBy: null,
    tokenSubject: null,
    error: null,
    createdAt,
    endedAt: null,
    deadlineAt: deadlineMs === undefined ? null : createdAt + deadlineMs,
    owner: null,
    wakeAt: null,
    unsettled: false,
    queuedFor: null,
    concurrencyKey: null,
    concurrencyLimit: null,
    inheritsSlot: null,
    ancestorIds: null,
    parentId: null,
    depth: 0,
    originId: null,
    firstId: null,
    fork: null,
    inherited: 0,
    epochs: null,
    stalls: 0,
  };
}

/** The same, with the input checked against the workflow's schema and its `concurrency` key worked out. */
export async function checkedExecution(
  core: Core,
  program: CompiledWorkflow,
  input: JsonText | undefined,
): Promise<NewExecution> {
  const { maxMessageBytes } = core.settings;
  const execution = blankExecution(core, program, input ?? EMPTY_INPUT);
  if (input === undefined) execution.inputOmitted = true;
  if (program.schemas.input !== null) {
    const schema = program.code?.inputSchema;
    if (!schema) throw lackingCode(program);
    const parsed = await (input === undefined
      ? parseOmittedInput(schema, maxMessageBytes)
      : parseWith(schema, "The input", input, maxMessageBytes));
    if (parsed !== execution.input) execution.parsedInput = parsed;
  }
  const { concurrency } = program.plan.definition;
  if (concurrency) {
    execution.concurrencyKey = digest(
      keyOf(program, execution.parsedInput ?? execution.input, maxMessageBytes),
    );
    execution.concurrencyLimit = concurrency.limit;
  }
  return execution;
}

function keyOf(program: CompiledWorkflow, input: JsonText, maxBytes: number): Json {
  const key = program.plan.definition.concurrency?.key;
  if (key === undefined) return null;
  if (typeof key !== "string" && !program.isRunnable) throw lackingCode(program);
  try {
    const payload = parseJson(input);
    if (typeof key === "string") return compileExpression(key)({ payload });
    const value = inEmptyContext(() => (program.functions.get(key.$fn) as (input: Json) => unknown)(payload));
    // It is refused below, and a rejection that nobody handles would end the process.
    if (isPromiseLike(value)) value.then(undefined, () => {});
    return parseJson(encodePayload(value, maxBytes));
  } catch (error) {
    const { message } = describeFailure(error, "");
    throw new MillraceError(
      "BAD_INPUT",
      `The workflow's concurrency key cannot be worked out from this input: ${message}`,
    );
  }
}
