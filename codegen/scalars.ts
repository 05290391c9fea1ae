import { ts } from "ts-morph";
import { literalOf } from "./syntax.js";

const { TypeFlags } = ts;

const KEYWORDS: readonly (readonly [ts.TypeFlags, string])[] = [
  [TypeFlags.Unknown, "unknown"],
  [TypeFlags.Never, "never"],
  [TypeFlags.Null, "null"],
  [TypeFlags.Boolean, "boolean"],
  [TypeFlags.String | TypeFlags.StringMapping, "string"],
  [TypeFlags.Number | TypeFlags.Enum, "number"],
];

/**
 * Returns the text of a scalar type, or undefined for any other. Brands are dropped, since they exist only in their
 * own program.
 */
export function scalarText(type: ts.Type, checker: ts.TypeChecker): string | undefined {
  if (type.isStringLiteral() || type.isNumberLiteral()) return literalOf(type.value);
  if (type.flags & TypeFlags.BooleanLiteral) return checker.typeToString(type);
  if (type.flags & TypeFlags.TemplateLiteral) return templateText(type as ts.TemplateLiteralType);
  if (type.isIntersection()) return type.types.map((part) => scalarText(part, checker)).find(Boolean);
  return type.isUnion() && !(type.flags & TypeFlags.Boolean)
    ? undefined
    : KEYWORDS.find(([flags]) => type.flags & flags)?.[1];
}

function templateText({ texts, types }: ts.TemplateLiteralType): string {
  const parts = texts.map((text, index) => {
    const escaped = literalOf(text)
      .slice(1, -1)
      .replace(/`|\$\{/g, "\\$&");
    const hole = types[index];
    return hole ? `${escaped}\${${hole.flags & TypeFlags.Number ? "number" : "string"}}` : escaped;
  });
  return `\`${parts.join("")}\``;
}
