import type { PlanNode } from "../../../sdk/format/plan.js";
import { didYouMean, quote } from "../../../sdk/format/problem.js";
import { ownIdOf } from "../../../sdk/format/renames.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { WorkflowName } from "../../store/workflows.js";
import { requireNode } from "../base/errors.js";
import type { Catalog } from "./catalog.js";
import type { CompiledWorkflow } from "./compiled-workflow.js";

interface Deps {
  readonly catalog: Catalog;
}

function deployedOf(
  { stored }: Catalog,
  { workflowId, namespace, version, plan, schemas }: CompiledWorkflow,
): DeployedWorkflow {
  return {
    id: workflowId,
    namespace,
    version,
    definition: plan.definition,
    inputSchema: schemas.input,
    signalSchemas: schemas.signals,
    paused: stored.isPaused({ namespace, workflowId }),
  };
}

export async function listWorkflows({ catalog }: Deps, namespace?: string): Promise<DeployedWorkflow[]> {
  return Promise.all(
    catalog.currentVersions(namespace).map(async ({ id }) => deployedOf(catalog, await catalog.compiled(id))),
  );
}

export async function findWorkflow(
  { catalog }: Deps,
  id: string,
  namespace: string = DEFAULT_NAMESPACE,
  version?: string,
): Promise<DeployedWorkflow | null> {
  const name = { namespace, workflowId: id };
  const found = await catalog.lookUp(() =>
    version === undefined ? catalog.current(name) : catalog.stored.find(name, version),
  );
  return found ? deployedOf(catalog, found) : null;
}

export function unknownWorkflow({ catalog }: Deps, { namespace, workflowId }: WorkflowName): MillraceError {
  const known = catalog.currentVersions(namespace).map((each) => each.workflowId);
  return new MillraceError(
    "NOT_FOUND",
    `The namespace ${quote(namespace)} has no workflow ${quote(workflowId)}${didYouMean(workflowId, known) || "."}`,
  );
}

/** The version to start: of one revision or, by default, of the current one. */
export async function requireCurrent(
  deps: Deps,
  name: WorkflowName,
  revision?: number,
): Promise<CompiledWorkflow> {
  const { catalog } = deps;
  const found = await catalog.lookUp(() => catalog.current(name, revision));
  if (found) return found;
  if (!catalog.current(name)) throw unknownWorkflow(deps, name);
  throw new MillraceError("NOT_FOUND", `Workflow ${quote(name.workflowId)} has no revision ${revision}.`);
}

/** A node of an execution that a caller names, perhaps by the id that the current version has given it since. */
export async function requireNodeOf(
  { catalog }: Deps,
  workflow: CompiledWorkflow,
  nodeId: string,
): Promise<PlanNode> {
  const { plan } = workflow;
  const known = plan.order.find(({ id }) => id === nodeId);
  if (known) return known;
  const current = catalog.current(workflow);
  const latest = current && (await catalog.compiled(current.id)).plan.definition;
  const ownId = ownIdOf(plan.definition, latest, nodeId);
  if (!plan.order.some(({ id }) => id === ownId) && latest?.nodes.some((node) => node.nodeId === nodeId)) {
    const message = `Node ${quote(nodeId)} is new. This execution is on version ${workflow.version}, which does not have it. To run an unfinished execution from there, upgrade it.`;
    throw new MillraceError("NOT_FOUND", message);
  }
  return requireNode(plan, ownId);
}

type Graph = Pick<ExecutionRow, "id" | "definitionId" | "layout">;

/**
 * Compiles executions' workflows ahead of a transaction, in which nothing may be read through the pool. The function
 * that it returns gives undefined for an execution that has moved since.
 */
export async function compiledFor(
  catalog: Catalog,
  executions: readonly (Graph | undefined)[],
): Promise<(execution: Graph) => CompiledWorkflow | undefined> {
  const nameOf = ({ id, layout }: Graph): string => `${id} ${layout?.length}`;
  const known = executions.filter((each) => each !== undefined);
  const compiled = new Map(
    await Promise.all(known.map(async (each) => [nameOf(each), await catalog.of(each)] as const)),
  );
  return (execution) => compiled.get(nameOf(execution));
}
