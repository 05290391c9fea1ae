import { MAX_OUTPUT_BYTES } from "../../../sdk/format/limits.js";
import { NonRetryableError } from "../../../sdk/format/non-retryable-error.js";
import type { Emission } from "../../nodes/message.js";

/** The refusal of output that is too much for one commit. Each payload has been held to its own limit already. */
export function checkOutputSize(output: readonly Emission[]): Error | undefined {
  if (output.length < 2) return undefined;
  // The messages that one message makes differ in little but their payloads.
  let bytes = output.length * JSON.stringify(output.at(-1)?.message.envelope).length;
  for (const { message } of output) bytes += message.payload.length;
  if (bytes <= MAX_OUTPUT_BYTES) return undefined;
  const mebibytes = (count: number): number => Math.ceil(count / 2 ** 20);
  return new NonRetryableError(
    `One message made ${mebibytes(bytes)} MiB of output, metadata included, which is past the limit of ${mebibytes(MAX_OUTPUT_BYTES)} MiB.`,
  );
}
