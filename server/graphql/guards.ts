import type { DeployedWorkflow } from "../../sdk/model/backend.js";
import { MillraceError, unknownExecution } from "../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../sdk/model/execution.js";
import type { ExecutionFilter, ExecutionQuery } from "../../sdk/model/filters.js";
import type { Access, Action, Permission } from "./access.js";
import { ACTIONS } from "./access.js";
import type { Context } from "./context.js";

// Every execution that a resolver returns has passed a check in this file, so its own fields need none.

/** The message names only what the caller named, so that it reveals nothing about an execution. */
function forbidden({ action, namespace, workflowId, execution }: Permission): MillraceError {
  const where = namespace === undefined ? "" : ` in namespace "${namespace}"`;
  const hasObject = ACTIONS[action].minimumRole === "OPERATOR" || action === "erase";
  const workflow = hasObject ? (workflowId === undefined ? " executions" : ` workflow "${workflowId}"`) : "";
  const target = execution ? ` execution ${execution.id}` : workflow + where;
  return new MillraceError("FORBIDDEN", `You are not allowed to ${ACTIONS[action].verb}${target}.`);
}

export function on(execution: ExecutionSummary, action: Action, signal?: string): Permission {
  return { action, namespace: execution.namespace, workflowId: execution.workflowId, execution, signal };
}

export async function demand({ access }: Context, permission: Permission): Promise<void> {
  if (!(await access.allowsOrThrows(permission))) throw forbidden(permission);
}

export function demandOutputs({ access }: Context): void {
  if (access.viewer.outputs) return;
  throw new MillraceError(
    "FORBIDDEN",
    "You may see statuses, progress and results, but not what passes between nodes.",
  );
}

/** Returns the execution. Throws if it does not exist, or if the caller may not perform the action on it. */
export async function demandExecution(
  context: Context,
  id: string,
  action: Action = "read",
  signal?: string,
): Promise<ExecutionSummary> {
  context.budget.spend(1);
  const execution = await context.operations.execution(id);
  if (!execution) throw unknownExecution(id);
  await demand(context, on(execution, action, signal));
  return execution;
}

/** Returns the execution, or null if it does not exist or the caller may not see it. */
export async function visibleExecution(
  context: Context,
  id: string | null,
): Promise<ExecutionSummary | null> {
  if (id === null) return null;
  context.budget.spend(1);
  return readableExecution(context, id);
}

/** Like `visibleExecution`, for an execution that is not part of the answer and so does not count towards its size. */
export async function readableExecution(
  { operations, access }: Context,
  id: string,
): Promise<ExecutionSummary | null> {
  const execution = await operations.execution(id);
  return execution && (await access.allows(on(execution, "read"))) ? execution : null;
}

/** Checks that the caller may ask for this list, and confines it to the caller's namespaces. */
export async function demandList<Filter extends ExecutionFilter>(
  context: Context,
  filter: Filter,
): Promise<Filter & Pick<ExecutionQuery, "within">> {
  await demand(context, { action: "list", namespace: filter.namespace, workflowId: filter.workflowId });
  return confined(context, filter);
}

export function confined<Filter>(
  { access }: Context,
  filter: Filter,
): Filter & Pick<ExecutionQuery, "within"> {
  return { ...filter, within: access.viewer.namespaces ?? undefined };
}

export function readableWorkflows(
  access: Access,
  workflows: readonly DeployedWorkflow[],
): Promise<DeployedWorkflow[]> {
  return keep(workflows, ({ id, namespace }) =>
    access.allows({ action: "readWorkflow", namespace, workflowId: id }),
  );
}

/** Filters with an async test. All tests start at once, so that their reads are batched. */
export async function keep<Item>(items: readonly Item[], test: (item: Item) => unknown): Promise<Item[]> {
  const verdicts = await Promise.all(items.map((item) => test(item)));
  return items.filter((_, index) => verdicts[index]);
}
