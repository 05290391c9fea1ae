import { didYouMean, quote } from "../../../sdk/format/problem.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Catalog } from "./catalog.js";
import type { CompiledWorkflow } from "./compiled-workflow.js";

interface Deps {
  readonly catalog: Catalog;
}

function deployedOf({ workflowId, namespace, version, plan, schemas }: CompiledWorkflow): DeployedWorkflow {
  return {
    id: workflowId,
    namespace,
    version,
    definition: plan.definition,
    inputSchema: schemas.input,
    signalSchemas: schemas.signals,
  };
}

export async function listWorkflows(deps: Deps, namespace?: string): Promise<DeployedWorkflow[]> {
  return (await deps.catalog.currentWorkflows(namespace)).map(deployedOf);
}

export async function findWorkflow(
  { catalog }: Deps,
  id: string,
  namespace: string = DEFAULT_NAMESPACE,
  version?: string,
): Promise<DeployedWorkflow | null> {
  const found = await catalog.lookUp(() =>
    version === undefined
      ? catalog.current(namespace, id)
      : catalog.versions.find(
          (each) => each.namespace === namespace && each.workflowId === id && each.version === version,
        ),
  );
  return found ? deployedOf(found) : null;
}

export async function requireCurrent(
  { catalog }: Deps,
  namespace: string,
  workflowId: string,
): Promise<CompiledWorkflow> {
  const found = await catalog.lookUp(() => catalog.current(namespace, workflowId));
  if (found) return found;
  const known = catalog.currentVersions(namespace).map((each) => each.workflowId);
  throw new MillraceError(
    "NOT_FOUND",
    `The namespace ${quote(namespace)} has no workflow ${quote(workflowId)}${didYouMean(workflowId, known) || "."}`,
  );
}
