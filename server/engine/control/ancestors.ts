import type { ExecutionDetail } from "../../store/executions.js";
import { hasRestart } from "../../store/forks.js";
import type { CompiledWorkflow } from "../catalog/program.js";
import type { Core } from "../core.js";
import { type NodeHead, parseHeads } from "../journal/head.js";
import { Notes } from "../journal/notes.js";
import { readNotes } from "../journal/read-rows.js";
import type { Memo } from "../run/delivery.js";
import { planFork } from "./fork-plan.js";
import { latestOf } from "./succession.js";

type Ancestor = Pick<ExecutionDetail, "id" | "firstId" | "parentId">;

/** Whether a workflow can come to be its own descendant. */
async function isRecursive({ catalog }: Core, program: CompiledWorkflow): Promise<boolean> {
  // A Set visits what is added while it is being walked.
  const reached = new Set(program.childWorkflowIds);
  for (const workflowId of reached) {
    if (workflowId === program.workflowId) return true;
    const listing = catalog.current(program.namespace, workflowId);
    for (const id of listing ? (await catalog.program(listing.id)).childWorkflowIds : []) reached.add(id);
  }
  return false;
}

/** A child's `ancestorIds`. Only where its workflow limits itself and is recursive can ancestors deadlock with it. */
export async function ancestorIdsOf(
  core: Core,
  program: CompiledWorkflow,
  parent: Ancestor | undefined,
): Promise<string[] | null> {
  if (!program.plan.definition.concurrency || !(await isRecursive(core, program))) return null;
  const ids: string[] = [];
  for (
    let next = parent;
    next;
    next = next.parentId === null ? undefined : await core.reads.detail(next.parentId)
  )
    ids.push(next.firstId ?? next.id);
  return ids;
}

async function failedFor(core: Core, parent: ExecutionDetail, child: ExecutionDetail): Promise<boolean> {
  const program = await core.catalog.program(parent.definitionId);
  const { nodes } = program.plan;
  const heads = parseHeads(
    nodes,
    await core.reads.heads({ executionId: parent.id, nodeCount: nodes.length }),
  );
  for (const { index } of planFork(program, heads, { kind: "retry" }).reopened) {
    const notes = new Notes<Memo>();
    await readNotes(core.reads.journal, parent.id, index, heads[index] as NodeHead, notes);
    const childIds = [...notes.values.values()].map(
      // The parent may have stopped for another child's failure before it read this one's.
      (memo) => memo.lastChild?.id ?? (child.status === "FAILURE" ? memo.child?.id : undefined),
    );
    if (childIds.includes(child.firstId ?? child.id)) return true;
  }
  return false;
}

/** Whether this execution, or one that it continues, was restarted. The restart has then taken over its work. */
async function wasRestarted(core: Core, execution: ExecutionDetail): Promise<boolean> {
  const ids: string[] = [];
  for (let next: ExecutionDetail | undefined = execution; next; ) {
    ids.push(next.id);
    next =
      next.firstId !== null && next.originId !== null ? await core.reads.detail(next.originId) : undefined;
  }
  return hasRestart(core.db, ids);
}

async function parentThatFailedFor(core: Core, child: ExecutionDetail): Promise<ExecutionDetail | undefined> {
  if (child.parentId === null || child.status === "SUCCESS" || child.continuedAs !== null) return undefined;
  if (!(await core.reads.execution(child.parentId))) return undefined;
  const parent = await core.reads.detail((await latestOf(core, child.parentId)).id);
  // One that has not ended may be giving its other attempts their grace period.
  const mayHaveFailed = parent?.status === "FAILURE" || (parent?.endedAt === null && !parent.cancelRequested);
  return parent && mayHaveFailed && (await failedFor(core, parent, child)) ? parent : undefined;
}

/**
 * The parent that failed because this child did, the parent that failed because of that one, and so on. If any was
 * restarted there are none, since retrying them would repeat the restart's work.
 */
export async function failedAncestors(core: Core, child: ExecutionDetail): Promise<ExecutionDetail[]> {
  const ancestors: ExecutionDetail[] = [];
  for (
    let next = await parentThatFailedFor(core, child);
    next;
    next = await parentThatFailedFor(core, next)
  ) {
    if (await wasRestarted(core, next)) return [];
    ancestors.push(next);
  }
  return ancestors;
}
