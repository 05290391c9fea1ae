import { quote } from "../../../sdk/format/problem.js";
import { unknownExecution } from "../../../sdk/model/errors.js";
import { awaitsResume } from "../../../sdk/model/lifecycle.js";
import type { ExecutionDetail } from "../../store/executions.js";
import { listSlotHolders } from "../../store/queue.js";
import type { ServerRow } from "../../store/servers.js";
import { findUndo } from "../../store/undos.js";
import { describeScope, keyedScopeOf } from "../admission/slots.js";
import { toDateTime } from "../base/date-time.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { readNodeHeads } from "../journal/read-rows.js";
import { noWorkerHas } from "../moves/assess.js";
import type { Lease } from "../recovery/lease.js";

export interface BlockedByDeps extends Pick<Services, "db" | "clock" | "memory" | "reads"> {
  readonly catalog: Catalog;
  readonly lease: Pick<Lease, "serverId">;
}

function waysOut({ stored }: Catalog, execution: ExecutionDetail): string {
  const rollBack = "Start a server with the graph that it is on";
  const current = stored.current(execution);
  if (!current || !stored.isAvailable(current)) return `${rollBack}, or cancel it.`;
  const upgrade = stored.targetOf(execution.definitionId) ? "by hand" : "from a node";
  return `${rollBack}, or deploy one that it can move to. Or upgrade it ${upgrade}, restart it or cancel it.`;
}

async function blockedNode(
  { catalog, reads }: BlockedByDeps,
  execution: ExecutionDetail,
): Promise<string | null> {
  const workflow = await catalog.of(execution);
  const request = workflow.limitedNodes.length > 0 && (await reads.firstRequest(execution.id));
  if (request)
    return `Node ${quote(request.nodeId)} waits for its turn under the limit ${quote(request.name)}.`;
  const nodes = workflow.plan.order.filter((node) => {
    const behaviour = workflow.behaviourOf(node);
    return behaviour.kind === "handler" && behaviour.concurrency > 1;
  });
  const heads = nodes.length > 0 ? await readNodeHeads(reads, execution.id, workflow.plan) : [];
  for (const { id, index } of nodes) {
    const count = heads[index]?.head.waitingOutput;
    if (count)
      return `At node ${quote(id)}, the output of ${count.toLocaleString("en-US")} ${count === 1 ? "message" : "messages"} waits behind an earlier one that is waiting. With \`ordered: false\` it would not.`;
  }
  return null;
}

/** This server counts as alive, although on the embedded database it never renews its lease. */
function liveOf({ lease }: BlockedByDeps, servers: readonly ServerRow[]): ServerRow[] {
  return servers.filter((server) => server.isAlive || server.id === lease.serverId);
}

async function undoBlockedBy(
  deps: BlockedByDeps,
  { undoId, undoStatus }: ExecutionDetail,
): Promise<string | null> {
  const giveUp = "or give it up by cancelling with undo: false.";
  if (undoStatus === "PENDING") return `Its undo is manual. Retry it, call undo, ${giveUp}`;
  if (undoStatus === "DEFERRED") return `It is undone if its parent is. Or call undo, ${giveUp}`;
  if (
    undoStatus === "RUNNING" &&
    liveOf(deps, await deps.reads.servers()).every(({ role }) => role === "api")
  )
    return "Its undo waits for a worker, and none is running.";
  if (undoStatus !== "HELD" && undoStatus !== "FAILED") return null;
  const { nodeId = null, message } = (await findUndo(deps.db, undoId as string, undoStatus))?.error ?? {};
  const subject = nodeId === null ? "Its undo" : `The undo of node ${quote(nodeId)}`;
  return undoStatus === "HELD"
    ? `${subject} is held. ${message} Deploy that, ${giveUp}`
    : `${subject} has failed, and those of the steps before it wait for it. Call undo to try again, ${giveUp}`;
}

