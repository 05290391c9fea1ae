import { quote } from "../../../sdk/format/problem.js";
import { unknownExecution } from "../../../sdk/model/errors.js";
import { awaitsResume } from "../../../sdk/model/lifecycle.js";
import { listSlotHolders } from "../../store/queue.js";
import { describeScope, keyedScopeOf } from "../admission/slots.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { Lease } from "../recovery/lease.js";

export interface BlockedByDeps extends Pick<Services, "db" | "reads"> {
  readonly catalog: Catalog;
  readonly lease: Pick<Lease, "serverId">;
}

/** Why an execution is not moving, when no wait or timer explains that. */
export async function blockedBy(
  { db, reads, catalog, lease }: BlockedByDeps,
  id: string,
): Promise<string | null> {
  const execution = await reads.detail(id);
  if (!execution) throw unknownExecution(id);
  const { owner, slotQueue } = execution;
  if (awaitsResume(execution)) return "Its server stopped while it was at work. Resume it, or cancel it.";
  if (execution.endedAt !== null) return null;
  if (execution.awaitsForkCopy) return `It starts once its origin, ${execution.originId}, has stopped.`;
  if (slotQueue !== null) {
    const reason = `It is queued for a slot under the limit of ${describeScope(slotQueue)}.`;
    const scope = keyedScopeOf(execution);
    const holders = scope && slotQueue.startsWith(scope.name) ? await listSlotHolders(db, [scope]) : [];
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
  // This server counts as alive, although on the embedded database it never renews its lease.
  const live = servers.filter((server) => server.isAlive || server.id === lease.serverId);
  if (owner !== null) {
    const isSilent = servers.some((server) => server.id === owner && !live.includes(server));
    return isSilent ? "Its server has stopped answering. Another will recover it." : null;
  }
  if (live.some((server) => server.definitionIds.includes(execution.definitionId))) return null;
  const { revision = 1 } = (await catalog.compiled(execution.definitionId)).plan.definition;
  return `No live worker has the functions of workflow ${quote(execution.workflowId)}, revision ${revision}, version ${execution.version}. Start a server that loads them.`;
}
