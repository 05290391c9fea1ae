export interface JsonToken {
  readonly kind: "key" | "string" | "literal" | "punctuation";
  readonly text: string;
}

export interface JsonExcerpt {
  readonly tokens: readonly JsonToken[];
  readonly isWhole: boolean;
}

const punctuation = (text: string): JsonToken => ({ kind: "punctuation", text });

/** The start of what `JSON.stringify(value, null, 2)` gives. The rest of the value is never printed. */
export function jsonExcerpt(value: unknown, length: number): JsonExcerpt {
  const quote = (text: string): string => JSON.stringify(text.slice(0, length));

  function* tokensOf(value: unknown, newline: string): Generator<JsonToken> {
    if (typeof value === "string") return yield { kind: "string", text: quote(value) };
    if (typeof value !== "object" || value === null) return yield { kind: "literal", text: String(value) };
    const isList = Array.isArray(value);
    let isEmpty = true;
    yield punctuation(isList ? "[" : "{");
    for (const key of isList ? value.keys() : Object.keys(value)) {
      yield punctuation(`${isEmpty ? "" : ","}${newline}  `);
      if (typeof key === "string") yield { kind: "key", text: `${quote(key)}: ` };
      yield* tokensOf(Reflect.get(value, key), `${newline}  `);
      isEmpty = false;
    }
    yield punctuation(`${isEmpty ? "" : newline}${isList ? "]" : "}"}`);
  }

  const tokens: JsonToken[] = [];
  let room = length;
  for (const { kind, text } of tokensOf(value, "\n")) {
    tokens.push({ kind, text: text.slice(0, room) });
    room -= text.length;
    if (room < 0) break;
  }
  return { tokens, isWhole: room >= 0 };
}

/** The start of a value, on one line. */
export function jsonPreview(value: unknown): string {
  const { tokens, isWhole } = jsonExcerpt(value, 200);
  const text = tokens.map((token) => token.text).join("");
  return text.replace(/\n */g, " ") + (isWhole ? "" : "…");
}
