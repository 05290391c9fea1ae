import type { Json } from "./json.js";
import { isRounded } from "./rounding.js";
import { asText } from "./values.js";

/** Returns `undefined` for a value that it cannot convert. */
export type Conversion = (value: Json) => Json | undefined;

const NUMBER = /^[+-]?[\d.]+(e[+-]?\d+)?$/;

function fromText(read: (text: string) => Json | undefined): Conversion {
  return (value) => (value === null ? null : read(asText(value).trim().toLowerCase()));
}

const toBoolean = fromText((text) => (text === "true" || text === "false" ? text === "true" : undefined));

const toInteger = fromText((text) => {
  if (!NUMBER.test(text) || Number.isNaN(Number(text))) return undefined;
  // The fraction is cut from the text, because a long one could round the number up.
  const whole = Math.trunc(Number(text.replace(/\.\d*$/, ".0")));
  return Number.isSafeInteger(whole) ? whole : undefined;
});

const toDouble = fromText((text) => {
  const number = NUMBER.test(text) ? Number(text) : Number.NaN;
  return Number.isFinite(number) && !isRounded(text) ? number : undefined;
});

/** By the suffix that asks for it, as in `${payload.count:int}`. */
export const CONVERSIONS: Readonly<Record<string, Conversion>> = {
  int: toInteger,
  integer: toInteger,
  long: toInteger,
  double: toDouble,
  float: toDouble,
  bool: toBoolean,
  boolean: toBoolean,
  string: asText,
};
