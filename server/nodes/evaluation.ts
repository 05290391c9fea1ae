import { compiledOnFirstUse, compileExpression } from "../../sdk/expression/index.js";
import type { JsonObject } from "../../sdk/format/json.js";
import type { Expression } from "../../sdk/format/node-types/index.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import type { NodeHandler, NodeSetup, Outcome, Task } from "./behaviour.js";
import { describeFailure, withFailure } from "./failure.js";
import { callFunction, FunctionContext, isPromiseLike } from "./functions.js";
import { NOTHING, pureHandler, send } from "./handler.js";
import { MessageView } from "./message-view.js";

/** Never returns `undefined`. A function's result has not been checked to be JSON. */
export type Evaluator = (view: MessageView, task: Task, variables?: JsonObject) => unknown;

export interface FailureOptions {
  readonly strictMode: boolean;
  readonly errorPort?: string;
}

export function compileEvaluator(
  source: Expression,
  setup: NodeSetup,
  variables?: readonly string[],
): Evaluator {
  if (typeof source === "string") {
    const expression = compiledOnFirstUse(() => compileExpression(source, variables));
    return (view, _, values) => expression(view, values);
  }
  return ({ message }, task, values) => {
    const result = callFunction(
      source,
      setup,
      message,
      Object.assign(new FunctionContext(message, task), values),
    );
    if (!isPromiseLike(result)) return result ?? null;
    // An unhandled rejection would end the process.
    result.then(undefined, () => {});
    throw new NonRetryableError(
      `The function of "${setup.node.id}" returned a promise, but must be synchronous. Do asynchronous work in a step.`,
    );
  };
}

/**
 * A handler in two parts. If `evaluate` throws, the message goes to `errorPort`; without one that is an error,
 * or a drop when `strictMode` is off. `emit` is outside that rule.
 */
export function evaluatingHandler<Value>(
  { strictMode, errorPort }: FailureOptions,
  { node }: NodeSetup,
  evaluate: (view: MessageView, task: Task) => Value,
  emit: (value: Value, view: MessageView, task: Task) => Outcome,
): NodeHandler {
  return pureHandler((message, task) => {
    const view = new MessageView(message);
    let value: Value;
    try {
      value = evaluate(view, task);
    } catch (error) {
      if (errorPort !== undefined) {
        return send(
          withFailure(message, describeFailure(error, node.id), task.attempt, task.now()),
          errorPort,
        );
      }
      if (strictMode) throw error;
      return NOTHING;
    }
    return emit(value, view, task);
  });
}
