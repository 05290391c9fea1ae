import { type Duration, toIsoDuration, toMilliseconds } from "../format/duration.js";
import type { JsonObject } from "../format/json.js";
import type { NodeTypeName } from "../format/node-types/index.js";
import { NonRetryableError } from "../format/non-retryable-error.js";
import { DEFAULT_PORT } from "../format/plan.js";
import { oneOf, quote } from "../format/problem.js";
import { isWorkflow, type Workflow, type WorkflowFunction } from "../format/workflow.js";
import type { ConfigWith } from "./any-node.js";
import type { Discriminant } from "./compile-errors.js";
import {
  actionConfig,
  attemptConfig,
  type Config,
  milliseconds,
  policyConfig,
  rateConfig,
  seconds,
} from "./policy-config.js";
import type {
  AggregateOptions,
  EffectOptions,
  LoopOptions,
  StepOptions,
  SubWorkflowOptions,
  WaitOptions,
} from "./stream-options.js";

/** The node that one call of a stream's method adds. Its config still holds the functions themselves. */
export interface NodeCall {
  readonly type: NodeTypeName;
  readonly config: Config;
  /** If given, the call returns these ports by name, and otherwise the default port's stream. */
  readonly ports?: Readonly<Record<string, string>>;
  readonly child?: Workflow;
}

type Child = Pick<Workflow, "id"> & { readonly definition?: { readonly revision?: number } };
type TakeSignals = (payload: never, signals: never, context: never) => unknown;
type Fallback = { readonly otherwise?: string };
type AnyEffectOptions = EffectOptions<never, never, never, never>;
type AnyStepOptions = StepOptions & AnyEffectOptions;
type AnyWaitOptions = WaitOptions<string, never, never>;
type AnyLoopOptions = LoopOptions<never, never, never> &
  AnyEffectOptions &
  Pick<StepOptions, "concurrency" | "ordered">;

/** Checks the options against the schema of the node's type, at compile time. */
function call<Type extends NodeTypeName>(
  type: Type,
  config: ConfigWith<Type, WorkflowFunction>,
  rest?: Pick<NodeCall, "ports" | "child">,
): NodeCall {
  return { type, config: config as Config, ...rest };
}

function named(ports: readonly (string | undefined)[]): Record<string, string> {
  return Object.fromEntries(ports.flatMap((port) => (port === undefined ? [] : [[port, port]])));
}

function effectConfig(
  { undo, undoRetry, limit }: AnyEffectOptions,
  timeout: Duration | undefined,
): Pick<ConfigWith<"STEP", WorkflowFunction>, "undo" | "limit"> {
  if (undo === undefined && undoRetry !== undefined) throw new TypeError("undoRetry needs an undo.");
  return {
    undo: undo === undefined ? undefined : actionConfig(undo, undoRetry, timeout),
    limit: limit && { ...limit, rate: limit.rate && rateConfig(limit.rate) },
  };
}

function step(
  output: "KEEP" | "ASSIGN" | undefined,
  run: WorkflowFunction,
  { concurrency, ordered, undo, undoRetry, limit, ...options }: AnyStepOptions = {},
): NodeCall {
  return call("STEP", {
    function: run,
    output,
    concurrency,
    ordered,
    ...effectConfig({ undo, undoRetry, limit }, options.timeout),
    ...attemptConfig(options),
  });
}

function waitConfig({
  timeout,
  keepEarlySignal,
  ...options
}: AnyWaitOptions): Omit<ConfigWith<"WAIT_FOR_ANY", WorkflowFunction>, "signals"> {
  if (timeout !== undefined && options.until !== undefined)
    throw new TypeError("A wait takes timeout or until, not both.");
  return {
    ...(typeof timeout === "function" ? { timeout } : { timeoutSeconds: seconds(timeout) ?? null }),
    earlySignalSeconds: keepEarlySignal === null ? null : seconds(keepEarlySignal),
    keepExpectedSignals: keepEarlySignal === undefined ? true : undefined,
    ...options,
  };
}

function subWorkflow(
  child: Child,
  { concurrency, ordered, timeout, singleResult, ...policy }: SubWorkflowOptions = {},
): NodeCall {
  if (typeof child?.id !== "string") {
    throw new TypeError(
      "The child must be a workflow. If it is imported, do the two files import each other?",
    );
  }
  const timeoutSeconds = seconds(timeout) ?? null;
  return call(
    "SUB_WORKFLOW",
    {
      workflowId: child.id,
      revision: child.definition?.revision ?? 1,
      timeoutSeconds,
      concurrency,
      ordered,
      singleResult,
      ...policyConfig(policy),
    },
    // A child that is not a workflow yet is `self`, the one being built.
    { child: isWorkflow(child) ? child : undefined },
  );
}

