// All text from a user's source passes through one of these functions before it is written into generated code.

const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;

export function literalOf(value: string | number): string {
  // JSON does not escape these two characters, but regular expressions and editors treat them as line ends.
  return JSON.stringify(value).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
}

export function propertyKey(key: string): string {
  // Bare or quoted, this key would set an object's prototype.
  if (key === "__proto__") return '["__proto__"]';
  return IDENTIFIER.test(key) ? key : literalOf(key);
}

/** `order-import` gives `OrderImport`. The result may be empty, or begin with a digit. */
export function pascalCase(text: string): string {
  const words = text.match(/[^\P{ID_Continue}_]+/gu) ?? [];
  return words.map(([first = "", ...rest]) => first.toUpperCase() + rest.join("")).join("");
}

export function documented(doc: string | undefined, code: string): string {
  if (!doc) return code;
  const lines = doc.replaceAll("*/", "*\\/").split(/\r\n|[\n\r\u2028\u2029]/);
  if (lines.length === 1) return `/** ${lines[0]} */\n${code}`;
  return ["/**", ...lines.map((line) => ` * ${line}`.trimEnd()), " */", code].join("\n");
}

export function indent(code: string): string {
  return code.replace(/^(?=.)/gm, "  ");
}

export function block(members: readonly string[]): string {
  return members.length > 0 ? `{\n${indent(members.join("\n"))}\n}` : "{}";
}
