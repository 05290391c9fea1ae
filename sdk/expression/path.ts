import type { Json } from "./json.js";
import { isMessageField, type Subject } from "./subject.js";
import { fieldOf, isList } from "./values.js";

/** `a.b[0]` and `a.b.0` are the same path. */
export function splitPath(path: string): string[] {
  return path.replaceAll(/\[(\d+)\]/g, ".$1").split(".");
}

/** Whether a path has syntax that only an expression can have. It would be read as the name of a missing field. */
export function looksLikeExpression(path: string): boolean {
  return /\?[.:]|\[['"]|\(\)/.test(path);
}

/** Is given each path in a source, with its offset. It may throw an `ExpressionSyntaxError`. */
export type PathCheck = (path: string, offset: number) => void;

/** Unlike an expression, a path never throws: it returns `undefined` if any part of it is missing. */
export function readPath(root: Json | undefined, names: readonly string[]): Json | undefined {
  let value = root;
  for (const name of names)
    value = isList(value) && /^\d+$/.test(name) ? value[Number(name)] : fieldOf(value, name);
  return value;
}

/** Returns `undefined` unless the path starts at a field of the message. */
export function compileMessagePath(path: string): ((message: Subject) => Json | undefined) | undefined {
  const [field = "", ...names] = splitPath(path);
  if (!isMessageField(field)) return undefined;
  if (field !== "metadata" || names.length === 0) return (message) => readPath(message[field], names);
  // A metadata key may hold dots, so the longest key that is there wins.
  const dotted = `${names.join(".")}.`;
  return ({ metadata }) => {
    const keys = Object.keys(metadata ?? {}).filter((key) => dotted.startsWith(`${key}.`));
    const [key] = keys.sort((a, b) => b.length - a.length);
    return key === undefined
      ? undefined
      : readPath(fieldOf(metadata, key), names.slice(key.split(".").length));
  };
}
