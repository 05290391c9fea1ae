import type { DeliveryNote } from "../journal/delivery-state.js";
import type { Notes } from "../journal/notes.js";
import type { SuspendingNode } from "./suspension.js";

/**
 * Whether a wait that timed out before this execution was made asks again. It does in a retry of its node, where the
 * time-out would only fail the node once more.
 */
export function asksAgainAfterTimeout({ run, node, handler }: SuspendingNode): boolean {
  const { fork } = run.record;
  return fork?.kind === "retry" && fork.node === node.index && handler.signal?.failsOnTimeout === true;
}

/** Drops the failures that a fork's origin learned of but never acted on, so that the fork continues a child or asks again. */
export function dropStaleAnswers(runner: SuspendingNode, notes: Notes<DeliveryNote>): void {
  for (const [key, note] of notes.values) {
    const kind = note.answer?.kind;
    const isFailure =
      kind === "childFailed" ||
      (kind === "expired" && (note.lastChild !== undefined || asksAgainAfterTimeout(runner)));
    // A successor that was not written with the end of the run that prepared it is prepared again.
    if (
      kind === "successor" ||
      (isFailure && Number(notes.positionOf(key)) <= runner.run.record.forkedAtPosition)
    )
      notes.values.set(key, { ...note, answer: undefined });
  }
}
