import { setTimeout as sleep } from "node:timers/promises";
import type { ExecutionRow } from "../../store/executions.js";
import { writeHolds, writeMoves } from "../../store/moves.js";
import type { MoveState } from "../../store/snapshots.js";
import { batched, type Read } from "../base/batched.js";
import type { Services } from "../base/services.js";
import { type AssessDeps, assessOutdated } from "./assess.js";
import { type MoveRows, moveRows } from "./move-rows.js";

const BATCH = 256;
const RETRY_MS = 5;
// How long a signal waits for a server that has claimed its execution to move it.
const CLAIMED_MOVE_MS = 2000;

export interface MoverDeps
  extends AssessDeps,
    Pick<Services, "db" | "clock" | "newId" | "telemetry" | "wakeups"> {}

/** What to write for one execution, and the settings' `changeCount` on which that was decided. */
type Decision = { readonly execution: MoveState; readonly changeCount: number } & (
  | { readonly move: MoveRows }
  | { readonly held: string | null }
);

/** Tells subscribers and the log of a move that is on disk. */
export function reportMove(
  { telemetry, wakeups }: MoverDeps,
  execution: MoveState,
  { stored, moved, dropped }: MoveRows,
): void {
  telemetry.moved(execution, moved);
  for (const { nodeId, name } of dropped) telemetry.signalExpired(execution, nodeId, name);
  wakeups.emit("queued", stored);
  if (execution.owner === null) wakeups.emit("claimable");
}

/** Moves or holds the executions whose graph no live worker has. */
export class Mover {
  /** Returns false, and writes nothing, if the execution or the workflows have changed since the decision. */
  readonly write: Read<Decision, boolean>;
  readonly #deps: MoverDeps;

  constructor(deps: MoverDeps) {
    this.#deps = deps;
    this.write = batched((decisions) => this.#writeAll(decisions), BATCH);
  }

  /** Moves an execution that has work, or holds it. One that needs neither is only released by its owner. */
  async resolve(execution: MoveState): Promise<void> {
    const { catalog, clock } = this.#deps;
    const { changeCount } = catalog;
    const isOutdated = !execution.cancelRequested && catalog.isOutdated(execution.definitionId);
    const assessed = isOutdated ? await assessOutdated(this.#deps, execution) : undefined;
    const outcome =
      assessed && "placement" in assessed
        ? { move: moveRows(execution, assessed, clock.now()) }
        : { held: assessed?.obstacle ?? null };
    if (!(await this.write({ execution, changeCount, ...outcome }))) await catalog.catchUp();
  }

  /**
   * A signal is work, and may be meant for a wait or a schema that only the new graph has. Returns whether the
   * execution has moved or been held since it was read.
   */
  async resolveForSignal(
    { id, definitionId, held, endedAt }: ExecutionRow,
    runsHere: (id: string) => boolean,
  ): Promise<boolean> {
    const { catalog, reads } = this.#deps;
    const hasTarget = (): boolean =>
      catalog.isOutdated(definitionId) && catalog.stored.targetOf(definitionId) !== undefined;
    const deadline = performance.now() + CLAIMED_MOVE_MS;
    while (held === null && endedAt === null && hasTarget()) {
      const execution = await reads.moveState(id);
      if (execution?.definitionId !== definitionId || execution.held !== null || execution.endedAt !== null)
        return true;
      if (
        runsHere(id) ||
        execution.cancelRequested ||
        execution.awaitsForkCopy ||
        (execution.owner !== null && performance.now() > deadline)
      )
        break;
      await (execution.owner === null ? this.resolve(execution) : sleep(RETRY_MS));
    }
    return false;
  }

  async #writeAll(decisions: readonly Decision[]): Promise<boolean[]> {
    const { db, clock, catalog, telemetry, wakeups } = this.#deps;
    const { changeCount } = catalog;
    // A statement cannot update a row twice. The other decision would be out of date anyway.
    const valid = [
      ...new Map(
        decisions.filter((each) => each.changeCount === changeCount).map((each) => [each.execution.id, each]),
      ).values(),
    ];
    const moves = valid.flatMap((each) => ("move" in each ? each.move.stored : []));
    const holds = valid.flatMap((each) => ("held" in each ? { ...each.execution, held: each.held } : []));
    const ids = new Set([
      ...(moves.length > 0 ? await writeMoves(db, changeCount, moves) : []),
      ...(holds.length > 0 ? await writeHolds(db, changeCount, holds, clock.now()) : []),
    ]);
    const written = new Set(valid.filter(({ execution }) => ids.has(execution.id)));
    const byReason = new Map<string, MoveState[]>();
    for (const decision of written) {
      const { execution } = decision;
      if ("move" in decision) reportMove(this.#deps, execution, decision.move);
      else if (decision.held === null) wakeups.emit("released", execution.id);
      else {
        wakeups.emit("queued", execution);
        byReason.set(decision.held, [...(byReason.get(decision.held) ?? []), execution]);
      }
    }
    for (const [reason, [first, ...others]] of byReason)
      telemetry.held(first as MoveState, others.length + 1, reason);
    return decisions.map((decision) => written.has(decision));
  }
}
