import { type Shape, text, UNKNOWN } from "./shape.js";
import { sortedBy } from "./sorted-by.js";

/** Deep enough to distinguish the members of a union in all but contrived cases. */
const SIGNATURE_DEPTH = 3;

/**
 * Returns the alternatives of a shape, with unnamed unions flattened, in an order that depends only on the shapes.
 * The compiler orders types as it meets them, so its order would change with the other workflows in the project.
 */
export function alternativesOf(shape: Shape): Shape[] {
  const members = new Map<Shape | string, Shape>();
  const opened = new Set<Shape>();
  const add = (member: Shape): void => {
    const { form } = member;
    if (form.kind !== "union" || (member.name && member !== shape)) {
      members.set(form.kind === "text" ? form.text : member, member);
    } else if (!opened.has(member)) {
      opened.add(member);
      form.members.forEach(add);
    }
  };
  add(shape);

  if (members.has("unknown")) return [UNKNOWN];
  if (members.has("true") && members.delete("false")) members.set("true", text("boolean"));
  members.delete("never");
  return members.size > 0 ? sortedBy(members.values(), signatureOf) : [text("never")];
}

function signatureOf(shape: Shape): string {
  const signature = describe(shape, SIGNATURE_DEPTH);
  return signature === "null" || signature === "undefined" ? `\uffff${signature}` : signature;
}

function describe({ name, form }: Shape, depth: number): string {
  if (form.kind === "text") return form.text;
  if (name || depth === 0) return name ?? "";
  const inner = (shape: Shape): string => describe(shape, depth - 1);
  switch (form.kind) {
    case "union":
      return form.members.map(inner).sort().join("|");
    case "array":
      return `${inner(form.item)}[]`;
    case "tuple":
      return `[${form.elements.map(({ shape }) => inner(shape))}]`;
    case "object":
      return `{${[...form.fields, ...form.indexes].map(({ key, shape }) => `${key}:${inner(shape)}`)}}`;
  }
}
