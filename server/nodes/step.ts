import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { type Payload, payloadOf, readValue } from "../payloads/payload.js";
import type { NodeHandler, NodeSetup, Task } from "./behaviour.js";
import { withFieldsOf } from "./fields.js";
import { AttemptContext, callFunction, isPromiseLike } from "./functions.js";
import { send } from "./handler.js";
import type { Emission, RawMessage } from "./message.js";
import { compileLimit } from "./shared-limit.js";

export function step(options: NodeOptions<"STEP">, setup: NodeSetup): NodeHandler {
  const { output, concurrency } = options;
  const { maxMessageBytes } = setup;

  const outputOf = (input: Payload, task: Task, result: unknown): Payload => {
    if (output === "KEEP") return input;
    const value = output === "ASSIGN" ? withFieldsOf(readValue(input), result, maxMessageBytes) : result;
    return payloadOf(value, input, maxMessageBytes, task.input);
  };
  const keepResult = (input: Payload, task: Task, result: unknown): void => {
    try {
      task.keepResult(payloadOf(result, input, maxMessageBytes, task.input));
    } catch {
      // A `tap` may return anything. For any other step, its output is refused in the same way.
    }
  };
  const finish = ({ envelope, payload }: RawMessage, task: Task, result: unknown): readonly Emission[] => {
    if (options.undo && output !== "REPLACE") keepResult(payload, task, result);
    const emitted = outputOf(payload, task, result);
    if (options.undo && output === "REPLACE") task.keepResult(emitted);
    return send({ envelope, payload: emitted });
  };

  return {
    kind: "handler",
    effects: true,
    concurrency,
    limit: compileLimit(options.limit, setup),
    handle(message, task) {
      const result = callFunction(options.function, setup, message, new AttemptContext(message, task));
      return isPromiseLike(result)
        ? Promise.resolve(result).then((value) => finish(message, task, value))
        : finish(message, task, result);
    },
  };
}
