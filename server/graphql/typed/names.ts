import { createHash } from "node:crypto";

/**
 * `order-item` becomes `OrderItem`. GraphQL's names are ASCII, so the result may be empty for text in another script.
 */
export function pascalCase(text: string): string {
  const words =
    text
      .normalize("NFKD")
      .replace(/\p{Mark}/gu, "")
      .match(/[A-Za-z0-9]+/g) ?? [];
  return words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
}

export function isName(text: unknown): text is string {
  return typeof text === "string" && /^(?!__)[A-Za-z_]\w*$/.test(text);
}

/** Makes a name unique using only `identity`, so that it is the same on every server and for every caller. */
export function qualified(name: string, identity: readonly string[]): string {
  return `${name}_${createHash("sha256").update(JSON.stringify(identity)).digest("hex").slice(0, 8)}`;
}
