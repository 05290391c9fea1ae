import { quote } from "../../../sdk/format/problem.js";
import { unknownExecution } from "../../../sdk/model/errors.js";
import { listSlotHolders } from "../../store/queue.js";
import { describeScope, keyedScopeOf } from "../control/slots.js";
import type { Core } from "../core.js";

/** Why an execution is not moving, when no wait or timer explains that. */
export async function blockedBy({ db, reads, catalog, upkeep }: Core, id: string): Promise<string | null> {
  const execution = await reads.detail(id);
  if (!execution) throw unknownExecution(id);
  const { status, owner, queuedFor } = execution;
  if (status === "ABORTED" && execution.continuedAs === null)
    return "Its server stopped while it was at work. Resume it, or cancel it.";
  if (execution.endedAt !== null) return null;
  if (execution.inherited === null) return `It starts once its origin, ${execution.originId}, has stopped.`;
  if (queuedFor !== null) {
    const reason = `It is queued for a slot under the limit of ${describeScope(queuedFor)}.`;
    const scope = keyedScopeOf(execution);
    const holders = scope && queuedFor.startsWith(scope.name) ? await listSlotHolders(db, [scope]) : [];
    const aborted = holders.find((holder) => holder.status === "ABORTED");
    return aborted
      ? `${reason} The aborted execution ${aborted.id} holds one. Resume that, or cancel it.`
      : reason;
  }
  const [servers, [aborted]] = await Promise.all([reads.servers(), reads.abortedDescendants(id)]);
  if (aborted) {
    const relative = (await reads.execution(aborted.id))?.parentId === id ? "child" : "descendant";
    return `Its ${relative} ${aborted.id} was aborted. Resume that, or cancel it.`;
  }
  // This server is plainly alive, though on the embedded database it has no lease to renew.
  const live = servers.filter((server) => server.isAlive || server.id === upkeep.membership.serverId);
  if (owner !== null) {
    const isSilent = servers.some((server) => server.id === owner && !live.includes(server));
    return isSilent ? "Its server has stopped answering. Another will recover it." : null;
  }
  if (live.some((server) => server.runs.includes(execution.definitionId))) return null;
  const { revision = 1 } = (await catalog.program(execution.definitionId)).plan.definition;
  return `No live worker has the functions of workflow ${quote(execution.workflowId)}, revision ${revision}, version ${execution.version}. Start a server that loads them.`;
}
