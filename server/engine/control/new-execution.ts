import { v7 as orderedId } from "uuid";
import { MillraceError } from "../../../sdk/client/errors.js";
import { compileExpression } from "../../../sdk/expression/index.js";
import { type Json, type JsonText, parseJson } from "../../../sdk/format/json.js";
import { didYouMean, quote } from "../../../sdk/format/problem.js";
import { describeFailure } from "../../nodes/failure.js";
import type { NewExecution } from "../../store/insert-executions.js";
import type { Program } from "../catalog/program.js";
import type { Core } from "../core.js";
import { digest, lackingCode, parseWith } from "./caller-data.js";

export async function requireCurrent(core: Core, namespace: string, workflowId: string): Promise<Program> {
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
export function blankExecution(core: Core, program: Program, input: JsonText): NewExecution {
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
    metadata: null,
    idempotencyKey: null,
    startedBy: null,
    tokenSubject: null,
    error: null,
    createdAt: core.clock.now(),
    endedAt: null,
    owner: null,
    wakeAt: null,
    unsettled: false,
    queuedFor: null,
    concurrencyKey: null,
    concurrencyLimit: null,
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

/** The same, with the input checked against the workflow's schema. */
export async function checkedExecution(core: Core, program: Program, input: JsonText): Promise<NewExecution> {
  const execution = blankExecution(core, program, input);
  if (program.schemas.input === null) return execution;
  const schema = program.code?.inputSchema;
  if (!schema) throw lackingCode(program);
  const parsed = await parseWith(schema, "The input", input, core.settings.maxMessageBytes);
  if (parsed !== input) execution.parsedInput = parsed;
  return execution;
}

function keyOf(program: Program, input: JsonText): Json {
  const key = program.plan.definition.concurrency?.key;
  if (key === undefined) return null;
  if (typeof key !== "string" && !program.isRunnable) throw lackingCode(program);
  try {
    const payload = parseJson(input);
    if (typeof key === "string") return compileExpression(key)({ payload });
    return (program.functions.get(key.$fn) as (input: Json) => Json)(payload) ?? null;
  } catch (error) {
    const { message } = describeFailure(error, "");
    throw new MillraceError(
      "BAD_INPUT",
      `The workflow's concurrency key cannot be worked out from this input: ${message}`,
    );
  }
}

/** Puts the execution under its workflow's own concurrency limit, if there is one. */
export function applyConcurrency(program: Program, execution: NewExecution): void {
  const { concurrency } = program.plan.definition;
  if (!concurrency) return;
  execution.concurrencyKey = digest(keyOf(program, execution.parsedInput ?? execution.input));
  execution.concurrencyLimit = concurrency.limit;
}
