import { compiledOnFirstUse, compileSimpleTest } from "../../sdk/expression/index.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import type { NodeHandler, NodeSetup } from "./behaviour.js";
import { compileEvaluator, type Evaluator, evaluatingHandler } from "./evaluation.js";
import { NOTHING, send } from "./handler.js";

export function filter(options: NodeOptions<"FILTER">, setup: NodeSetup): NodeHandler {
  const { condition, engine, discardPort } = options;
  const test: Evaluator =
    engine === "SIMPLE" && typeof condition === "string"
      ? compiledOnFirstUse(() => compileSimpleTest(condition))
      : compileEvaluator(condition, setup);
  return evaluatingHandler(options, setup, test, (verdict, { message }) => {
    if (verdict === true) return send(message);
    return discardPort === undefined ? NOTHING : send(message, discardPort);
  });
}
