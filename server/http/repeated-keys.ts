/**
 * Returns the path of a key that occurs twice in one object of valid JSON text. `JSON.parse` keeps only its last value.
 * It runs on every request, so unlike jsonc-parser it does not recurse and decodes no string but a key.
 */
export function findRepeatedKey(json: string): (string | number)[] | undefined {
  const path: (string | number)[] = [];
  // The keys of all open objects, and where each object's keys begin.
  const keys: string[] = [];
  const starts: number[] = [];
  let stringStart = 0;
  for (let at = 0; at < json.length; at++) {
    const token = json[at];
    const last = path[path.length - 1];
    if (token === '"') {
      stringStart = at++;
      while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
    } else if (token === ":") {
      const key: string = JSON.parse(json.slice(stringStart, at));
      keys.push(key);
      path[path.length - 1] = key;
    } else if (token === "," && typeof last === "number") path[path.length - 1] = last + 1;
    else if (token === "[") path.push(0);
    else if (token === "]") path.pop();
    else if (token === "{") {
      starts.push(keys.length);
      path.push("");
    } else if (token === "}") {
      path.pop();
      const repeated = firstRepeated(keys.splice(starts.pop() ?? 0));
      if (repeated !== undefined) return [...path, repeated];
    }
  }
  return undefined;
}

function firstRepeated(keys: readonly string[]): string | undefined {
  const seen = new Set<string>();
  return keys.find((key) => seen.size === seen.add(key).size);
}
