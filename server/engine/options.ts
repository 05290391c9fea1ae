import type { WorkflowDefinition } from "../../sdk/format/definition.js";
import type { Workflow } from "../../sdk/format/workflow.js";
import type { Limits } from "../../sdk/model/limits.js";
import type { Logger } from "../nodes/behaviour.js";
import type { Clock } from "./clock.js";

export interface EngineOptions {
  /** Built workflows or plain definitions. Their sub-workflows are loaded with them. */
  readonly workflows?: readonly (Workflow | WorkflowDefinition)[];
  /** A PostgreSQL URL. Without one, the embedded database in `dataDir` is used. */
  readonly databaseUrl?: string;
  /** `.millrace` unless given; `:memory:` keeps nothing. */
  readonly dataDir?: string;
  /** With `false`, this engine starts, reads and controls executions but leaves running them to others. */
  readonly worker?: boolean;
  /** Resume every execution that a crash aborted, which may repeat a side effect. */
  readonly autoResume?: boolean;
  /** These hold until `setLimits` stores others. */
  readonly limits?: Partial<Limits>;
  /** Delete ended executions that are older than this, or beyond so many of the newest. Off unless given. */
  readonly retention?: { readonly maxAgeMs?: number; readonly maxRuns?: number };
  /** The programs that PROCESS_EXECUTOR may run. */
  readonly allowCommands?: readonly string[];
  /** The largest payload, as JSON: 64 MiB unless given. */
  readonly maxMessageBytes?: number;
  /** How many executions this server holds in memory: 10,000 unless given. The rest stay `QUEUED`. */
  readonly maxInMemory?: number;
  /** How long an execution with nothing to do stays in memory: 1,000 unless given. */
  readonly parkAfterMs?: number;
  /** How long a silent server keeps its executions: 10,000 unless given. */
  readonly leaseMs?: number;
  /** How long attempts get to finish after a failure or on `close()`: 30,000 unless given. */
  readonly graceMs?: number;
  /** Warnings and errors go to standard error unless one is given. */
  readonly logger?: Logger;
  readonly clock?: Clock;
}
