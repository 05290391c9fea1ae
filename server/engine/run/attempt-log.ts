import { inspect } from "node:util";
import { isRecord, type JsonObject, parseJson } from "../../../sdk/format/json.js";
import { encodePayload } from "../../../sdk/format/payload.js";
import { shorten } from "../../../sdk/format/problem.js";
import type { LogLevel, LogLine } from "../../../sdk/model/attempts.js";
import { describeFailure } from "../../nodes/failure.js";
import { toDateTime } from "../base/date-time.js";

const MAX_LINES = 100;
const MAX_LENGTH = 32 * 1024;
const MAX_PART_LENGTH = 4000;

/** A value that is not JSON, or is too large, is described instead. */
function fieldOf(value: unknown): JsonObject[string] {
  if (value instanceof Error) {
    const { name, message } = describeFailure(value, "");
    return shorten(`${name}: ${message}`, MAX_PART_LENGTH);
  }
  try {
    return parseJson(encodePayload(value, MAX_PART_LENGTH));
  } catch {
    return describe(value);
  }
}

function describe(value: unknown): string {
  const options = { depth: 0, customInspect: false, breakLength: Number.POSITIVE_INFINITY };
  return shorten(typeof value === "string" ? value : inspect(value, options), MAX_PART_LENGTH);
}

function fieldsOf(fields: unknown): JsonObject | null {
  if (fields === undefined || fields === null) return null;
  const named = fields instanceof Error ? { error: fields } : isRecord(fields) ? fields : { value: fields };
  const kept: [string, JsonObject[string]][] = [];
  let length = 0;
  for (const [name, value] of Object.entries(named)) {
    const field: (typeof kept)[number] = [name, fieldOf(value)];
    length += JSON.stringify(field).length;
    if (length > 2 * MAX_PART_LENGTH) return Object.fromEntries([...kept, ["truncated", true]]);
    if (value !== undefined) kept.push(field);
  }
  return Object.fromEntries(kept);
}

/** Takes whatever a step passed to `ctx.log`, also in pino's order, and never throws. */
export function logLine(now: number, level: LogLevel, first: unknown, second: unknown): LogLine {
  const [message, fields] =
    typeof first !== "string" && typeof second === "string" ? [second, first] : [first, second];
  const at = toDateTime(now);
  try {
    return {
      at,
      level,
      message: describe(message instanceof Error ? fieldOf(message) : message),
      fields: fieldsOf(fields),
    };
  } catch {
    return {
      at,
      level,
      message: typeof message === "string" ? describe(message) : "",
      fields: { unreadable: true },
    };
  }
}

/** The latest lines of one attempt. */
export class AttemptLog {
  readonly lines: LogLine[] = [];
  dropped = 0;
  #length = 0;

  add(line: LogLine): void {
    this.lines.push(line);
    this.#length += JSON.stringify(line).length;
    while (this.lines.length > MAX_LINES || (this.#length > MAX_LENGTH && this.lines.length > 1)) {
      this.#length -= JSON.stringify(this.lines.shift()).length;
      this.dropped++;
    }
  }
}
