import { type Duration, toMilliseconds } from "../format/duration.js";
import { isRecord, type JsonObject } from "../format/json.js";
import type { LimitRule } from "../format/shared-limits.js";
import type { WorkflowFunction } from "../format/workflow.js";
import type { ConfigWith } from "./any-node.js";
import type { AttemptOptions, LimitOptions, PolicyOptions, RetryOptions } from "./stream-options.js";
import type { WorkflowOptions } from "./workflow-options.js";

// Unknown options are passed on, so that the validator reports them and suggests the right spelling.

/** A node's options as in the JSON format, except that they may contain functions and `undefined`. */
export type Config = Readonly<Record<string, unknown>>;

type StepConfig = ConfigWith<"STEP", never>;
type EngineConfig = NonNullable<StepConfig["engine"]>;

export function milliseconds(duration: Duration | undefined): number | undefined {
  return duration === undefined ? undefined : toMilliseconds(duration);
}

export function seconds(duration: Duration | undefined): number | undefined {
  return duration === undefined ? undefined : toMilliseconds(duration) / 1_000;
}

function retryConfig({ backoff, maxBackoff, ...retry }: RetryOptions): EngineConfig["retry"] {
  return { backoffMs: milliseconds(backoff), maxBackoffMs: milliseconds(maxBackoff), ...retry };
}

function budgetConfig({
  window,
  ...budget
}: NonNullable<PolicyOptions["failureBudget"]>): EngineConfig["failureBudget"] {
  return { windowMs: milliseconds(window), ...budget };
}

export function rateConfig({
  per,
  ...rate
}: NonNullable<LimitOptions["rate"]>): NonNullable<LimitRule["rate"]> {
  if (per === undefined) throw new TypeError('A limit\'s rate needs the option per, such as "1s".');
  return { perMs: toMilliseconds(per), ...rate };
}

export function debounceConfig({
  period,
  maxWait,
  ...debounce
}: NonNullable<WorkflowOptions["debounce"]>): Config {
  if (period === undefined) throw new TypeError('debounce needs the option period, such as "30s".');
  return { periodMs: toMilliseconds(period), maxWaitMs: milliseconds(maxWait), ...debounce };
}

export function policyConfig(
  { retry, failureBudget, deadline, ...policy }: PolicyOptions,
  elementTimeoutMs?: number,
): Pick<StepConfig, "engine"> {
  const engine: EngineConfig = {
    retry: isRecord(retry) ? retryConfig(retry) : retry,
    failureBudget: failureBudget && budgetConfig(failureBudget),
    deadlineMs: milliseconds(deadline),
    elementTimeoutMs,
    ...policy,
  };
  return Object.values(engine).some((value) => value !== undefined) ? { engine } : {};
}

/** An `undo` or an `onEnd`. */
export function actionConfig(
  run: WorkflowFunction,
  retry?: RetryOptions,
  timeout?: Duration,
): ConfigWith<"STEP", WorkflowFunction>["undo"] {
  return {
    type: "STEP",
    config: { function: run, ...(policyConfig({ retry }, milliseconds(timeout)) as JsonObject) },
  };
}

export function attemptConfig({
  timeout,
  idleTimeout,
  ...policy
}: AttemptOptions): Pick<StepConfig, "engine" | "timeoutSeconds"> {
  return { timeoutSeconds: seconds(idleTimeout), ...policyConfig(policy, milliseconds(timeout)) };
}
