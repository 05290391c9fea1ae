import { compiledOnFirstUse, compileTemplate } from "../../sdk/expression/index.js";
import { isFunctionReference } from "../../sdk/format/definition.js";
import type { Expression, NodeOptions } from "../../sdk/format/node-types/index.js";
import { payloadOf } from "../payloads/payload.js";
import type { NodeHandler, NodeSetup, Task } from "./behaviour.js";
import { compileEvaluator, type Evaluator } from "./evaluation.js";
import { withFieldsOf, withNestedFields } from "./fields.js";
import { pureHandler, send } from "./handler.js";
import { MessageView } from "./message-view.js";

export function mapper(options: NodeOptions<"MAPPER">, setup: NodeSetup): NodeHandler {
  const map = compiledOnFirstUse(() => compileMapping(options, setup));
  return pureHandler((message, task) => {
    const value = map(new MessageView(message), task);
    const payload = payloadOf(value, message.payload, setup.maxMessageBytes, task.input);
    return send({ envelope: message.envelope, payload });
  });
}

function compileMapping(
  { mode, mapping, dropOriginal, strictMode }: NodeOptions<"MAPPER">,
  setup: NodeSetup,
): (view: MessageView, task: Task) => unknown {
  const { maxMessageBytes } = setup;
  const compile = (source: Expression): Evaluator =>
    mode === "TEMPLATE" && typeof source === "string"
      ? compileTemplate(source)
      : compileEvaluator(source, setup);

  if (typeof mapping === "string" || isFunctionReference(mapping)) {
    const evaluate = compile(mapping);
    return dropOriginal || typeof mapping === "string"
      ? evaluate
      : (view, task) => withFieldsOf(view.payload, evaluate(view, task), maxMessageBytes);
  }

  const fields = Object.entries(mapping).map(([name, source]) => ({ name, evaluate: compile(source) }));
  return (view, task) => {
    const values: [string, unknown][] = [];
    for (const { name, evaluate } of fields) {
      try {
        const value = evaluate(view, task);
        if (strictMode || value !== null) values.push([name, value]);
      } catch (error) {
        if (strictMode) throw error;
      }
    }
    return withNestedFields(dropOriginal ? null : view.payload, values);
  };
}
