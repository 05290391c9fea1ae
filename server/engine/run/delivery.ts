import type { Json } from "../../../sdk/format/json.js";
import type { PauseResult } from "../../nodes/behaviour.js";
import type { Emission } from "../../nodes/message.js";
import type { Arrival } from "./input.js";

/** How far a delivery has come. It is the delivery's note in the journal. */
export interface Memo {
  readonly attempt: number;
  /** The handler's own. */
  readonly state?: Json;

  // At most one of these five: what it is paused for, what ended the pause, or what came of it.
  readonly timer?: { readonly until: number; readonly backoff?: true };
  readonly wait?: { readonly id: string; readonly since: number; readonly expiresAt: number | null };
  readonly child?: ChildMemo & { readonly parentId: string; readonly expiresAt: number | null };
  readonly answer?: PauseResult;
  /** Recorded here while earlier messages are still at work. */
  readonly output?: readonly Emission[];

  /** If the handler asks for a child again, this one goes on instead of a new one starting. */
  readonly lastChild?: ChildMemo;
}

export interface ChildMemo {
  readonly id: string;
  /** Its execution that failed an earlier attempt. */
  readonly revive?: string;
}

export const FIRST_ATTEMPT: Memo = { attempt: 1 };

/** One message at one node. Its position names it, since ids repeat after a diamond or a loop. */
export interface Delivery extends Arrival {
  memo: Memo;
  /** No side effect may start until the journal is on disk up to here. */
  gate: number;
}
