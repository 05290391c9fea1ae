import type { Limits } from "../../../sdk/model/limits.js";
import type { Database } from "../../store/database.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { countSlots, type LimitScope, type Queued } from "../../store/queue.js";

/** The scope of `maxConcurrent`. Its line also holds whoever has not been looked at yet. */
export const EVERYWHERE = "";

// Children stand in lines of their own. Behind an execution that waits for the slot of their parent, under a limit
// that does not count children, they would never be admitted.
const CHILD_LINE = "/children";
export const RECURSIVE_LINE = "/recursive";

export type Applicant = Omit<Queued, "id" | "priority" | "queuedFor">;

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
}: Applicant): LimitScope | undefined {
  if (key === null || limit === null) return undefined;
  return { name: `/${namespace}/${workflowId}/${key}`, limit, namespace, workflowId, key };
}

/** The line in which a child waits for a slot, or null if it needs none. */
export function lineOfChild(child: NewExecution): string | null {
  const scope = keyedScopeOf(child);
  return scope ? scope.name + (child.ancestorIds ? RECURSIVE_LINE : CHILD_LINE) : null;
}

/** The free slots in each scope, counted as they are needed. It is true only while the queue is locked. */
export class Slots {
  readonly #tx: Database;
  readonly #limits: Limits;
  readonly #held = new Map<string, number>();

  constructor(tx: Database, limits: Limits) {
    this.#tx = tx;
    this.#limits = limits;
  }

  /** The limited scopes that it falls in, widest first. */
  #scopesOf(applicant: Applicant): LimitScope[] {
    const { namespace, workflowId, parentId, inheritsSlot } = applicant;
    const { maxConcurrent, maxConcurrentPerNamespace, maxConcurrentPerWorkflow } = this.#limits;
    const serverWide = [
      { name: EVERYWHERE, limit: maxConcurrent },
      { name: `/${namespace}`, limit: maxConcurrentPerNamespace, namespace },
      { name: `/${namespace}/${workflowId}`, limit: maxConcurrentPerWorkflow, namespace, workflowId },
    ].filter((scope): scope is typeof scope & LimitScope => scope.limit !== null && parentId === null);
    const keyed = inheritsSlot ? undefined : keyedScopeOf(applicant);
    return keyed ? [...serverWide, keyed] : serverWide;
  }

  async count(applicants: readonly Applicant[]): Promise<void> {
    const scopes = applicants.flatMap((applicant) => this.#scopesOf(applicant));
    const unknown = new Map(
      scopes.filter(({ name }) => !this.#held.has(name)).map((scope) => [scope.name, scope]),
    );
    if (unknown.size === 0) return;
    for (const { name, held } of await countSlots(this.#tx, [...unknown.values()]))
      this.#held.set(name, held);
  }

  /** How many more could be admitted from the line that it stands in. */
  roomFor(applicant: Applicant, line: string): number {
    const around = this.#scopesOf(applicant).filter(({ name }) => `${line}/`.startsWith(`${name}/`));
    return Math.min(...around.map(({ name, limit }) => limit - (this.#held.get(name) ?? 0)));
  }

  /** Takes its slots, or else gives the widest scope that is full. */
  take(applicant: Applicant): string | null {
    const scopes = this.#scopesOf(applicant);
    const full = scopes.find(({ name, limit }) => (this.#held.get(name) ?? 0) >= limit);
    if (full) return full.name;
    for (const { name } of scopes) this.#held.set(name, (this.#held.get(name) ?? 0) + 1);
    return null;
  }
}
