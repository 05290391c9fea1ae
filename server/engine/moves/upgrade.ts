import { setTimeout as sleep } from "node:timers/promises";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { awaitsResume } from "../../../sdk/model/lifecycle.js";
import { lockTree, requestCancel } from "../../store/cancellation.js";
import { insertCommands } from "../../store/commands.js";
import { transaction } from "../../store/database.js";
import { writeMoves } from "../../store/moves.js";
import { lockQueue } from "../../store/queue.js";
import type { MoveState } from "../../store/snapshots.js";
import { commandRows } from "../base/command-rows.js";
import { requireNode } from "../base/errors.js";
import { isUndone, latestOf, requireExecution, summaryOf, undone } from "../base/executions.js";
import { type CompiledWorkflow, missingCode } from "../catalog/compiled-workflow.js";
import { unknownWorkflow } from "../catalog/workflows.js";
import { type DeliveryNote, decodeDeliveryState } from "../journal/delivery-state.js";
import { Notes } from "../journal/notes.js";
import { readNotes } from "../journal/read-rows.js";
import { assess, isAtRest } from "./assess.js";
import { moveRows } from "./move-rows.js";
import { type MoverDeps, reportMove } from "./mover.js";
import type { Placement } from "./placement.js";

const RETRY_MS = 25;
const LONGEST_WAIT_MS = 20_000;

type Deps = MoverDeps;

const cannotUpgrade = (message: string): MillraceError => new MillraceError("CANNOT_UPGRADE", message);

async function targetOf(deps: Deps, execution: MoveState, hasFrom: boolean): Promise<CompiledWorkflow> {
  const { stored } = deps.catalog;
  const current = stored.current(execution);
  if (!current) throw unknownWorkflow(deps, execution);
  const { revision } = await deps.catalog.of(execution);
  const target = hasFrom ? current : stored.targetOf(execution.definitionId);
  if (target) return deps.catalog.compiled(target.id);
  const advice =
    current.revision === revision
      ? "Start a server that loads it."
      : `To move it to revision ${current.revision}, say from which node it runs again.`;
  throw cannotUpgrade(`No live worker has a graph of its revision, ${revision}. ${advice}`);
}

/** The children that the nodes which it leaves behind are waiting for. */
async function abandonedChildren(deps: Deps, id: string, placement: Placement): Promise<string[]> {
  const firstIds: string[] = [];
  for (const old of placement.retired()) {
    const behaviour = placement.match.from.behaviourOf(old);
    if (behaviour.kind !== "handler" || !behaviour.startsChildren) continue;
    const notes = new Notes<DeliveryNote>();
    await readNotes(deps.reads, id, old.index, placement.progress.lastOf(old), notes);
    for (const { phase, lastChild } of [...notes.values.values()].map(decodeDeliveryState)) {
      const child = phase.kind === "child" ? phase : lastChild;
      if (child) firstIds.push(child.id);
    }
  }
  return Promise.all(firstIds.map(async (firstId) => (await latestOf(deps, firstId)).id));
}

/** Returns false if the execution or the workflows changed meanwhile. */
async function tryUpgrade(
  deps: Deps,
  execution: MoveState,
  fromNodeId: string | undefined,
  sender?: Sender,
): Promise<boolean> {
  const { db, clock, catalog, wakeups } = deps;
  const { changeCount } = catalog;
  const to = await targetOf(deps, execution, fromNodeId !== undefined);
  const upgrade = { from: fromNodeId === undefined ? undefined : requireNode(to.plan, fromNodeId) };
  if (to.definitionId === execution.definitionId && !upgrade.from) return true;
  if (!isAtRest(execution)) return false;
  const assessed = await assess(deps, execution, to, upgrade);
  if ("lacksCode" in assessed) throw missingCode(to);
  if ("obstacle" in assessed) {
    const advice = assessed.isFinal
      ? ""
      : " To get past that, give `from`: the node of the new graph, at that place or before it, from which it runs again.";
    throw cannotUpgrade(`It cannot move to version ${to.version}. ${assessed.obstacle}${advice}`);
  }
  const rows = moveRows(execution, assessed, clock.now(), upgrade);
  const children = await abandonedChildren(deps, execution.id, assessed.placement);
  const cancelled = await transaction(db, async (tx) => {
    // The settings first, and then all executions in order of id, as admission and cancels take them.
    if (children.length > 0) {
      await lockQueue(tx);
      await lockTree(tx, execution.id);
    }
    if ((await writeMoves(tx, changeCount, [rows.stored])).length === 0) return undefined;
    await insertCommands(
      tx,
      commandRows(deps, sender, "upgrade", execution, { fromNodeId, version: to.version }),
    );
    return children.length > 0 ? requestCancel(tx, children, "DEFERRED") : [];
  });
  if (!cancelled) return false;
  reportMove(deps, execution, rows);
  wakeups.emit("inboxGrew", cancelled);
  if (cancelled.length > 0) wakeups.emit("cleanupDue");
  return true;
}

/** One try at an upgrade. Returns undefined if the execution is at work or has just changed. */
export async function upgradeIfAtRest(
  deps: Deps,
  id: string,
  fromNodeId?: string,
  sender?: Sender,
): Promise<ExecutionSummary | undefined> {
  await deps.catalog.catchUp();
  const latest = await latestOf(deps, id);
  if (isUndone(latest)) throw undone(latest.id);
  if (awaitsResume(latest))
    throw cannotUpgrade(`Execution ${latest.id} was aborted. Resume it with onStartedVersion first.`);
  if (latest.endedAt !== null)
    throw cannotUpgrade(`Execution ${latest.id} has ended ${latest.status}. Retry or restart it instead.`);
  const execution = await deps.reads.moveState(latest.id);
  if (!execution) throw unknownExecution(latest.id);
  if (execution.cancelRequested) throw cannotUpgrade(`Execution ${latest.id} is being cancelled.`);
  if (await tryUpgrade(deps, execution, fromNodeId, sender))
    return summaryOf(await requireExecution(deps, latest.id));
  if (execution.owner !== null) deps.wakeups.emit("parkWanted", latest.id);
  return undefined;
}

/** Moves an execution by hand, once it is waiting or queued. One that was continued stands for its successor. */
export async function upgrade(
  deps: Deps,
  id: string,
  fromNodeId?: string,
  sender?: Sender,
): Promise<ExecutionSummary> {
  const deadline = performance.now() + LONGEST_WAIT_MS;
  while (performance.now() < deadline) {
    const upgraded = await upgradeIfAtRest(deps, id, fromNodeId, sender);
    if (upgraded) return upgraded;
    await sleep(RETRY_MS);
  }
  throw cannotUpgrade(
    `Execution ${id} is at work, and can move only while it waits. Try again then, or restart it.`,
  );
}
