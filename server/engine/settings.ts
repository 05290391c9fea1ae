import { DEFAULT_MAX_MESSAGE_BYTES } from "../../sdk/format/limits.js";
import type { Limits } from "../../sdk/model/limits.js";
import { checkLimits } from "./control/limits.js";
import type { EngineOptions } from "./options.js";

/** The engine's options with their defaults filled in. */
export type Settings = Required<
  Omit<EngineOptions, "workflows" | "databaseUrl" | "dataDir" | "logger" | "clock">
> & {
  /** How long attempts get to return after their abort signal fires for a cancel or a deadline, in real time. */
  readonly abortGraceMs: number;
  /** A short-lived process such as `millrace run`, whose start is no reason to forget other servers' limits. */
  readonly isTemporary: boolean;
};

function atLeast(least: number, name: string, value: number): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new RangeError(`The option ${name} must be a whole number from ${least} up, not ${value}.`);
}

export function settingsOf(options: EngineOptions): Settings {
  const { maxAgeMs, maxRuns } = options.retention ?? {};
  const limits: Partial<Limits> = checkLimits(options.limits ?? {});
  const graceMs = atLeast(0, "graceMs", options.graceMs ?? 30_000);
  return {
    worker: options.worker ?? true,
    autoResume: options.autoResume ?? false,
    limits,
    allowCommands: options.allowCommands ?? [],
    maxMessageBytes: atLeast(1, "maxMessageBytes", options.maxMessageBytes ?? DEFAULT_MAX_MESSAGE_BYTES),
    maxInMemory: atLeast(1, "maxInMemory", options.maxInMemory ?? 10_000),
    parkAfterMs: atLeast(0, "parkAfterMs", options.parkAfterMs ?? 1000),
    leaseMs: atLeast(1000, "leaseMs", options.leaseMs ?? 10_000),
    graceMs,
    abortGraceMs: graceMs,
    isTemporary: false,
    retention: {
      maxAgeMs: maxAgeMs === undefined ? undefined : atLeast(0, "retention.maxAgeMs", maxAgeMs),
      maxRuns: maxRuns === undefined ? undefined : atLeast(0, "retention.maxRuns", maxRuns),
    },
  };
}
