import type { Json } from "./json.js";

// biome-ignore lint/suspicious/noConfusingVoidType: a function that returns nothing is typed so
type Nothing = undefined | void;

/** The type of a `T` after a JSON round trip: `toJSON` is applied, and `undefined` is omitted or becomes null. */
export type Jsonified<T> = unknown extends T
  ? T
  : T extends Json
    ? T
    : T extends Nothing
      ? null
      : Converted<T>;

/** In a field, `undefined` means that the field is absent. */
type Field<T> = unknown extends T ? T : T extends Json | undefined ? T : Converted<T>;

type Converted<T> = T extends { toJSON(...key: never[]): infer Result }
  ? Jsonified<Result>
  : T extends readonly unknown[]
    ? Items<T>
    : T extends Plain<T>
      ? T
      : { [Key in keyof T as Dropped<Key, T[Key]> extends true ? never : Key]: Field<T[Key]> };

// A mapped type is expanded eagerly, which would never end for a type that contains lists of itself.
type Items<T extends readonly unknown[]> = T[number][] extends T
  ? T extends unknown[]
    ? Jsonified<T[number]>[]
    : readonly Jsonified<T[number]>[]
  : { [Index in keyof T]: Jsonified<T[Index]> };

/** Methods live on the prototype, and JSON writes neither them nor symbols. */
type Dropped<Key, Value> = Key extends symbol
  ? true
  : unknown extends Value
    ? false
    : [Value] extends [(...args: never[]) => unknown]
      ? true
      : false;

/** An interface is never assignable to `Json`. A plain one is assignable to this type, and so keeps its name. */
type Plain<T> = unknown extends T
  ? T
  : T extends string | number | boolean | null | undefined
    ? T
    : T extends { toJSON(...key: never[]): unknown } | ((...args: never[]) => unknown)
      ? never
      : T extends readonly (infer Item)[]
        ? readonly Plain<Exclude<Item, undefined>>[]
        : { [Key in keyof T]: Plain<T[Key]> };
