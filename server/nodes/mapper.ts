import { compiledOnFirstUse, compileTemplate } from "../../sdk/expression/index.js";
import { isFunctionReference } from "../../sdk/format/definition.js";
import type { JsonText } from "../../sdk/format/json.js";
import type { Expression, NodeOptions } from "../../sdk/format/node-types/index.js";
import { encodePayload } from "../../sdk/format/payload.js";
import type { NodeHandler, NodeSetup, Task } from "./behaviour.js";
import { compileEvaluator, type Evaluator } from "./evaluation.js";
import { withFieldsOf, withNestedFields } from "./fields.js";
import { pureHandler, send } from "./handler.js";
import { MessageView } from "./message-view.js";

export function mapper(options: NodeOptions<"MAPPER">, setup: NodeSetup): NodeHandler {
  const map = compiledOnFirstUse(() => compileMapping(options, setup));
  return pureHandler((message, task) =>
    send({ envelope: message.envelope, payload: map(new MessageView(message), task) }),
  );
}

function compileMapping(
  { mode, mapping, dropOriginal, strictMode }: NodeOptions<"MAPPER">,
  setup: NodeSetup,
): (view: MessageView, task: Task) => JsonText {
  const { maxMessageBytes } = setup;
  const compile = (source: Expression): Evaluator =>
    mode === "TEMPLATE" && typeof source === "string"
      ? compileTemplate(source)
      : compileEvaluator(source, setup);

  if (typeof mapping === "string" || isFunctionReference(mapping)) {
    const evaluate = compile(mapping);
    return dropOriginal || typeof mapping === "string"
      ? (view, task) => encodePayload(evaluate(view, task), maxMessageBytes)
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
    return encodePayload(withNestedFields(dropOriginal ? null : view.payload, values), maxMessageBytes);
  };
}
