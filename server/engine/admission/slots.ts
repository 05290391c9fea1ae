import type { Limits } from "../../../sdk/model/limits.js";
import type { Database } from "../../store/database.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { countSlots, type LimitScope, type Queued } from "../../store/queue.js";

/** The scope of `maxConcurrent`. The name of every narrower scope begins with that of the one around it. */
const ALL = "all";

// Children wait in queues of their own. Behind an execution that waits for the slot of their parent, under a limit
// that does not count children, they would never be admitted.
const CHILD_QUEUE = "/children";
export const RECURSIVE_QUEUE = "/recursive";

export type Candidate = Omit<Queued, "id" | "priority" | "slotQueue">;

/** Names the limit behind a scope, for a person. */
export function describeScope(scope: string): string {
  const names = ["maxConcurrent", "maxConcurrentPerNamespace", "maxConcurrentPerWorkflow"];
  return names[scope.split("/").length - 1] ?? "the workflow's own concurrency";
}

/** The scope of the workflow's own `concurrency`, if it has that. */
export function keyedScopeOf({
  namespace,
  workflowId,
  concurrencyKey: key,
  concurrencyLimit: limit,
}: Candidate): LimitScope | undefined {
  if (key === null || limit === null) return undefined;
  return { name: `${ALL}/${namespace}/${workflowId}/${key}`, limit, namespace, workflowId, key };
}

/** The queue in which a child waits for a slot, or null if it needs none. */
export function queueOfChild(child: Candidate & Pick<NewExecution, "ancestorIds">): string | null {
  const scope = keyedScopeOf(child);
  return scope ? scope.name + (child.ancestorIds ? RECURSIVE_QUEUE : CHILD_QUEUE) : null;
}

/** The queues of the limits that this execution falls under, whether or not they are set. */
export function queuesAround(candidate: Candidate): string[] {
  const { namespace, workflowId } = candidate;
  const keyed = keyedScopeOf(candidate)?.name;
  const serverWide = [ALL, `${ALL}/${namespace}`, `${ALL}/${namespace}/${workflowId}`];
  return keyed ? [...serverWide, keyed, keyed + CHILD_QUEUE, keyed + RECURSIVE_QUEUE] : serverWide;
}

export function hasServerWideLimit(limits: Limits): boolean {
  return (
    (limits.maxConcurrent ?? limits.maxConcurrentPerNamespace ?? limits.maxConcurrentPerWorkflow) !== null
  );
}

export function isQueuedChild({ parentId, concurrencyKey }: Candidate): boolean {
  return parentId !== null && concurrencyKey !== null;
}

/** The free slots in each scope, counted as they are needed. The counts are valid only while the admission lock is held. */
export class Slots {
  readonly #tx: Database;
  readonly #limits: Limits;
  readonly #held = new Map<string, number>();

  constructor(tx: Database, limits: Limits) {
    this.#tx = tx;
    this.#limits = limits;
  }

  /** The limited scopes that it falls in, widest first. */
  #scopesOf(candidate: Candidate): LimitScope[] {
    const { namespace, workflowId, parentId, inheritsSlot } = candidate;
    const { maxConcurrent, maxConcurrentPerNamespace, maxConcurrentPerWorkflow } = this.#limits;
    const serverWide = [
      { name: ALL, limit: maxConcurrent },
      { name: `${ALL}/${namespace}`, limit: maxConcurrentPerNamespace, namespace },
      { name: `${ALL}/${namespace}/${workflowId}`, limit: maxConcurrentPerWorkflow, namespace, workflowId },
    ].filter((scope): scope is typeof scope & LimitScope => scope.limit !== null && parentId === null);
    const keyed = inheritsSlot ? undefined : keyedScopeOf(candidate);
    return keyed ? [...serverWide, keyed] : serverWide;
  }

  async count(candidates: readonly Candidate[]): Promise<void> {
    const scopes = candidates.flatMap((candidate) => this.#scopesOf(candidate));
    const unknown = new Map(
      scopes.filter(({ name }) => !this.#held.has(name)).map((scope) => [scope.name, scope]),
    );
    if (unknown.size === 0) return;
    for (const { name, held } of await countSlots(this.#tx, [...unknown.values()]))
      this.#held.set(name, held);
  }

  /** How many more could be admitted from the queue that it is in. */
  roomFor(candidate: Candidate, queue: string): number {
    const around = this.#scopesOf(candidate).filter(({ name }) => `${queue}/`.startsWith(`${name}/`));
    return Math.min(...around.map(({ name, limit }) => limit - (this.#held.get(name) ?? 0)));
  }

  /** Takes its slots, or else returns the widest scope that is full. */
  take(candidate: Candidate): string | null {
    const scopes = this.#scopesOf(candidate);
    const full = scopes.find(({ name, limit }) => (this.#held.get(name) ?? 0) >= limit);
    if (full) return full.name;
    for (const { name } of scopes) this.#held.set(name, (this.#held.get(name) ?? 0) + 1);
    return null;
  }
}
