import { compileSimpleTest } from "../../sdk/expression/index.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import type { Handler, Setting } from "./behaviour.js";
import { compileEvaluator, type Evaluator, evaluatingHandler } from "./evaluation.js";
import { NOTHING, send } from "./handler.js";

export function filter(options: NodeOptions<"FILTER">, setting: Setting): Handler {
  const { condition, engine, discardPort } = options;
  const test: Evaluator =
    engine === "SIMPLE" && typeof condition === "string"
      ? compileSimpleTest(condition)
      : compileEvaluator(condition, setting);
  return evaluatingHandler(options, setting, test, (verdict, { message }) => {
    if (verdict === true) return send(message);
    return discardPort === undefined ? NOTHING : send(message, discardPort);
  });
}
