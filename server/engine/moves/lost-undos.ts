import { quote } from "../../../sdk/format/problem.js";
import { presentIdOf } from "../../../sdk/format/renames.js";
import { type FormerWork, listFormerWork } from "../../store/undos.js";
import type { WorkflowName } from "../../store/workflows.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";

interface Deps extends Pick<Services, "db" | "reads"> {
  readonly catalog: Catalog;
}

function hasUndo({ plan }: CompiledWorkflow, nodeId: string): boolean {
  const byId = new Map(plan.nodes.map((node) => [node.id, node]));
  return byId.get(presentIdOf(plan.definition.renamed ?? {}, nodeId, byId))?.undo !== undefined;
}

/** For those of these executions that were upgraded and have work that no proposed graph could undo: the reason, by id. */
export async function findLostUndos(
  { db, reads, catalog }: Deps,
  ids: readonly string[],
  proposed: (workflow: WorkflowName, revision: number) => CompiledWorkflow | undefined,
): Promise<Map<string, string>> {
  const reasons = new Map<string, string>();
  const check = async ({ executionId, node, revision }: FormerWork): Promise<void> => {
    const execution = await reads.execution(executionId);
    const nodeId = execution?.layout?.[node]?.id;
    if (!execution || nodeId === undefined) return;
    if (catalog.stored.versionsOf(execution, revision).some(({ hasFunctions }) => !hasFunctions)) return;
    const revisions = [revision, (await catalog.of(execution)).revision];
    if (revisions.flatMap((each) => proposed(execution, each) ?? []).some((graph) => hasUndo(graph, nodeId)))
      return;
    reasons.set(
      executionId,
      `The files have no undo for node ${quote(nodeId)}, which they ran under revision ${revision} before an upgrade.`,
    );
  };
  await Promise.all((await listFormerWork(db, ids)).map(check));
  return reasons;
}
