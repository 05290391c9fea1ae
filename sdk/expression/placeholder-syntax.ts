import { CONVERSIONS } from "./conversions.js";

/** `${path:type:-fallback}` */
export interface Placeholder {
  readonly path: string;
  readonly type: string | undefined;
  readonly fallback: string | undefined;
  /** The text up to the next placeholder. */
  readonly after: string;
}

export const SECRET_PREFIX = "decrypted:";
export const VARIABLE_PREFIX = "MILLRACE_VAR_";
/** Stands for a dollar sign, so that text can contain `${`. */
export const DOLLAR = "${'$'}";

const TYPES = Object.keys(CONVERSIONS).join("|");
/** The lookbehind keeps a run of spaces from being scanned anew from each of them. */
const PLACEHOLDER = new RegExp(
  String.raw`\$\{\s*((?:payload|metadata|message|start|env)(?:[.[][^{}]*?|:(?:${TYPES}))?)(?<!\s)\s*\}`,
);
const TYPE_SUFFIX = new RegExp(`:(${TYPES})$`, "i");

/** Splits text at its placeholders. Anything else between `${` and `}` stays in `head` or `after`, as written. */
export function parsePlaceholders(source: string): { head: string; placeholders: Placeholder[] } {
  const [head = "", ...pieces] = source.split(PLACEHOLDER);
  const placeholders: Placeholder[] = [];
  for (let index = 0; index < pieces.length; index += 2) {
    const [inside = "", after = ""] = pieces.slice(index, index + 2);
    const [typedPath = "", ...rest] = inside.split(":-");
    const [path = "", type] = typedPath.split(TYPE_SUFFIX);
    const fallback = rest.length > 0 ? rest.join(":-") : undefined;
    placeholders.push({ path, type: type?.toLowerCase(), fallback, after });
  }
  return { head, placeholders };
}
