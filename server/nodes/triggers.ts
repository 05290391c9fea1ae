import { randomUUID } from "node:crypto";
import { compilePlaceholders } from "../../sdk/expression/index.js";
import { type JsonObject, parseJson } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { encodePayload } from "../../sdk/format/payload.js";
import type { NodeHandler, NodeSetup } from "./behaviour.js";
import { withNestedFields } from "./fields.js";
import { pureHandler, send } from "./handler.js";
import { type RawMessage, withMetadata } from "./message.js";
import { CallScope } from "./placeholder-scope.js";

function withNewId({ envelope, payload }: RawMessage): RawMessage {
  return { envelope: { ...envelope, id: randomUUID() }, payload };
}

export function apiTrigger(): NodeHandler {
  return pureHandler((input) => send(withNewId(input)));
}

export function constantSource(
  { variables, target }: NodeOptions<"CONSTANT_SOURCE">,
  setup: NodeSetup,
): NodeHandler {
  const fill = compilePlaceholders(variables);
  return pureHandler((input, task) => {
    const message = withNewId(input);
    const filled = fill(new CallScope(message, task)) as JsonObject;
    const values = encodePayload(withNestedFields(null, Object.entries(filled)), setup.maxMessageBytes);
    if (target === "METADATA") return send(withMetadata(message, parseJson(values) as JsonObject));
    return send({ envelope: message.envelope, payload: values });
  });
}
