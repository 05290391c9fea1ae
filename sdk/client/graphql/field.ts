import type { Operation } from "../network/transport.js";

export type Prepared<Name extends string> = (variables: { readonly [Key in Name]?: unknown }) => Operation;

/** The response data of an operation that was prepared with `field`. */
export interface FieldData<Value> {
  readonly value: Value;
}

/**
 * Prepares an operation on one root field, under the alias `value`. `parameters` has the GraphQL type of each
 * argument, and `nested` the type of each variable that the selection uses. Values are sent only as variables.
 */
export function field<Name extends string, Nested extends string = never>(
  kind: "query" | "mutation" | "subscription",
  name: string,
  parameters: Readonly<Record<Name, string>>,
  selection: string,
  nested?: Readonly<Record<Nested, string>>,
): Prepared<Name | Nested> {
  const declarations = Object.entries({ ...parameters, ...nested }).map(([key, type]) => `$${key}: ${type}`);
  const passed = Object.keys(parameters).map((key) => `${key}: $${key}`);
  const query = `${kind} ${name}${list(declarations)} { value: ${name}${list(passed)} ${selection} }`;
  return (variables) => ({ query, variables });
}

export async function valueFrom<Value>(answer: Promise<FieldData<Value>>): Promise<Value> {
  return (await answer).value;
}

export async function* valuesFrom<Value>(
  answers: AsyncIterable<FieldData<Value>>,
): AsyncGenerator<Value, void> {
  for await (const { value } of answers) yield value;
}

function list(items: readonly string[]): string {
  return items.length > 0 ? `(${items.join(", ")})` : "";
}
