import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { payloadOf } from "../payloads/payload.js";
import type { NodeHandler, NodeSetup } from "./behaviour.js";
import { compileEvaluator } from "./evaluation.js";
import { NodeError } from "./failure.js";
import { NOTHING, pureHandler } from "./handler.js";
import { MessageView } from "./message-view.js";

export function continueAsNew(options: NodeOptions<"CONTINUE_AS_NEW">, setup: NodeSetup): NodeHandler {
  const evaluate = compileEvaluator(options.input, setup);
  const handler = pureHandler((message, task) => {
    const { answer } = task;
    if (answer?.kind !== "successor") {
      const input = payloadOf(
        evaluate(new MessageView(message), task),
        message.payload,
        setup.maxMessageBytes,
      );
      return { waitFor: { kind: "successor", input } };
    }
    if (answer.refusal === undefined) return NOTHING;
    throw new NodeError("ContinueAsNewError", `The execution cannot continue as new: ${answer.refusal}`);
  });
  return { ...handler, continuesAsNew: true };
}
