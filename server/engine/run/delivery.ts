import type { Outcome, State } from "../../nodes/behaviour.js";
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
  readonly encodedEnvelope?: string;
}

/** One message at one node. Its position identifies it, since message ids repeat after a diamond or a loop. */
export interface Delivery extends Arrival {
  message: RawMessage;
  state: DeliveryState;
  /** No side effect may start for it until the journal is on disk up to this position. */
  recordedAt: number;
  /** What it counts for in memory. */
  bytes: number;
}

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
  return "length" in outcome
    ? sizeOfOutput(outcome)
    : sizeOfOutput(outcome.emit ?? []) + sizeOfState(outcome.state);
}

export function sizeOfDelivery({ message, state: { state, phase } }: Delivery): number {
  if (phase.kind === "stored") return 0;
  if (phase.kind === "done") return sizeOf(message) + sizeOfOutput(phase.output);
  return sizeOf(message) + sizeOfState(state) + (phase.kind === "ready" ? 0 : SUSPENSION_BYTES);
}
