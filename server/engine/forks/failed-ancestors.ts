import type { ExecutionDetail } from "../../store/executions.js";
import { hasRestart } from "../../store/forks.js";
import { firstOf, isUndone, latestOf, withOrigins } from "../base/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { type DeliveryNote, decodeDeliveryState } from "../journal/delivery-state.js";
import type { NodeHead } from "../journal/head.js";
import { Notes } from "../journal/notes.js";
import { readNodeHeads, readNotes } from "../journal/read-rows.js";
import { planFork } from "./fork-plan.js";

interface Deps extends Pick<Services, "db" | "reads"> {
  readonly catalog: Catalog;
}

async function failedFor(deps: Deps, parent: ExecutionDetail, child: ExecutionDetail): Promise<boolean> {
  const workflow = await deps.catalog.of(parent);
  const heads = await readNodeHeads(deps.reads, parent.id, workflow.plan);
  for (const { index } of planFork(workflow, heads, { kind: "retry" }).reopened) {
    const notes = new Notes<DeliveryNote>();
    await readNotes(deps.reads, parent.id, index, heads[index] as NodeHead, notes);
    const childIds = [...notes.values.values()].map(decodeDeliveryState).map(({ lastChild, phase }) =>
      // The parent may have stopped for another child's failure before it read this one's.
      phase.kind === "child" && child.status === "FAILURE" ? phase.id : lastChild?.id,
    );
    if (childIds.includes(firstOf(child))) return true;
  }
  return false;
}

/** Whether this execution, or one that it continues, was restarted. The restart has then taken over its work. */
export async function wasRestarted(deps: Deps, execution: ExecutionDetail): Promise<boolean> {
  const ids = (await withOrigins(deps, execution)).map(({ id }) => id);
  return hasRestart(deps.db, ids);
}

async function parentThatFailedFor(deps: Deps, child: ExecutionDetail): Promise<ExecutionDetail | undefined> {
  if (child.parentId === null || child.status === "SUCCESS" || child.continuedAsId !== null) return undefined;
  if (!(await deps.reads.execution(child.parentId))) return undefined;
  const parent = await deps.reads.detail((await latestOf(deps, child.parentId)).id);
  // One that has not ended may be giving its other attempts their grace period.
  const mayHaveFailed = parent?.status === "FAILURE" || (parent?.endedAt === null && !parent.cancelRequested);
  return parent && mayHaveFailed && (await failedFor(deps, parent, child)) ? parent : undefined;
}

/**
 * The parent that failed because this child did, the parent that failed because of that one, and so on. If any was
 * restarted there are none, since retrying them would repeat the restart's work. Nor are there if any was undone.
 */
export async function failedAncestors(deps: Deps, child: ExecutionDetail): Promise<ExecutionDetail[]> {
  const ancestors: ExecutionDetail[] = [];
  for (
    let next = await parentThatFailedFor(deps, child);
    next;
    next = await parentThatFailedFor(deps, next)
  ) {
    if (isUndone(next) || (await wasRestarted(deps, next))) return [];
    ancestors.push(next);
  }
  return ancestors;
}
