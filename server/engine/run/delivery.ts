import type { Outcome, State, Suspend } from "../../nodes/behaviour.js";
import { type Emission, type RawMessage, sizeOf } from "../../nodes/message.js";
import { SharedValue } from "../../payloads/shared-value.js";
import type { DeliveryState } from "../journal/delivery-state.js";

// What a suspension's note, timer and listener take.
const SUSPENSION_BYTES = 1000;

/** A message on its way to a node. */
export interface Arrival {
  readonly position: number;
  readonly at: number;
  readonly message: RawMessage;
}

/** The right to make one attempt under a shared limit. */
export interface Permit {
  begin(): void;
  /** Its attempt is over, or will not be made. No other attempt with its key begins for `holdMs`. */
  end(holdMs: number): void;
}

/** One message at one node. Its position identifies it, since message ids repeat after a diamond or a loop. */
export interface Delivery extends Arrival {
  message: RawMessage;
  state: DeliveryState;
  /** No side effect may start for it until the journal is on disk up to this position. */
  recordedAt: number;
  /** What it counts for in memory. */
  bytes: number;
  /** For a node with an `undo`: the key of the last work that this run has recorded for it. */
  workKey: string | undefined;
  /** For a node with a `limit`: that of its next attempt, or of the one under way. */
  permit: Permit | undefined;
}

export function newDelivery(
  { position, at, message }: Arrival,
  state: DeliveryState,
  recordedAt: number = position,
): Delivery {
  return { position, at, message, state, recordedAt, bytes: 0, workKey: undefined, permit: undefined };
}

export const isFinished = ({ phase }: DeliveryState): boolean =>
  phase.kind === "done" || phase.kind === "stored";

/** How many unfinished messages a delivery stands for. */
export function unfinishedIn(state: DeliveryState): number {
  if (state.phase.kind === "page") return state.phase.waits;
  return isFinished(state) ? 0 : 1;
}

/** How many messages it stands for whose output has yet to go out. */
export function outputsOf({ phase }: DeliveryState): number {
  if (phase.kind === "stored") return phase.count;
  if (phase.kind === "page") return phase.outputs;
  return phase.kind === "done" ? Math.min(1, phase.output.length) : 0;
}

export const isSuspend = (outcome: Outcome): outcome is Suspend => !Array.isArray(outcome);

export function sizeOfOutput(output: readonly Emission[]): number {
  return output.reduce((bytes, { message }) => bytes + sizeOf(message), 0);
}

/** Only its texts and shared values count, since only those can be large. */
function sizeOfState(state: State | undefined): number {
  if (typeof state === "string" || state instanceof SharedValue) return state.length;
  if (typeof state !== "object" || state === null) return 0;
  return Object.values(state).reduce((bytes: number, each) => bytes + sizeOfState(each), 0);
}

export function sizeOfOutcome(outcome: Outcome): number {
  return isSuspend(outcome)
    ? sizeOfOutput(outcome.emit ?? []) + sizeOfState(outcome.state)
    : sizeOfOutput(outcome);
}

export function sizeOfDelivery({ message, state: { state, phase } }: Delivery): number {
  if (phase.kind === "stored") return 0;
  // All pages may have to be loaded at once, so each counts as if it had been.
  if (phase.kind === "page") return phase.bytes;
  if (phase.kind === "done") return sizeOf(message) + sizeOfOutput(phase.output);
  return sizeOf(message) + sizeOfState(state) + (phase.kind === "ready" ? 0 : SUSPENSION_BYTES);
}
