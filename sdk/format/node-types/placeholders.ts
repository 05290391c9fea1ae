import { CONVERSIONS } from "../../expression/conversions.js";
import { compileMessagePath, looksLikeExpression, splitPath } from "../../expression/path.js";
import {
  DOLLAR,
  type Placeholder,
  parsePlaceholders,
  SECRET_PREFIX,
  VARIABLE_PREFIX,
} from "../../expression/placeholder-syntax.js";
import type { Problem } from "../definition.js";
import { formatPath, oneOf, shorten } from "../problem.js";
import type { Written } from "./node-type.js";

/** Yukta's sources of values, and what to write for each. */
const REPLACEMENTS: readonly (readonly [prefix: string, advice: string])[] = [
  ["context.", "pass the value in the input, and read ${start.name}"],
  ["sys.", `read an environment variable, as in \${env.${VARIABLE_PREFIX}NAME}`],
  [SECRET_PREFIX, `write a secret as the whole value, as in "${SECRET_PREFIX}name"`],
];
const GENERAL_ADVICE = "a placeholder is a path under payload, metadata, message, start or env, in ${ and }";

/** Checks every string in these options. It is not part of their schemas, so a stored definition still plans. */
export function* checkPlaceholders(config: Written, ...options: string[]): Generator<Problem> {
  for (const option of options) yield* checkValue(config[option], [option]);
}

function* checkValue(value: unknown, keys: readonly (string | number)[]): Generator<Problem> {
  if (typeof value === "string") {
    const message = textFault(value, keys[0] === "command");
    if (message) yield { path: formatPath(keys), message };
  } else if (typeof value === "object" && value !== null) {
    for (const [key, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      yield* checkValue(part, [...keys, key]);
    }
  }
}

function textFault(source: string, isCommand: boolean): string | undefined {
  const { head, placeholders } = parsePlaceholders(source);
  let fault = strayFault(head, isCommand);
  for (const placeholder of placeholders)
    fault ??= pathFault(placeholder) ?? strayFault(placeholder.after, isCommand);
  return fault;
}

/** Finds a `${` that begins no placeholder, and would be sent as it is. */
function strayFault(text: string, isCommand: boolean): string | undefined {
  for (const [written, inside = ""] of text.matchAll(/\$\{\s*([^{}]*)\}?/g)) {
    const [, advice] = REPLACEMENTS.find(([prefix]) => inside.startsWith(prefix)) ?? [];
    // A command may hold a shell script. The name of a shell's variable has no dot.
    if (written === DOLLAR || (isCommand && !advice && !/^\w+\./.test(inside))) continue;
    return `${shorten(written)} is not a placeholder; ${advice ?? GENERAL_ADVICE}. For plain text, write its $ as ${DOLLAR}`;
  }
  return undefined;
}

/** Finds a placeholder that would never have a value. */
function pathFault({ path, type }: Placeholder): string | undefined {
  const shown = `\${${shorten(path)}}`;
  const [root, ...names] = splitPath(path);
  const isPath =
    root === "start" || root === "env" || compileMessagePath(root === "message" ? names.join(".") : path);
  if (!isPath || looksLikeExpression(path)) {
    return `${shown} is not a path into the message, such as \${payload.lines[0].sku}; a placeholder cannot hold an expression`;
  }
  if (root === "env" && !names[0]?.startsWith(VARIABLE_PREFIX)) {
    return `${shown} cannot be read: the name must begin with ${VARIABLE_PREFIX}`;
  }
  if (type !== undefined || !names.at(-1)?.includes(":")) return undefined;
  const suffixes = oneOf(Object.keys(CONVERSIONS).map((name) => `:${name}`));
  return `${shown} has an unknown suffix; expected ${suffixes}. If the colon is part of the field's name, add one of these`;
}