function loop(
  type: "LOOP_PREDICATE" | "LOOP_STREAM",
  body: WorkflowFunction | Child,
  options: AnyLoopOptions,
): NodeCall {
  if (options?.until === undefined || options.maxIterations === undefined) {
    throw new TypeError("A loop needs the options until and maxIterations.");
  }
  const {
    until,
    maxIterations,
    maxDuration,
    interval,
    onLimit = "FAIL",
    failureStrategy,
    concurrency,
    ordered,
    timeout,
    undo,
    undoRetry,
    limit,
    ...rest
  } = options;
  const isStep = typeof body === "function";
  const effects = { undo, undoRetry, limit };
  const [effect] = Object.entries(effects).find(([, value]) => value !== undefined) ?? [];
  if (!isStep && effect)
    throw new TypeError(`A loop of a workflow takes no ${effect}. Give one to that workflow's steps.`);
  const target = isStep
    ? call("STEP", { function: body, ...effectConfig(effects, timeout) })
    : subWorkflow(body, { singleResult: true, timeout });
  const config: ConfigWith<"LOOP_PREDICATE", WorkflowFunction> = {
    targetPluginId: target.type,
    targetConfig: target.config as JsonObject,
    exitCondition: until,
    maxIterations,
    maxDuration: maxDuration === undefined ? null : toIsoDuration(maxDuration),
    delayInterval: interval === undefined ? undefined : toIsoDuration(interval),
    onLimit,
    failureStrategy,
    concurrency,
    ordered,
    ...attemptConfig(isStep ? { ...rest, timeout } : rest),
  };
  return { type, config, child: target.child };
}

/** Throws if `choose` returns an unknown port. The format accepts any name, and would drop the message. */
function choosingAmong(ports: readonly string[], choose: WorkflowFunction): WorkflowFunction {
  return (payload, context) => {
    const chosen = choose(payload, context);
    if (![chosen].flat().some((port) => typeof port === "string" && !ports.includes(port))) return chosen;
    // The name may come from the payload, so it is not quoted.
    throw new NonRetryableError(
      `A recipient is not one of this node's ports; expected ${oneOf(ports.map(quote))}`,
    );
  };
}

/** In the format, a function finds the signals in its context. */
function withSignals(next: TakeSignals): WorkflowFunction {
  if (typeof next !== "function")
    throw new TypeError("takeSignals needs a function after the signal's name.");
  return (payload, context: { signals: never }) => next(payload, context.signals, context as never);
}

/** For each method of a stream, the function that builds its node from the arguments after the id. */
export const nodeCalls = {
  step: (run: WorkflowFunction, options?: AnyStepOptions) => step(undefined, run, options),
  tap: (run: WorkflowFunction, options?: AnyStepOptions) => step("KEEP", run, options),
  assign: (run: WorkflowFunction, options?: AnyStepOptions) => step("ASSIGN", run, options),
  map: (mapping: WorkflowFunction) => call("MAPPER", { mode: "PROJECTION", mapping }),
  filter: (condition: WorkflowFunction) => call("FILTER", { condition }),
  partition: (condition: WorkflowFunction) =>
    call("FILTER", { condition, discardPort: "rest" }, { ports: { matched: DEFAULT_PORT, rest: "rest" } }),
  branch: (tests: Record<string, WorkflowFunction>, { otherwise, ...unknown }: Fallback = {}) =>
    call(
      "BRANCH",
      {
        mode: "EXPRESSION",
        cases: Object.entries(tests).map(([port, when]) => ({ when, port })),
        defaultPort: otherwise,
        ...unknown,
      },
      { ports: named([...Object.keys(tests), otherwise]) },
    ),
  switch: (field: string, cases: readonly Discriminant[], { otherwise, ...unknown }: Fallback = {}) =>
    call(
      "BRANCH",
      {
        mode: "SELECT_KEY",
        selector: `payload['${field.replaceAll("'", "''")}']`,
        cases: named(cases.map(String)),
        defaultPort: otherwise,
        ...unknown,
      },
      { ports: named([...cases.map(String), otherwise]) },
    ),
  recipients: (ports: readonly string[], choose?: WorkflowFunction) =>
    call(
      "RECIPIENT_LIST",
      choose ? { expression: choosingAmong(ports, choose) } : { mode: "STATIC", recipients: ports },
      { ports: named(ports) },
    ),
  split: (itemsPath: WorkflowFunction) => call("SPLITTER", { itemsPath }),
  gather: () => call("GATHER", {}),
  aggregate: ({ timeout, ...options }: AggregateOptions) =>
    call("AGGREGATE", { timeoutMs: milliseconds(timeout), ...options }),
  delay: (duration: Duration) => call("DELAY", { delayMs: toMilliseconds(duration) }),
  sleep: (duration: Duration | WorkflowFunction) =>
    call(
      "DELAY",
      typeof duration === "function" ? { duration } : { delayMs: toMilliseconds(duration), serial: false },
    ),
  sleepUntil: (until: WorkflowFunction) => call("DELAY", { until }),
  loop: (body: WorkflowFunction | Child, options: AnyLoopOptions) => loop("LOOP_PREDICATE", body, options),
  loopStream: (body: WorkflowFunction | Child, options: AnyLoopOptions) => loop("LOOP_STREAM", body, options),
  subWorkflow,
  waitForSignal: (signal: string, { decisions = ["approve", "reject"], ...options }: AnyWaitOptions = {}) =>
    call("WAIT_FOR_SIGNAL", { signal, decisions, ...waitConfig(options) }),
  waitForAny: (signals: readonly string[], { decisions = ["approve"], ...options }: AnyWaitOptions = {}) =>
    call("WAIT_FOR_ANY", { signals, decisions, ...waitConfig(options) }, { ports: named([signals].flat()) }),
  takeSignals: (signal: string, next: TakeSignals) =>
    call("TAKE_SIGNALS", { signal, mapping: withSignals(next) }),
  continueAsNew: (input: WorkflowFunction) => call("CONTINUE_AS_NEW", { input }),
  node: (type: NodeTypeName, config: Config = {}) => ({ type, config }),
} satisfies Record<string, (...args: never[]) => NodeCall>;
