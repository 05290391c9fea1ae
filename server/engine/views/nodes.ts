import type { NodeRun } from "../../../sdk/model/execution.js";
import type { ExecutionRow } from "../../store/executions.js";
import { requireExecution } from "../base/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import type { NodeHead } from "../journal/head.js";
import { nodeRunsOf } from "../journal/node-runs.js";
import { readNodeHeads } from "../journal/read-rows.js";

interface Deps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
}

export async function readNodeRuns(
  { catalog, reads }: Deps,
  execution: ExecutionRow,
): Promise<{ workflow: CompiledWorkflow; runs: NodeRun[]; heads: NodeHead[] }> {
  const workflow = await catalog.of(execution);
  const { plan } = workflow;
  const heads = await readNodeHeads(reads, execution.id, plan);
  return { workflow, heads, runs: nodeRunsOf(plan, execution, heads) };
}

export async function nodesOfExecution(deps: Deps, id: string): Promise<NodeRun[]> {
  const {
    workflow: { plan },
    runs,
  } = await readNodeRuns(deps, await requireExecution(deps, id));
  const byId = new Map(plan.order.map(({ id: nodeId, index }) => [nodeId, runs[index] as NodeRun]));
  return plan.definition.nodes.map(({ nodeId }) => byId.get(nodeId) as NodeRun);
}
