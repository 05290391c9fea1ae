import type { Json } from "../format/json.js";

export type Method = (...args: never) => unknown;

/** What JSON would corrupt, with its name. */
type Lossy =
  | [bigint, "a bigint"]
  | [symbol, "a symbol"]
  | [Method, "a function"]
  | [ReadonlyMap<unknown, unknown>, "a Map"]
  | [ReadonlySet<unknown> & { get?: never }, "a Set"]
  | [ArrayBuffer | ArrayBufferView, "binary data"]
  | [PromiseLike<unknown>, "a Promise"]
  | [RegExp, "a RegExp"];

type NameIn<Table, Value> = Table extends [infer Kind, infer Name extends string]
  ? Value extends Kind
    ? Name
    : never
  : never;

// Any object with a name and a message is assignable to Error, so an error is recognised by its other keys too.
export type LossyName<Value> =
  | NameIn<Lossy, Value>
  | (Value extends Error ? (keyof Error extends keyof Value ? "an Error" : never) : never);

/** Past this depth the check is left to the engine, so that a huge or recursive type stays cheap. */
type MaxDepth = 8;

/** An error message for each part of `Value` that cannot be a payload. `Within` lists the enclosing types. */
export type NotJson<Value, Path extends string, Within extends unknown[] = []> = unknown extends Value
  ? never
  : Within["length"] extends MaxDepth
    ? never
    : Value extends Json | undefined | Within[number]
      ? never
      : [LossyName<Value>] extends [never]
        ? InsideNotJson<Value, Path, [...Within, Value]>
        : `${Path} is ${LossyName<Value>}, which JSON cannot hold.`;

type InsideNotJson<Value, Path extends string, Within extends unknown[]> = Value extends { toJSON: Method }
  ? never
  : Value extends readonly (infer Item)[]
    ? NotJson<Item, `${Path}[]`, Within>
    : FieldNotJson<Value, keyof Value, Path, Within>;

// In anything but an object literal, a function may be a class's method, which is no part of the data.
type FieldNotJson<
  Value,
  Field extends keyof Value,
  Path extends string,
  Within extends unknown[],
> = Field extends string | number
  ? NotJson<
      Value extends Record<string, unknown> ? Value[Field] : Exclude<Value[Field], Method>,
      `${Path}.${Field}`,
      Within
    >
  : never;
