import type { RawMessage } from "../../nodes/message.js";
import type { DeliveryState } from "../journal/delivery-state.js";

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
}
