import { literalOf } from "./syntax.js";

/** A type after conversion to JSON. Shapes form a graph: a recursive type refers back to the same object. */
export interface Shape {
  form: Form;
  /** The type's name in the source. */
  readonly name?: string;
  readonly doc?: string;
}

export type Form =
  | { readonly kind: "text"; readonly text: string }
  | { readonly kind: "union"; readonly members: readonly Shape[] }
  | { readonly kind: "array"; readonly item: Shape; readonly readonly: boolean }
  | { readonly kind: "tuple"; readonly elements: readonly Element[]; readonly readonly: boolean }
  | { readonly kind: "object"; readonly fields: readonly Field[]; readonly indexes: readonly Index[] };

export interface Element {
  readonly shape: Shape;
  readonly presence: "required" | "optional" | "rest";
}

export interface Field {
  readonly key: string;
  readonly shape: Shape;
  readonly optional?: boolean;
  readonly doc?: string;
}

export interface Index {
  /** `string`, `number` or a template. */
  readonly key: string;
  readonly shape: Shape;
}

export interface SignalShapes {
  readonly data: Shape;
  readonly decision: Shape;
  readonly held: Shape;
}

/** What the client needs to know of one workflow. */
export interface WorkflowOutline {
  readonly id: string;
  readonly namespace: string;
  readonly revision: number;
  readonly doc?: string;
  /** Where it is declared, for messages. */
  readonly source: string;
  readonly input: Shape;
  readonly result: Shape;
  readonly nodes: ReadonlyMap<string, Shape>;
  /** Whether it also has nodes whose ids are only known at run time. */
  readonly hasOtherNodes: boolean;
  readonly signals: ReadonlyMap<string, SignalShapes>;
  /** Absent unless it, or a child, has a schema for that. */
  readonly progress?: Shape;
  /** The workflows that it starts, where its `signals` do not include theirs yet. */
  readonly childIds?: readonly string[];
}

/** A type that is printed as it stands, such as `string` or `"paid"`. */
export function text(text: string): Shape {
  return { form: { kind: "text", text } };
}

export const UNKNOWN = text("unknown");

export function literal(value: string | number): Shape {
  return text(literalOf(value));
}

export function union(members: readonly Shape[]): Shape {
  const [first, second] = new Set(members);
  return first && !second ? first : { form: { kind: "union", members } };
}

export function object(fields: readonly Field[], indexes: readonly Index[] = []): Shape {
  return { form: { kind: "object", fields, indexes } };
}
