import type { Database } from "../../store/database.js";
import {
  type LimitScope,
  listQueuedChildren,
  listSlotHolders,
  type Queued,
  type QueuedChild,
  type SlotHolder,
} from "../../store/queue.js";
import { keyedScopeOf, RECURSIVE_QUEUE } from "./slots.js";

/** A queue of children of a recursive workflow, all of whose slots are taken. */
interface SlotQueue {
  readonly limit: number;
  /** For each execution that holds a slot: its queued descendants, without which it cannot end. */
  readonly awaited: readonly (readonly QueuedChild[])[];
}

/** The executions to admit past a limit because nothing would move otherwise. `firsts` are the first of each queue of children. */
export async function findDeadlocked(tx: Database, firsts: readonly Queued[]): Promise<{ id: string }[]> {
  if (firsts.length === 0) return [];
  const scopes = firsts.map((first) => ({
    ...(keyedScopeOf(first) as LimitScope),
    name: first.slotQueue as string,
  }));
  const holders = await listSlotHolders(tx, scopes);
  // A fork that inherited its slot may be queued for a server-wide one, which the root of the waiting child holds.
  const queuedHolders = holders.filter((holder) => holder.isQueued);
  if (queuedHolders.length > 0) return queuedHolders;
  const recursive = scopes.filter(({ name }) => name.endsWith(RECURSIVE_QUEUE));
  return recursive.length > 0 ? findRecursiveDeadlocks(tx, recursive, holders) : [];
}

/**
 * The children to admit past their workflow's `concurrency`, because every execution that holds a slot is itself
 * waiting, directly or through others, for a child that needs one. Those holders lend their slots to the deepest
 * such children, so no more than the limit are at work.
 */
async function findRecursiveDeadlocks(
  tx: Database,
  scopes: readonly LimitScope[],
  holders: readonly SlotHolder[],
): Promise<QueuedChild[]> {
  const children = await listQueuedChildren(
    tx,
    scopes.map(({ name }) => name),
  );
  const descendants = new Map<string, QueuedChild[]>();
  for (const child of children) {
    for (const id of child.ancestorIds ?? []) {
      if (!descendants.get(id)?.push(child)) descendants.set(id, [child]);
    }
  }
  const queues = new Map(scopes.map(({ name, limit }) => [name, { limit, awaited: [] as QueuedChild[][] }]));
  for (const { scope, firstId } of holders) queues.get(scope)?.awaited.push(descendants.get(firstId) ?? []);
  return breakCycles(queues);
}

/** Empties `stuck`, and returns the children that must be admitted to unblock those queues. */
function breakCycles(stuck: Map<string | null, SlotQueue>): QueuedChild[] {
  const isStuck = ({ slotQueue }: QueuedChild): boolean => stuck.has(slotQueue);
  const admitted: QueuedChild[] = [];
  while (stuck.size > 0) {
    // A queue moves once any of its holders can end.
    const moving = [...stuck].filter(
      ([, { awaited }]) => awaited.length === 0 || !awaited.every((children) => children.some(isStuck)),
    );
    for (const [name] of moving) stuck.delete(name);
    if (moving.length > 0) continue;
    // Every queue now waits for another, so following them leads into a cycle.
    const visited = new Set<string | null>();
    let [name = null] = stuck.keys();
    while (!visited.has(name)) {
      visited.add(name);
      name = stuck.get(name)?.awaited[0]?.find(isStuck)?.slotQueue ?? null;
    }
    const blocking = [...visited].flatMap((each) => stuck.get(each)?.awaited.flat() ?? []);
    const candidates = [...new Set(blocking)].filter(({ slotQueue }) => slotQueue === name);
    admitted.push(...candidates.sort((a, b) => b.depth - a.depth).slice(0, stuck.get(name)?.limit));
    stuck.delete(name);
  }
  return admitted;
}
