import SchemaBuilder from "@pothos/core";
import type { DateTime } from "../../sdk/model/execution.js";
import type { Context } from "./context.js";

export const builder = new SchemaBuilder<{
  Context: Context;
  DefaultFieldNullability: false;
  Scalars: {
    ID: { Input: string; Output: string };
    JSON: { Input: unknown; Output: unknown };
    DateTime: { Input: DateTime; Output: DateTime };
  };
}>({ defaultFieldNullability: false });

builder.queryType({ description: "Read workflows and executions." });
builder.mutationType({
  description: "Start and control executions. Each responds once its effect has been stored.",
});
builder.subscriptionType({ description: "Follow executions live, over WebSocket or server-sent events." });

builder.scalarType("JSON", {
  description: "Any JSON value. A number past 2^53 that would be rounded is refused: send it as text.",
  serialize: (value) => value,
  parseValue: (value) => value,
});

builder.scalarType("DateTime", {
  description: "A moment in ISO 8601 form. It is returned in UTC, and must be sent with a time zone.",
  serialize: (moment) => moment,
  parseValue: (moment) => moment as DateTime,
});

export type Given<Arguments> = { [Name in keyof Arguments]: Exclude<Arguments[Name], null> };

/** Removes null arguments. GraphQL allows null for an omitted argument, but the engine accepts only `undefined`. */
export function given<Arguments extends object>(values: Arguments): Given<Arguments> {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null)) as Given<Arguments>;
}
