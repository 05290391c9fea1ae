import { encodePayload, PayloadError } from "../../format/payload.js";
import { formatPath } from "../../format/problem.js";
import { MillraceError } from "../../model/errors.js";

/** Throws for a value that JSON would corrupt, such as `NaN` or a `Map`. The server checks the size. */
export function checkSendable(name: string, value: unknown): void {
  try {
    encodePayload(value, Number.POSITIVE_INFINITY);
  } catch (cause) {
    if (!(cause instanceof PayloadError)) throw cause;
    const path = formatPath(cause.keys);
    const message = `${path ? `${path} in the ${name}` : `The ${name}`} ${cause.reason}.`;
    throw new MillraceError("BAD_INPUT", message, { cause, problems: [{ message, path }] });
  }
}
