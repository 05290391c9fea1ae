import type { Shape } from "../graphql/typed/input-types.js";

/** A first draft of a value, for a person to fill in. */
export function sample(shape: Shape | undefined): unknown {
  if (!shape) return null;
  const suggested = shape.examples?.[0] ?? shape.default ?? shape.const ?? shape.enum?.[0];
  if (suggested !== undefined) return suggested;
  switch (shape.type) {
    case "object":
      return Object.fromEntries((shape.required ?? []).map((key) => [key, sample(shape.properties?.[key])]));
    case "array":
      return shape.items ? [sample(shape.items)] : [];
    case "string":
      return "text";
    case "boolean":
      return false;
    case "number":
    case "integer":
      return Math.max(shape.minimum ?? 1, 1);
    default:
      return sample(shape.anyOf?.[0]);
  }
}
