import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import type { CompiledWorkflow } from "../catalog/program.js";
import type { Core } from "../core.js";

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

export async function listWorkflows(core: Core, namespace?: string): Promise<DeployedWorkflow[]> {
  return (await core.catalog.currentPrograms(namespace)).map(deployedOf);
}

export async function findWorkflow(
  { catalog, upkeep }: Core,
  id: string,
  namespace: string = DEFAULT_NAMESPACE,
  version?: string,
): Promise<DeployedWorkflow | null> {
  const find = (): { id: number } | undefined =>
    version === undefined
      ? catalog.current(namespace, id)
      : catalog.listings.find(
          (each) => each.namespace === namespace && each.workflowId === id && each.version === version,
        );
  if (!find()) await upkeep.survey.request();
  const listing = find();
  return listing ? deployedOf(await catalog.program(listing.id)) : null;
}
