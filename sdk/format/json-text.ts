// Reads JSON text without parsing it.

/** An object with a key such as "7" counts as this many more values, since V8 gives it a list for such keys. */
export const NUMBERED_OBJECT_EXTRA = 3;

const [QUOTE, BACKSLASH, COMMA, COLON, SPACE] = [0x22, 0x5c, 0x2c, 0x3a, 0x20];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

/** Returns the offset after the string that begins at `start`. */
export function endOfString(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json.charCodeAt(at - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at + 1;
  }
  return json.length;
}

export function isDigitAt(text: string, offset: number): boolean {
  const code = text.charCodeAt(offset);
  return code >= 0x30 && code <= 0x39;
}

/**
 * Counts the texts, numbers, booleans, nulls, lists and objects at every depth. It stops once there are more than
 * `limit`. For text that is not JSON, the count is at least that of the part which a parser would accept.
 */
export function countValues(json: string, limit: number = Number.POSITIVE_INFINITY): number {
  // For each open object, whether it has had a key that begins with a digit.
  const numbered: boolean[] = [];
  let count = 1;
  let previous = 0;
  let stringStart = 0;
  for (let at = 0; at < json.length && count <= limit; at++) {
    const code = json.charCodeAt(at);
    if (code <= SPACE) continue;
    const isFirstInside = previous === OPEN_LIST || previous === OPEN_OBJECT;
    if (isFirstInside ? code !== CLOSE_LIST && code !== CLOSE_OBJECT : code === COMMA) count++;
    previous = code;
    if (code === QUOTE) {
      stringStart = at;
      at = endOfString(json, at) - 1;
    } else if (code === OPEN_OBJECT) numbered.push(false);
    else if (code === CLOSE_OBJECT) numbered.pop();
    else if (code === COLON && beginsWithDigit(json, stringStart + 1) && numbered.at(-1) === false) {
      numbered[numbered.length - 1] = true;
      count += NUMBERED_OBJECT_EXTRA;
    }
  }
  return count;
}

/** A UTF-16 unit is at most three bytes, so most text needs no counting. */
export function hasMoreBytes(text: string, limit: number): boolean {
  return text.length * 3 > limit && Buffer.byteLength(text) > limit;
}

/** Text that is no longer than the limit cannot pass it, and is not read. */
export function hasMoreValues(json: string, limit: number): boolean {
  return json.length > limit && countValues(json, limit) > limit;
}

/** The digit may be written as an escape. */
function beginsWithDigit(json: string, offset: number): boolean {
  return isDigitAt(json, json.startsWith("\\u003", offset) ? offset + 5 : offset);
}
