import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import type { Handler, Setting } from "./behaviour.js";
import { NOTHING, pureHandler, send } from "./handler.js";

export function resultTerminal(): Handler {
  return pureHandler((message) => send(message));
}

export function consoleTerminal(_: NodeOptions<"CONSOLE_TERMINAL">, { node, logger }: Setting): Handler {
  return pureHandler((message, { executionId }) => {
    logger.debug({ executionId, nodeId: node.id, payload: message.payload }, "Result");
    return send(message);
  });
}

export function discardTerminal(): Handler {
  return pureHandler(() => NOTHING);
}
