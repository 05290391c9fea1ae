import type { JsonText } from "../../sdk/format/json.js";
import { PayloadError } from "../../sdk/format/payload.js";

/**
 * Makes one payload of several without parsing them: `parts`, separated by commas, between `open` and `close`.
 * Gives the error instead if that would be larger than `maxBytes`.
 */
export function combinePayloads(
  open: string,
  parts: readonly string[],
  close: string,
  maxBytes: number,
): JsonText | PayloadError {
  let bytes = open.length + Math.max(0, parts.length - 1) + close.length;
  for (const part of parts) bytes += Buffer.byteLength(part);
  if (bytes <= maxBytes) return `${open}${parts.join(",")}${close}` as JsonText;
  const limit = maxBytes.toLocaleString("en-US");
  return new PayloadError(
    `that combines ${parts.length} messages is larger than the limit of ${limit} bytes`,
    [],
    true,
  );
}
