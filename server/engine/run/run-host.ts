import type { NewExecution } from "../../store/insert-executions.js";
import type { PayloadReads, Reads } from "../base/reads.js";
import type { Services } from "../base/services.js";

/** The execution's row as it was when the run began. */
export type RunRecord = NewExecution;

export function inputBytesOf({ input, parsedInput, sharedBytes }: RunRecord): number {
  return input.length + (parsedInput?.length ?? 0) + (sharedBytes ?? 0);
}

/** A run as the worker schedules it. */
export interface Schedulable {
  readonly id: string;
  advance(): void;
}

/** What a run needs of the server that owns it. */
export interface RunHost
  extends Pick<Services, "clock" | "memory" | "settings" | "telemetry" | "transactions"> {
  readonly reads: PayloadReads & Pick<Reads, "inbox" | "treePause">;
  isWorkflowPaused(record: RunRecord): boolean;
  /** Schedules a call of `run.advance()`. */
  schedule(run: Schedulable): void;
  /** Adds what the run has produced to the next commit. */
  commit(run: Schedulable): void;
}
