import type { ServerRole } from "../../../sdk/model/lifecycle.js";
import type { Limits } from "../../../sdk/model/limits.js";

/** What an engine runs with: its options with their defaults, and a few settings that are not public. */
export interface Settings {
  readonly role: ServerRole;
  readonly autoResume: boolean;
  readonly limits: Partial<Limits>;
  readonly retention: { readonly maxAgeMs?: number; readonly maxRuns?: number };
  readonly allowCommands: readonly string[];
  readonly maxMessageBytes: number;
  readonly maxInMemory: number;
  /** The most that this process's heap may grow to. */
  readonly heapBytes: number;
  readonly parkAfterMs: number;
  readonly leaseMs: number;
  readonly graceMs: number;
  /** How long attempts get to return after their abort signal fires for a cancel or a deadline, in real time. */
  readonly abortGraceMs: number;
  /** Whether it polls the database on a timer. Tests turn this off, so that polling cannot hide a missing wake-up. */
  readonly polls: boolean;
}
