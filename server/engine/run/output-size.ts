import { MAX_OUTPUT_BYTES } from "../../../sdk/format/limits.js";
import { tooMuchOutput } from "../../nodes/handler.js";
import type { Emission } from "../../nodes/message.js";
import type { Memory } from "../base/memory.js";

/** The refusal of output that is too much for one commit. Each payload has been held to its own limit already. */
export function checkOutputSize(output: readonly Emission[], memory: Memory): Error | undefined {
  if (output.length < 2) return undefined;
  // The messages that one message makes differ in little but their payloads.
  let bytes = output.length * JSON.stringify(output.at(-1)?.message.envelope).length;
  for (const { message } of output) bytes += message.payload.length;
  const limit = Math.min(MAX_OUTPUT_BYTES, 2 * memory.limit);
  return bytes > limit ? tooMuchOutput(limit) : undefined;
}
