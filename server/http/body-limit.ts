import { constants } from "node:buffer";
import { DEFAULT_MAX_REQUEST_BYTES } from "../../sdk/format/limits.js";

/** Throws for a value that would silently disable the limit. A body must fit in one string. */
export function bodyLimit(maxBodyBytes: number = DEFAULT_MAX_REQUEST_BYTES): number {
  if (Number.isInteger(maxBodyBytes) && maxBodyBytes > 0 && maxBodyBytes <= constants.MAX_STRING_LENGTH)
    return maxBodyBytes;
  throw new Error(`maxBodyBytes must be a positive whole number, at most ${constants.MAX_STRING_LENGTH}.`);
}
