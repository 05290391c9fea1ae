import { endOfString } from "./json-text.js";

export interface RepeatedKey {
  readonly path: readonly (string | number)[];
  /** Where its second occurrence begins in the text. */
  readonly offset: number;
}

/**
 * Finds a key that occurs twice in one object of valid JSON text. `JSON.parse` keeps only its last value.
 * It runs on every request, so unlike jsonc-parser it does not recurse and decodes no string but a key.
 */
export function findRepeatedKey(json: string): RepeatedKey | undefined {
  const path: (string | number)[] = [];
  // The keys of all open objects with their offsets, and where each object's keys begin.
  const keys: string[] = [];
  const offsets: number[] = [];
  const starts: number[] = [];
  let stringStart = 0;
  for (let at = 0; at < json.length; at++) {
    const token = json[at];
    const last = path[path.length - 1];
    if (token === '"') {
      stringStart = at;
      at = endOfString(json, at) - 1;
    } else if (token === ":") {
      const key: string = JSON.parse(json.slice(stringStart, at));
      keys.push(key);
      offsets.push(stringStart);
      path[path.length - 1] = key;
    } else if (token === "," && typeof last === "number") path[path.length - 1] = last + 1;
    else if (token === "[") path.push(0);
    else if (token === "]") path.pop();
    else if (token === "{") {
      starts.push(keys.length);
      path.push("");
    } else if (token === "}") {
      path.pop();
      const start = starts.pop() ?? 0;
      const own = keys.splice(start);
      const repeated = indexOfRepeated(own);
      if (repeated >= 0)
        return { path: [...path, own[repeated] as string], offset: offsets[start + repeated] as number };
      offsets.length = start;
    }
  }
  return undefined;
}

function indexOfRepeated(keys: readonly string[]): number {
  const seen = new Set<string>();
  return keys.findIndex((key) => seen.size === seen.add(key).size);
}
