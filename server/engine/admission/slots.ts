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

const SERVER_WIDE_LIMITS = [
  "maxConcurrent",
  "maxConcurrentPerNamespace",
  "maxConcurrentPerWorkflow",
] as const;
type ServerWideLimit = (typeof SERVER_WIDE_LIMITS)[number];

export type Candidate = Omit<Queued, "id" | "priority" | "slotQueue">;

/** Names the limit behind a scope, for a person. */
export function describeScope(scope: string): string {
  return SERVER_WIDE_LIMITS[scope.split("/").length - 1] ?? "the workflow's own concurrency";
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

/** The scopes of the server-wide limits that it falls under, widest first, each with the name of its limit. */
function serverWideScopes({
  namespace,
  workflowId,
}: Candidate): [ServerWideLimit, Omit<LimitScope, "limit">][] {
  return [
    ["maxConcurrent", { name: ALL }],
    ["maxConcurrentPerNamespace", { name: `${ALL}/${namespace}`, namespace }],
    ["maxConcurrentPerWorkflow", { name: `${ALL}/${namespace}/${workflowId}`, namespace, workflowId }],
  ];
}

/** The queues of the limits that this execution falls under, whether or not they are set. */
export function queuesAround(candidate: Candidate): string[] {
  const keyed = keyedScopeOf(candidate)?.name;
  const serverWide = serverWideScopes(candidate).map(([, { name }]) => name);
  return keyed ? [...serverWide, keyed, keyed + CHILD_QUEUE, keyed + RECURSIVE_QUEUE] : serverWide;
}

export function hasServerWideLimit(limits: Limits): boolean {
  return SERVER_WIDE_LIMITS.some((name) => limits[name] !== null);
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
    const serverWide = serverWideScopes(candidate).flatMap(([limitName, scope]) => {
      const limit = this.#limits[limitName];
      return limit === null || candidate.parentId !== null ? [] : { limit, ...scope };
    });
    const keyed = candidate.inheritsSlot ? undefined : keyedScopeOf(candidate);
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
