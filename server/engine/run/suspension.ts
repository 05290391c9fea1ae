import type { NodeHandler, SuspendRequest, SuspendResult } from "../../nodes/behaviour.js";
import type { DeliveryProgress, DeliveryState, LastChild, Suspended } from "../journal/delivery-state.js";
import type { Delivery } from "./delivery.js";
import type { NodeContext } from "./run-context.js";

export type SuspensionKind = Suspended["kind"];

/** The node asks for a permit by itself, and its handler for all else. */
type Request = SuspendRequest | { readonly kind: "permit"; readonly key: string };

export type RequestOf<Kind extends SuspensionKind> = Extract<Request, { kind: Kind }>;
export type PhaseOf<Kind extends SuspensionKind> = Extract<Suspended, { kind: Kind }>;

/** The node whose deliveries are suspended. */
export interface SuspendingNode extends NodeContext {
  readonly handler: NodeHandler;
  /** Replaces a delivery's state, and has it recorded with this turn. */
  save(delivery: Delivery, state: DeliveryState): void;
  /** The same for a suspension that the handler has not asked for. */
  suspend(delivery: Delivery, state: DeliveryState): void;
  /** For a delivery that was set aside, and never saved as suspended. */
  callAgain(delivery: Delivery): void;
  storeValue(key: string, value: unknown): number;
  /** Ends a suspension, so that the handler is called again with `answer`. */
  endSuspension(delivery: Delivery, answer?: SuspendResult, lastChild?: LastChild): void;
}

/** One kind of thing that a node's deliveries can wait for. A run has one for each node that uses the kind. */
export interface Suspension<Kind extends SuspensionKind> {
  /** The handler has asked for it. Saves what `watch` needs, and watches. */
  begin(delivery: Delivery, progress: DeliveryProgress, request: RequestOf<Kind>): void;
  /** Watches for the end of a suspension that is saved, whether just now or by an earlier run. */
  watch(delivery: Delivery, phase: PhaseOf<Kind>): void;
  /** Whether it is busy for a delivery, rather than waiting for something outside. */
  readonly isWorking?: boolean;
  /** Called in each of the node's turns, to look at its inbox or at other nodes. Returns whether any suspension ended. */
  check?(): boolean;
  /** The node has ended. */
  close(): void;
  /** The run is leaving this server. With `goesOn`, the execution will be restored. */
  leave?(goesOn: boolean): void;
}

export type SuspensionFactories = {
  readonly [Kind in SuspensionKind]: (node: SuspendingNode) => Suspension<Kind>;
};
