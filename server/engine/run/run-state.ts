import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { ExecutionStatus } from "../../../sdk/model/lifecycle.js";

/** What a run wants its row to say. States are compared by identity. */
export interface RunState {
  readonly status: ExecutionStatus;
  readonly error?: StoredFailure;
  /** It is done on this server: it has ended, or is parked or handed back until `wakeAt`. */
  readonly leaving?: { readonly at: number; readonly wakeAt: number | null };
}

export const RUNNING: RunState = { status: "RUNNING" };
export const WAITING: RunState = { status: "WAITING" };

export function stateOf(status: ExecutionStatus): RunState {
  return [RUNNING, WAITING].find((state) => state.status === status) ?? { status };
}