function pauseOf({ stored }: Catalog, execution: ExecutionDetail): string {
  const { pauseRequested, workflowId, parentId, status } = execution;
  const running = status === "RUNNING" ? " Its running attempts finish first." : "";
  if (stored.isPaused(execution)) return `Its workflow, ${quote(workflowId)}, is paused.${running}`;
  return `It is paused${pauseRequested || parentId === null ? "" : ` with its parent, ${parentId}`}.${running}`;
}

/** Why an execution is not moving, when no wait or timer explains that. */
export async function blockedBy(deps: BlockedByDeps, id: string): Promise<string | null> {
  const { db, reads, catalog } = deps;
  const execution = await reads.detail(id);
  if (!execution) throw unknownExecution(id);
  const { owner, slotQueue } = execution;
  if (awaitsResume(execution)) return "Its server stopped while it was at work. Resume it, or cancel it.";
  if (execution.endedAt !== null) return undoBlockedBy(deps, execution);
  if (execution.paused !== null) return pauseOf(catalog, execution);
  if (execution.held !== null) return `It is held. ${execution.held} ${waysOut(catalog, execution)}`;
  if (execution.awaitsForkCopy) return `It starts once its origin, ${execution.originId}, has stopped.`;
  if (execution.awaits === "predecessor")
    return `It starts once execution ${execution.awaitedId} has ended and its undo is over.`;
  if (execution.awaits !== null)
    return Number(execution.startAt) > deps.clock.now()
      ? `It starts at ${toDateTime(execution.startAt)}.`
      : null;
  if (slotQueue !== null) {
    const reason = `It is queued for a slot under the limit of ${describeScope(slotQueue)}.`;
    const scope = keyedScopeOf(execution);
    const holders = scope && slotQueue.startsWith(scope.name) ? await listSlotHolders(db, [scope]) : [];
    const held = holders.find((holder) => holder.isHeld);
    if (held)
      return `${reason} The held execution ${held.id} has one, and its own blockedBy says what to do.`;
    const aborted = holders.find((holder) => holder.status === "ABORTED");
    return aborted
      ? `${reason} The aborted execution ${aborted.id} holds one. Resume that, or cancel it.`
      : reason;
  }
  const [servers, [blocked]] = await Promise.all([reads.servers(), reads.blockedDescendants(id)]);
  if (blocked) {
    const relative = (await reads.execution(blocked.id))?.parentId === id ? "child" : "descendant";
    const state = blocked.isHeld
      ? "is held, and its own blockedBy says why."
      : "was aborted. Resume that, or cancel it.";
    return `Its ${relative} ${blocked.id} ${state}`;
  }
  if (
    execution.status === "WAITING" &&
    (await catalog.of(execution)).childWorkflowIds.length > 0 &&
    (await reads.treePause(id)).isPaused
  )
    return "One of its descendants is paused.";
  const live = liveOf(deps, servers);
  if (owner !== null) {
    const isSilent = servers.some((server) => server.id === owner && !live.includes(server));
    return isSilent
      ? "Its server has stopped answering. Another will recover it."
      : blockedNode(deps, execution);
  }
  if (execution.pendingBytes > deps.memory.largestBytes)
    return `Its signals take ${Math.ceil(execution.pendingBytes / 2 ** 20)} MiB, which is too much for this server's heap. Start a server with a larger one, or cancel it.`;
  const workers = live.filter(({ role }) => role !== "api");
  const { functions, revision } = await catalog.compiled(execution.definitionId);
  // A worker that has another graph of the revision moves it.
  const target = catalog.stored.targetOf(execution.definitionId);
  const needsNoCode = functions.size === 0 || target?.hasFunctions === false;
  const isUsable = (each: number): boolean => each === execution.definitionId || each === target?.id;
  if (!workers.some(({ definitionIds }) => needsNoCode || definitionIds.some(isUsable)))
    return `${noWorkerHas({ ...execution, revision })} Start a server that loads them.`;
  const isDue = execution.status === "QUEUED" || execution.wakeNow;
  if (isDue && deps.memory.isFull && Number((await reads.size(id))?.bytes) > deps.memory.smallBytes)
    return "It waits for memory, which other executions fill on this server. More servers or a larger heap would run it sooner.";
  return blockedNode(deps, execution);
}
