import { compileExpression } from "../../../sdk/expression/index.js";
import { type Json, type JsonText, parseJson } from "../../../sdk/format/json.js";
import { encodePayload } from "../../../sdk/format/payload.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { describeFailure } from "../../nodes/failure.js";
import { isPromiseLike } from "../../nodes/functions.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { newExecution } from "../../store/insert-executions.js";
import { inEmptyContext } from "../base/empty-context.js";
import type { Services } from "../base/services.js";
import { digest, EMPTY_INPUT, parseOmittedInput, parseWith } from "../base/user-data.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { missingCode } from "../catalog/compiled-workflow.js";

type Deps = Pick<Services, "clock" | "newId" | "settings">;

/** The row of a new execution that is ready to be claimed, and has no parent or origin. */
export function blankExecution(
  { clock, newId }: Pick<Deps, "clock" | "newId">,
  workflow: CompiledWorkflow,
  input: JsonText,
): NewExecution {
  const createdAt = clock.now();
  const { definitionId, namespace, workflowId, version, plan } = workflow;
  const { deadlineMs } = plan.definition;
  const deadlineAt = deadlineMs === undefined ? null : createdAt + deadlineMs;
  return newExecution({
    id: newId(),
    definitionId,
    namespace,
    workflowId,
    version,
    status: "QUEUED",
    priority: 0,
    input,
    createdAt,
    deadlineAt,
  });
}

/** The same, with the input checked against the workflow's schema and its `concurrency` key worked out. */
export async function checkedExecution(
  deps: Deps,
  workflow: CompiledWorkflow,
  input: JsonText | undefined,
): Promise<NewExecution> {
  const { maxMessageBytes } = deps.settings;
  const execution = blankExecution(deps, workflow, input ?? EMPTY_INPUT);
  if (input === undefined) execution.inputOmitted = true;
  if (workflow.schemas.input !== null) {
    const schema = workflow.code?.inputSchema;
    if (!schema) throw missingCode(workflow);
    const parsed = await (input === undefined
      ? parseOmittedInput(schema, maxMessageBytes)
      : parseWith(schema, "The input", input, maxMessageBytes));
    if (parsed !== execution.input) execution.parsedInput = parsed;
  }
  const { concurrency } = workflow.plan.definition;
  if (concurrency) {
    execution.concurrencyKey = digest(
      keyOf(workflow, (execution.parsedInput ?? execution.input) as JsonText, maxMessageBytes),
    );
    execution.concurrencyLimit = concurrency.limit;
  }
  return execution;
}

function keyOf(workflow: CompiledWorkflow, input: JsonText, maxBytes: number): Json {
  const key = workflow.plan.definition.concurrency?.key;
  if (key === undefined) return null;
  if (typeof key !== "string" && !workflow.isRunnable) throw missingCode(workflow);
  try {
    const payload = parseJson(input);
    if (typeof key === "string") return compileExpression(key)({ payload });
    const value = inEmptyContext(() =>
      (workflow.functions.get(key.$fn) as (input: Json) => unknown)(payload),
    );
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
