import type { Json } from "./json.js";

/** The keywords of a JSON Schema that a sample value is built from. */
export interface SampledSchema {
  readonly type?: string | readonly string[];
  readonly properties?: Readonly<Record<string, SampledSchema>>;
  readonly required?: readonly string[];
  readonly items?: SampledSchema;
  readonly anyOf?: readonly SampledSchema[];
  readonly oneOf?: readonly SampledSchema[];
  readonly minimum?: number;
  readonly enum?: readonly unknown[];
  readonly const?: unknown;
  readonly default?: unknown;
  readonly examples?: readonly unknown[];
}

/** The choices in which an example differs from a blank value. */
interface Style {
  /** A value that the schema itself provides, if any. */
  suggestion(schema: SampledSchema): unknown;
  /** The properties to include in an object, in order. */
  keys(schema: SampledSchema): readonly string[];
  readonly text: string;
  number(schema: SampledSchema): number | null;
  /** The value for a schema that has no single type. */
  untyped(schema: SampledSchema): Json;
}

function build(schema: SampledSchema | undefined, style: Style): Json {
  if (!schema) return null;
  const suggested = style.suggestion(schema) ?? schema.enum?.[0];
  if (suggested !== undefined) return suggested as Json;
  switch (schema.type) {
    case "object":
      return Object.fromEntries(
        style.keys(schema).map((key) => [key, build(schema.properties?.[key], style)]),
      );
    case "array":
      return schema.items ? [build(schema.items, style)] : [];
    case "string":
      return style.text;
    case "boolean":
      return false;
    case "number":
    case "integer":
      return style.number(schema);
    default:
      return style.untyped(schema);
  }
}

/** Returns a value that the schema is likely to accept, for a request that can be sent as it is. */
export function exampleValue(schema: SampledSchema | undefined): Json {
  return build(schema, {
    suggestion: (part) => part.examples?.[0] ?? part.default ?? part.const,
    keys: ({ required = [] }) => required,
    text: "text",
    number: ({ minimum = 1 }) => Math.max(minimum, 1),
    untyped: ({ oneOf, anyOf = oneOf }) => exampleValue(anyOf?.[0]),
  });
}

/** Returns the value that a form shows at first for this schema, or `undefined` if the schema provides none. */
export function initialValue(schema: SampledSchema): Json | undefined {
  return (schema.default ?? schema.const ?? schema.examples?.[0]) as Json | undefined;
}

/** Returns a value with the schema's structure and empty contents, for a person to fill in. */
export function blankValue(schema: SampledSchema): Json {
  return build(schema, {
    suggestion: initialValue,
    keys: ({ properties = {}, required }) => Object.keys(properties).filter((key) => required?.includes(key)),
    text: "",
    // A 0 would be sent unnoticed, while null is refused.
    number: () => null,
    untyped: ({ oneOf, anyOf = oneOf }) => (anyOf?.[0] ? blankValue(anyOf[0]) : null),
  });
}
