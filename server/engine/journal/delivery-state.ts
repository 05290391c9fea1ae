import type { State, SuspendResult } from "../../nodes/behaviour.js";
import type { Emission } from "../../nodes/message.js";
import type { Payload } from "../../payloads/payload.js";

/** A child that the handler has asked for before. If it asks again, this one is continued and no new one starts. */
export interface LastChild {
  /** The child's first execution. */
  readonly id: string;
  /** Its execution that failed an earlier attempt. */
  readonly revive?: string;
}

/** What a suspended delivery waits for. Each kind has a `Suspension`. */
export type Suspended =
  | { readonly kind: "timer"; readonly until: number; readonly backoff?: true }
  | { readonly kind: "wait"; readonly id: string; readonly since: number; readonly expiresAt: number | null }
  /** The journal positions of the parts that the handler has yet to be given. */
  | { readonly kind: "parts"; readonly positions: readonly number[] }
  | ({ readonly kind: "child"; readonly parentId: string; readonly expiresAt: number | null } & LastChild)
  /** Without a place in the key's queue, it waits for the node's earlier deliveries with that key. */
  | { readonly kind: "permit"; readonly key: string; readonly place?: string }
  | { readonly kind: "signals"; readonly name: string; readonly key: string }
  | { readonly kind: "successor"; readonly input: Payload };

/** A range of finished deliveries, from the one that has this state through the position `last`. */
export interface StoredOutput {
  readonly last: number;
  /** How many of them have output that has yet to go out, and the first and last position of the notes that hold it. */
  readonly count: number;
  readonly notes?: readonly [number, number];
}

/** Deliveries in a row that are finished or wait for a signal, from the one that has this state through the position `last`. */
export interface WaitPage {
  readonly last: number;
  /** The position of the delivery after them, if the node had taken one. */
  readonly next?: number;
  /** The position of the entry that has their notes. */
  readonly contentAt: number;
  /** Of the open waits: how many there are, the lowest and highest id, the first time-out, and their size in memory. */
  readonly waits: number;
  readonly waitIds: readonly [string, string];
  readonly expiresAt: number | null;
  readonly bytes: number;
  /** How many of them have output that has yet to go out. */
  readonly outputs: number;
}

type Phase =
  /** Its handler is due to be called, with the result of its last suspension if it had one. */
  | { readonly kind: "ready"; readonly answer?: SuspendResult }
  | Suspended
  /** Its output is held here until that of all earlier messages has gone out. */
  | { readonly kind: "done"; readonly output: readonly Emission[] }
  | ({ readonly kind: "stored" } & StoredOutput)
  | ({ readonly kind: "page" } & WaitPage);

/** What a delivery keeps from one phase to the next. */
export interface DeliveryProgress {
  readonly attempt: number;
  /** The handler's own. */
  readonly state?: State;
  readonly lastChild?: LastChild;
}

export interface DeliveryState extends DeliveryProgress {
  readonly phase: Phase;
}

/** A state as a note in the journal. A suspension's fields are stored under its kind. */
export interface DeliveryNote extends DeliveryProgress {
  readonly answer?: SuspendResult;
  readonly output?: readonly Emission[];
}

export function encodeDeliveryState({ attempt, state, lastChild, phase }: DeliveryState): DeliveryNote {
  if (phase.kind === "ready") return { attempt, state, lastChild, answer: phase.answer };
  if (phase.kind === "done") return { attempt, output: phase.output };
  const { kind, ...fields } = phase;
  return { attempt, state, lastChild, [kind]: fields };
}

export function decodeDeliveryState({
  attempt,
  state,
  lastChild,
  answer,
  output,
  ...rest
}: DeliveryNote): DeliveryState {
  if (output) return { attempt, phase: { kind: "done", output } };
  const [kind, fields] = Object.entries<object>(rest)[0] ?? [];
  const phase = kind === undefined ? { kind: "ready" as const, answer } : ({ kind, ...fields } as Phase);
  return { attempt, state, lastChild, phase };
}
