import type { JsonText } from "../../sdk/format/json.js";
import { hasMoreBytes, hasMoreValues } from "../../sdk/format/json-text.js";
import { maxPayloadValues } from "../../sdk/format/limits.js";
import { type PayloadError, tooLarge, tooManyValues } from "../../sdk/format/payload.js";
import { changedText, LARGE_CHARS, type Payload } from "../payloads/payload.js";

const combining = (messages: number): string => `that combines ${messages} messages `;

/**
 * Makes one payload of several without parsing them: `parts`, separated by commas, between `open` and `close`.
 * Returns the error instead if that would be larger than `maxBytes`, or have too many values.
 */
export function combinePayloads(
  open: string,
  parts: readonly string[],
  close: string,
  maxBytes: number,
): JsonText | PayloadError {
  let length = open.length + Math.max(0, parts.length - 1) + close.length;
  for (const part of parts) length += part.length;
  if (length > maxBytes) return combinedTooLarge(parts.length, maxBytes);
  return checkCombined(`${open}${parts.join(",")}${close}` as JsonText, parts.length, maxBytes);
}

/** Returns the text, which combines so many messages, or the error if it is past a limit. */
export function checkCombined(text: JsonText, messages: number, maxBytes: number): JsonText | PayloadError {
  if (hasMoreBytes(text, maxBytes)) return combinedTooLarge(messages, maxBytes);
  const maxValues = maxPayloadValues(maxBytes);
  return hasMoreValues(text, maxValues) ? tooManyValues(maxValues, combining(messages)) : text;
}

/** A combined payload as a change to the longest of its parts, if it is large and they have much in common. */
export function sharingWith(parts: readonly Payload[], combined: JsonText): Payload {
  const longest = parts.reduce((one, other) => (other.length > one.length ? other : one), "" as Payload);
  return combined.length < LARGE_CHARS ? combined : changedText(combined, longest);
}

export function combinedTooLarge(messages: number, maxBytes: number): PayloadError {
  return tooLarge(maxBytes, combining(messages));
}
