import type { Plan } from "../../../sdk/format/plan.js";
import type { NodeRun } from "../../../sdk/model/execution.js";
import type { ExecutionRow } from "../../store/executions.js";
import { requireExecution } from "../base/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { NodeHead } from "../journal/head.js";
import { nodeRunsOf } from "../journal/node-runs.js";
import { readNodeHeads } from "../journal/read-rows.js";

interface Deps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
}

export async function readNodeRuns(
  { catalog, reads }: Deps,
  execution: ExecutionRow,
): Promise<{ plan: Plan; runs: NodeRun[]; heads: NodeHead[] }> {
  const { plan } = await catalog.compiled(execution.definitionId);
  const heads = await readNodeHeads(reads, execution.id, plan);
  return { plan, heads, runs: nodeRunsOf(plan, execution, heads) };
}

export async function nodesOfExecution(deps: Deps, id: string): Promise<NodeRun[]> {
  return (await readNodeRuns(deps, await requireExecution(deps, id))).runs;
}
