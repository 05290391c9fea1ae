import { compileExpression } from "../../../sdk/expression/index.js";
import { isFunctionReference } from "../../../sdk/format/definition.js";
import { type Json, type JsonText, parseJson } from "../../../sdk/format/json.js";
import type { Expression } from "../../../sdk/format/node-types/index.js";
import { encodePayload } from "../../../sdk/format/payload.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Tags } from "../../../sdk/model/execution.js";
import { requireKey, requireTags } from "../../../sdk/model/keys-and-tags.js";
import { describeFailure } from "../../nodes/failure.js";
import { isPromiseLike } from "../../nodes/functions.js";
import { digest } from "../../store/digest.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { newExecution } from "../../store/insert-executions.js";
import { keyIdOf } from "../../store/keys.js";
import { inEmptyContext } from "../base/empty-context.js";
import { endFlagsOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { EMPTY_INPUT, parseOmittedInput, parseWith } from "../base/user-data.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { missingCode } from "../catalog/compiled-workflow.js";

interface Deps extends Pick<Services, "clock" | "newId" | "settings"> {
  readonly catalog: Catalog;
}

/** The row of a new execution that is ready to be claimed unless its workflow is paused, and has no parent or origin. */
export function blankExecution(
  { clock, newId, catalog }: Omit<Deps, "settings">,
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
    paused: catalog.stored.isPaused(workflow) ? "UNCHECKED" : null,
    priority: 0,
    input,
    createdAt,
    deadlineAt,
    ...endFlagsOf(plan.definition),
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
    const { key } = concurrency;
    execution.concurrencyKey = digest(
      key === undefined
        ? null
        : fromInput(deps, workflow, execution, "concurrency key", (evaluate) => evaluate(key)),
    );
    execution.concurrencyLimit = concurrency.limit;
  }
  return execution;
}

/** Gives a checked execution its workflow's key, unless it has one, and tags. Those `over` win over the workflow's, and those `under` lose. */
export function addKeyAndTags(
  deps: Pick<Deps, "settings">,
  workflow: CompiledWorkflow,
  execution: NewExecution,
  { under, over }: Partial<Record<"under" | "over", Tags | null>>,
): void {
  const { key, tags } = workflow.plan.definition;
  if (key !== undefined)
    execution.key ??= fromInput(deps, workflow, execution, "key", (evaluate) => requireKey(evaluate(key)));
  if (execution.key !== null) execution.keyId = keyIdOf(workflow, execution.key);
  if (!tags && !under && !over) return;
  const evaluateAll = (evaluate: Evaluate): unknown =>
    isFunctionReference(tags)
      ? evaluate(tags)
      : Object.fromEntries(Object.entries(tags ?? {}).map(([name, each]) => [name, evaluate(each)]));
  const own = fromInput(deps, workflow, execution, "tags", (evaluate) => requireTags(evaluateAll(evaluate)));
  const all = { ...under, ...own, ...over };
  if (Object.keys(all).length > 0) execution.tags = all;
}

/** The same for all the starts that make one execution. They have one key too, if the workflow has keys. */
export function debounceIdOf(
  deps: Pick<Deps, "settings">,
  workflow: CompiledWorkflow,
  execution: NewExecution,
): string {
  const source = workflow.plan.definition.debounce?.key;
  const key =
    source === undefined
      ? null
      : fromInput(deps, workflow, execution, "debounce key", (evaluate) => requireKey(evaluate(source)));
  return digest([workflow.namespace, workflow.workflowId, key, execution.key]);
}

type Evaluate = (source: Expression) => Json;

/** Works something out from the input. Whatever goes wrong refuses the input. */
function fromInput<Value>(
  { settings }: Pick<Deps, "settings">,
  workflow: CompiledWorkflow,
  execution: NewExecution,
  what: string,
  workOut: (evaluate: Evaluate) => Value,
): Value {
  let isCodeMissing = false;
  const evaluate: Evaluate = (source) => {
    const payload = parseJson((execution.parsedInput ?? execution.input) as JsonText);
    if (typeof source === "string") return compileExpression(source)({ payload });
    isCodeMissing = !workflow.isRunnable;
    const value = inEmptyContext(() =>
      (workflow.functions.get(source.$fn) as (input: Json) => unknown)(payload),
    );
    // It is refused below, and a rejection that nobody handles would end the process.
    if (isPromiseLike(value)) value.then(undefined, () => {});
    return parseJson(encodePayload(value, settings.maxMessageBytes));
  };
  try {
    return workOut(evaluate);
  } catch (error) {
    if (isCodeMissing) throw missingCode(workflow);
    const { message } = describeFailure(error, "");
    throw new MillraceError(
      "BAD_INPUT",
      `The workflow's ${what} cannot be worked out from this input: ${message}`,
    );
  }
}
