import { z } from "zod";
import type { FunctionReference } from "../definition.js";
import { fromIsoDuration, ISO_DURATION, wholeMilliseconds } from "../duration.js";
import { idFault, nameFault } from "../id.js";
import { isRecord, type Json } from "../json.js";
import { MAX_DURATION_MS, MAX_ID_LENGTH, MAX_OPTION_ENTRIES } from "../limits.js";
import { EVERY_PORT, SPLIT_PORT } from "../plan.js";
import { pastLimit } from "../problem.js";

/** A schema for text that is valid if `faultOf` returns no problem. */
export function checkedText(faultOf: (text: string) => string | undefined): z.ZodString {
  return z.string().superRefine((text, context) => {
    const message = faultOf(text);
    if (message) context.addIssue({ code: "custom", message });
  });
}

const NAME_LENGTH = { minLength: 1, maxLength: MAX_ID_LENGTH };

export const id = checkedText(idFault).meta(NAME_LENGTH);
export const name = checkedText(nameFault).meta(NAME_LENGTH);
export const port = checkedText((text) =>
  text === EVERY_PORT || text === SPLIT_PORT
    ? `"${text}" is reserved, and cannot name a port`
    : nameFault(text),
).meta(NAME_LENGTH);

export const count = z.int().positive();

const TOO_LONG = "is longer than the limit of 1,000 years";
const span = z.number().max(MAX_DURATION_MS, TOO_LONG);
export const milliseconds = span.positive().overwrite(wholeMilliseconds);
export const millisecondsOrNone = span.nonnegative().overwrite(wholeMilliseconds);
export const seconds = z
  .number()
  .positive()
  .max(MAX_DURATION_MS / 1_000, TOO_LONG);

/** Parses to milliseconds. */
export const isoDuration = z
  .string()
  .regex(
    ISO_DURATION,
    'must be an ISO 8601 duration in weeks, days, hours, minutes or seconds, such as "PT90S"',
  )
  .transform(fromIsoDuration)
  .pipe(span);

/** The validator has already checked that the whole definition is JSON, so this keeps the value unchanged. */
export const json = z.unknown() as z.ZodType<Json, Json>;

/** A parsed function reference. The class distinguishes it from user data with the same shape. */
export class ParsedReference implements FunctionReference {
  readonly $fn: string;

  constructor({ $fn }: FunctionReference) {
    this.$fn = $fn;
  }
}

export const NO_FUNCTION = "must be a TypeScript function, which the builder writes as { $fn: name }";

export const functionReference = z
  .strictObject(
    { $fn: z.string().min(1).describe("The function's name, which the builder gives it.") },
    {
      error: ({ code, input }) => (code === "invalid_type" && input !== undefined ? NO_FUNCTION : undefined),
    },
  )
  .transform((reference): FunctionReference => new ParsedReference(reference));

/** Counts the entries before it looks at any, so a huge collection costs one problem and not one for each. */
function bounded<Collection extends z.ZodType>(
  collection: Collection,
  limit: number = MAX_OPTION_ENTRIES,
): z.ZodType<z.output<Collection>> {
  const admit = (input: unknown, context: z.RefinementCtx): unknown => {
    const size = isRecord(input) ? Object.keys(input).length : Array.isArray(input) ? input.length : 0;
    if (size > limit) context.addIssue(pastLimit(size, "entries", limit));
    return input;
  };
  return z.preprocess(admit, collection).nonoptional();
}

export function listOf<Item extends z.ZodType>(
  item: Item,
  { atLeast = 0 }: { atLeast?: number } = {},
): z.ZodType<readonly z.output<Item>[], readonly z.input<Item>[]> {
  return bounded(z.array(item).min(atLeast)) as never;
}

type MapOf<Value> = Readonly<Record<string, Value>>;

/** An object whose keys the author chooses. It goes through a Map, since `z.record` drops a key named `__proto__`. */
export function mapOf<Value extends z.ZodType>(
  value: Value,
  { atLeast = 0, atMost, key = z.string() }: { atLeast?: number; atMost?: number; key?: z.ZodString } = {},
): z.ZodType<MapOf<z.output<Value>>, MapOf<z.input<Value>>> {
  const entries = z.map(key, value).min(atLeast).meta({ minProperties: atLeast });
  const toMap = (input: unknown): unknown => (isRecord(input) ? new Map(Object.entries(input)) : input);
  return bounded(z.preprocess(toMap, entries), atMost).transform((map) => Object.fromEntries(map)) as never;
}
