import { readPath, splitPath } from "../../sdk/expression/path.js";
import { fieldOf } from "../../sdk/expression/values.js";
import type { Json } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { INVALID_PORT } from "../../sdk/format/node-types/validate.js";
import { readValue } from "../payloads/payload.js";
import type { NodeHandler } from "./behaviour.js";
import { pureHandler, send } from "./handler.js";
import { withMetadata } from "./message.js";

export function validate({ required = [], types = {} }: NodeOptions<"VALIDATE">): NodeHandler {
  const typed = Object.entries(types);
  return pureHandler((message) => {
    const payload = readValue(message.payload);
    const reasons = required
      .filter((name) => valueAt(payload, name) === null)
      .map((name) => `${name} is required`);
    for (const [name, wanted] of typed) {
      const value = valueAt(payload, name);
      const found = Array.isArray(value) ? "array" : typeof value;
      if (value !== null && found !== wanted) reasons.push(`${name} must be of type ${wanted}, not ${found}`);
    }
    if (reasons.length === 0) return send(message);
    return send(withMetadata(message, { failureReason: reasons.join("; ") }), INVALID_PORT);
  });
}

/** A name with dots is a field of that name if there is one, and otherwise a path. */
function valueAt(payload: Json, name: string): Json {
  return fieldOf(payload, name) ?? readPath(payload, splitPath(name)) ?? null;
}
