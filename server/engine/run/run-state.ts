import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { ExecutionStatus } from "../../../sdk/model/lifecycle.js";

export interface Leaving {
  readonly at: number;
  /** When a server should take it up again, if it is `WAITING`. */
  readonly wake: number | "now" | null;
}

/** What a run's next commit should write to its row. States are compared by identity. */
export interface RunState {
  readonly status: ExecutionStatus;
  readonly error?: StoredFailure;
  readonly continuedAsId?: string;
  /** It is done on this server: it has ended, or is parked or handed back. */
  readonly leaving?: Leaving;
}

export const RUNNING: RunState = { status: "RUNNING" };
export const WAITING: RunState = { status: "WAITING" };

export function stateOf(status: ExecutionStatus): RunState {
  return [RUNNING, WAITING].find((state) => state.status === status) ?? { status };
}
