import type { SharedLimit } from "../../sdk/format/node-types/shared-limit.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { ruleOf } from "../../sdk/format/shared-limits.js";
import { requireKey } from "../../sdk/model/keys-and-tags.js";
import type { NodeHandler, NodeSetup } from "./behaviour.js";
import { compileEvaluator } from "./evaluation.js";
import { MessageView } from "./message-view.js";

function limitKey(value: unknown): string {
  try {
    return requireKey(value);
  } catch (error) {
    throw new NonRetryableError(`The limit cannot be applied to this message. ${(error as Error).message}`);
  }
}

/** A limit without a `key` has one for all messages, which is empty. */
export function compileLimit(limit: SharedLimit | undefined, setup: NodeSetup): NodeHandler["limit"] {
  if (!limit) return undefined;
  const evaluate = limit.key === undefined ? undefined : compileEvaluator(limit.key, setup);
  return {
    rule: ruleOf(limit),
    keyOf: (message, task) => (evaluate ? limitKey(evaluate(new MessageView(message), task)) : ""),
  };
}
