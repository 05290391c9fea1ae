import { type JsonText, parseJson } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { encodePayload } from "../../sdk/format/payload.js";
import type { NodeHandler, NodeSetup } from "./behaviour.js";
import { withFieldsOf } from "./fields.js";
import { AttemptContext, callFunction, isPromiseLike } from "./functions.js";
import { send } from "./handler.js";
import type { Emission, RawMessage } from "./message.js";

export function step(options: NodeOptions<"STEP">, setup: NodeSetup): NodeHandler {
  const { output, concurrency } = options;
  const { maxMessageBytes } = setup;

  const payloadOf = (input: JsonText, result: unknown): JsonText => {
    if (output === "KEEP") return input;
    return output === "ASSIGN"
      ? withFieldsOf(parseJson(input), result, maxMessageBytes)
      : encodePayload(result, maxMessageBytes);
  };
  const finish = ({ envelope, payload }: RawMessage, result: unknown): readonly Emission[] =>
    send({ envelope, payload: payloadOf(payload, result) });

  return {
    kind: "handler",
    effects: true,
    concurrency,
    handle(message, task) {
      const result = callFunction(options.function, setup, message, new AttemptContext(message, task));
      return isPromiseLike(result)
        ? Promise.resolve(result).then((value) => finish(message, value))
        : finish(message, result);
    },
  };
}
