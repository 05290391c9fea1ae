import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { LossyName, Method } from "./not-json.js";

// Input and signal data reach their schema as JSON, so a schema that needs a Date or a Map refuses every caller.

interface Advice {
  "a Date": "z.iso.datetime() or z.coerce.date()";
  "a bigint": "z.string() or z.coerce.bigint()";
  "a Map": "z.record()";
  "a Set": "z.array()";
  "binary data": "z.base64()";
}

type Kind<Value> = Value extends Date
  ? "a Date"
  : Value extends { arrayBuffer: Method }
    ? "binary data"
    : [LossyName<Value>] extends [never]
      ? Value extends { toJSON: Method }
        ? "an instance of a class"
        : never
      : LossyName<Value>;

type Sentence<Name, Path extends string> = Name extends string
  ? `${Path} is ${Name}, which JSON cannot deliver. Use ${Name extends keyof Advice ? Advice[Name] : "a schema of plain data"}.`
  : never;

/** The members of a union that JSON may be able to deliver. */
type Plain<Value> = Value extends unknown ? ([Kind<Value>] extends [never] ? Value : never) : never;

/** `Date | string` can be sent as a string, but `Date | null` can never be sent as a date. */
type Shallow<Value, Path extends string> = [Plain<NonNullable<Value>>] extends [never]
  ? Sentence<Kind<NonNullable<Value>>, Path>
  : never;

/** Limits the depth of the check, for a generic type that nests infinitely. */
type MaxDepth = 20;

/** An error message for each part of `Value` that cannot be sent as JSON. `Within` lists the enclosing types. */
type InValue<Value, Path extends string, Within extends unknown[] = []> = unknown extends Value
  ? never
  : Within["length"] extends MaxDepth
    ? never
    : Shallow<Value, Path> | InParts<Plain<NonNullable<Value>>, Path, Within>;

/** Whether `Value` is one of the types that enclose it, as in a recursive type. */
type Recurs<Value, Enclosing> = Enclosing extends Value
  ? [Value] extends [Enclosing]
    ? true
    : never
  : never;

// Testing `Value extends Json` would be shorter, but the compiler assumes it of anything nested a few objects deep.
type InParts<Value, Path extends string, Within extends unknown[]> = Value extends string | number | boolean
  ? never
  : true extends Recurs<Value, Within[number]>
    ? never
    : Value extends readonly unknown[]
      ? number extends Value["length"]
        ? InValue<Value[number], `${Path}[]`, [...Within, Value]>
        : InFields<Value, keyof Value & `${number}`, Path, Within>
      : InFields<Value, keyof Value, Path, Within>;

type InFields<Value, Field extends keyof Value, Path extends string, Within extends unknown[]> = Field extends
  | string
  | number
  ? InValue<Value[Field], `${Path}.${string extends Field ? "*" : Field}`, [...Within, Value]>
  : never;

/**
 * `z.custom<Order>()` does not check the dates inside an `Order`, which then arrive as text. To exempt it, this
 * follows the objects, lists and wrappers of Zod and Valibot before it falls back to the input type.
 */
type InSchema<Schema, Path extends string, Within = never> = Schema extends StandardSchemaV1
  ? StandardSchemaV1.InferInput<Schema> extends infer Input
    ? [InValue<Input, Path>] extends [never]
      ? never
      : true extends Recurs<Input, Within>
        ? never
        : Schema extends { type: "custom" }
          ? Shallow<Input, Path>
          : Schema extends { def: { shape: infer Fields } } | { entries: infer Fields; type: "object" }
            ? InSchemas<Fields, Path, Within | Input>
            : Schema extends { element: infer Item } | { item: infer Item }
              ? InSchema<Item, `${Path}[]`, Within>
              : Schema extends { def: { innerType: infer Inner } } | { wrapped: infer Inner }
                ? InSchema<Inner, Path, Within>
                : InValue<Input, Path>
    : never
  : never;

type InSchemas<Schemas, Path extends string, Within = never> = {
  [Name in keyof Schemas & string]: InSchema<Schemas[Name], `${Path}.${Name}`, Within>;
}[keyof Schemas & string];

type AsField<Sentences> = Record<[Sentences] extends [never] ? never : "problem", Sentences>;

/** Has the field `problem` if a schema needs what JSON cannot deliver. For a generic schema it has no known field. */
export type SchemaProblems<Input, Signals> = AsField<
  InSchema<Input, "input"> | InSchemas<Signals, "signals">
>;

/**
 * `unknown`, or else the problem as a sentence. The lists make the compiler decide even for a generic schema, so that a
 * function that builds a workflow from any schema compiles. `Problems` must be a type parameter of the caller.
 */
export type Deliverable<Problems> = Problems[] extends { problem?: never }[]
  ? unknown
  : Problems["problem" & keyof Problems];
