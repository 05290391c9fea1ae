import { defaultFieldResolver, type GraphQLSchema, getNamedType, isObjectType } from "graphql";
import type { Context } from "./context.js";

const UNBOUNDED_SCALARS = ["JSON", "String"];

/** Charges to the budget every field whose value may be of any size, so that a new one cannot be forgotten. */
export function metered(schema: GraphQLSchema): GraphQLSchema {
  // Introspection's types are shared by all schemas in the process.
  const types = Object.values(schema.getTypeMap()).filter(({ name }) => !name.startsWith("__"));
  for (const field of types.filter(isObjectType).flatMap((type) => Object.values(type.getFields()))) {
    if (!UNBOUNDED_SCALARS.includes(getNamedType(field.type).name)) continue;
    const { resolve = defaultFieldResolver } = field;
    field.resolve = (parent, values, context: Context, info) => {
      const value = resolve(parent, values, context, info);
      return value instanceof Promise ? value.then(context.budget.write) : context.budget.write(value);
    };
  }
  return schema;
}
