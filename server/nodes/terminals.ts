import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { textOf } from "../payloads/payload.js";
import type { NodeHandler, NodeSetup } from "./behaviour.js";
import { NOTHING, pureHandler, send } from "./handler.js";

export function resultTerminal(): NodeHandler {
  return pureHandler((message) => send(message));
}

export function consoleTerminal(
  _: NodeOptions<"CONSOLE_TERMINAL">,
  { node, logger }: NodeSetup,
): NodeHandler {
  return pureHandler((message, { executionId }) => {
    logger.debug({ executionId, nodeId: node.id, payload: textOf(message.payload) }, "Result");
    return send(message);
  });
}

export function discardTerminal(): NodeHandler {
  return pureHandler(() => NOTHING);
}
