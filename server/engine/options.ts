import type { WorkflowDefinition } from "../../sdk/format/definition.js";
import { defaultMaxMessageBytes } from "../../sdk/format/limits.js";
import type { Workflow } from "../../sdk/format/workflow.js";
import type { Limits } from "../../sdk/model/limits.js";
import type { Logger } from "../nodes/behaviour.js";
import { HEAP_BYTES } from "../payloads/heap.js";
import type { Clock } from "./base/clock.js";
import type { Settings } from "./base/settings.js";
import { checkLimits } from "./catalog/limits.js";

export interface EngineOptions {
  /** Built workflows or plain definitions. Their sub-workflows are loaded with them. */
  readonly workflows?: readonly (Workflow | WorkflowDefinition)[];
  /** A PostgreSQL URL. Without one, the embedded database in `dataDir` is used. */
  readonly databaseUrl?: string;
  /** The default is `.millrace`; `:memory:` keeps nothing. */
  readonly dataDir?: string;
  /** With `false`, this engine starts, reads and controls executions but leaves running them to others. */
  readonly worker?: boolean;
  /** Resume every execution that a crash aborted, which may repeat a side effect. */
  readonly autoResume?: boolean;
  /** These hold until `setLimits` stores others. */
  readonly limits?: Partial<Limits>;
  /** Delete ended executions that are older than this, or beyond so many of the newest. Off by default. */
  readonly retention?: { readonly maxAgeMs?: number; readonly maxRuns?: number };
  /** The programs that PROCESS_EXECUTOR may run. */
  readonly allowCommands?: readonly string[];
  /** The largest payload, as JSON. The default is 64 MiB, or less with a heap under 2 GiB. */
  readonly maxMessageBytes?: number;
  /** How many executions this server holds in memory. The default is 10,000. The rest stay `QUEUED`. */
  readonly maxInMemory?: number;
  /** How long an execution with nothing to do stays in memory. The default is 1,000. */
  readonly parkAfterMs?: number;
  /** How long a silent server keeps its executions. The default is 10,000. */
  readonly leaseMs?: number;
  /** How long attempts get to finish after a failure or on `close()`. The default is 30,000. */
  readonly graceMs?: number;
  /** Warnings and errors go to standard error unless one is given. */
  readonly logger?: Logger;
  readonly clock?: Clock;
}

function atLeast(least: number, name: string, value: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new RangeError(`The option ${name} must be a whole number from ${least} up, not ${value}.`);
}

/** Checks the options and fills in their defaults. */
export function settingsOf(options: EngineOptions): Settings {
  const { maxAgeMs, maxRuns } = options.retention ?? {};
  const limits: Partial<Limits> = checkLimits(options.limits ?? {});
  const graceMs = atLeast(0, "graceMs", options.graceMs ?? 30_000);
  return {
    role: (options.worker ?? true) ? "worker" : "api",
    autoResume: options.autoResume ?? false,
    limits,
    allowCommands: options.allowCommands ?? [],
    maxMessageBytes: atLeast(
      1,
      "maxMessageBytes",
      options.maxMessageBytes ?? defaultMaxMessageBytes(HEAP_BYTES),
    ),
    maxInMemory: atLeast(1, "maxInMemory", options.maxInMemory ?? 10_000),
    heapBytes: HEAP_BYTES,
    parkAfterMs: atLeast(0, "parkAfterMs", options.parkAfterMs ?? 1000),
    leaseMs: atLeast(1000, "leaseMs", options.leaseMs ?? 10_000),
    graceMs,
    abortGraceMs: graceMs,
    polls: true,
    retention: {
      maxAgeMs: maxAgeMs === undefined ? undefined : atLeast(0, "retention.maxAgeMs", maxAgeMs),
      maxRuns: maxRuns === undefined ? undefined : atLeast(0, "retention.maxRuns", maxRuns),
    },
  };
}
