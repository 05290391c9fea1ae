import type { JsonObject } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { SIGNALS_VARIABLE } from "../../sdk/format/node-types/take-signals.js";
import { payloadOf } from "../payloads/payload.js";
import type { NodeHandler, NodeSetup } from "./behaviour.js";
import { compileEvaluator } from "./evaluation.js";
import { pureHandler, send } from "./handler.js";
import { MessageView } from "./message-view.js";

export function takeSignals(
  { signal: name, mapping }: NodeOptions<"TAKE_SIGNALS">,
  setup: NodeSetup,
): NodeHandler {
  const evaluate = compileEvaluator(mapping, setup, [SIGNALS_VARIABLE]);
  const handler = pureHandler((message, task) => {
    const { answer, key } = task;
    if (answer?.kind !== "signals") return { waitFor: { kind: "signals", name, key } };
    const value = evaluate(new MessageView(message), task, {
      [SIGNALS_VARIABLE]: answer.signals,
    } as JsonObject);
    const payload = payloadOf(value, message.payload, setup.maxMessageBytes, task.input);
    return send({ envelope: message.envelope, payload });
  });
  return { ...handler, takesSignals: name };
}
