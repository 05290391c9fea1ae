import { nameFault } from "../format/id.js";
import { MAX_KEY_LENGTH, MAX_TAGS } from "../format/limits.js";
import { quote } from "../format/problem.js";
import { MillraceError } from "./errors.js";
import type { Tags } from "./execution.js";

const refuse = (message: string): never => {
  throw new MillraceError("BAD_INPUT", message);
};

/** The value may come from an input, so the message does not quote it. */
function requireText(what: string, value: unknown): string {
  if (typeof value !== "string" && !Number.isFinite(value))
    refuse(
      `${what} must be text or a number, not ${value === null || typeof value === "number" ? value : typeof value}.`,
    );
  const text = String(value);
  if (text.length > MAX_KEY_LENGTH)
    refuse(`${what} is longer than the limit of ${MAX_KEY_LENGTH} characters.`);
  return text;
}

/** A number is the same key as its text. */
export function requireKey(key: unknown): string {
  return requireText("The key", key) || refuse("The key must not be empty.");
}

export function requireTags(tags: unknown): Tags {
  if (Object.prototype.toString.call(tags) !== "[object Object]") refuse("The tags must be an object.");
  const given = Object.entries(tags as object).filter(([, value]) => value !== undefined && value !== null);
  if (given.length > MAX_TAGS) refuse(`There are ${given.length} tags, and the limit is ${MAX_TAGS}.`);
  return Object.fromEntries(
    given.map(([name, value]) => {
      const fault = nameFault(name);
      if (fault) refuse(`A tag's name ${fault}.`);
      return [
        name,
        requireText(`The tag ${quote(name)}`, typeof value === "boolean" ? String(value) : value),
      ];
    }),
  );
}
