import type { Jsonified } from "../format/jsonified.js";
import type { Resolved } from "./node-records.js";

/** What the next node receives when a function returns `Result`. */
export type Output<Result> = Jsonified<Awaited<Result>>;

type Changed<Payload, Added> = {
  [Field in keyof Added & keyof Payload]-?: Added[Field] extends Payload[Field]
    ? Payload[Field] extends Added[Field]
      ? never
      : Field
    : Field;
}[keyof Added & keyof Payload];

type Overwritten<Payload, Added, Fields extends keyof Payload & keyof Added> = Resolved<
  Omit<Payload, Fields> &
    Omit<Added, Fields> & {
      [Field in Fields]: undefined extends Added[Field]
        ? Exclude<Added[Field], undefined> | Payload[Field]
        : Added[Field];
    }
>;

/** A plain intersection where no field changes its type, because intersections stay flat in a long chain. */
export type Assigned<Payload, Added> = Payload extends unknown
  ? Added extends unknown
    ? [Changed<Payload, Added>] extends [never]
      ? Payload & Added
      : Overwritten<Payload, Added, Changed<Payload, Added> & keyof Payload & keyof Added>
    : never
  : never;

/** The type that `Test` guards, if it is a type guard. */
// biome-ignore lint/suspicious/noExplicitAny: a predicate's type must fit its parameter, and only `any` fits all
type Guarded<Test> = Test extends (payload: any, context: never) => payload is infer Narrow ? Narrow : never;

/** Narrows as the compiler does: a guard that is wider than the payload's type leaves that type unchanged. */
type Narrowed<Payload, Narrow> = [Narrow] extends [Payload]
  ? Narrow
  : [Extract<Payload, Narrow>] extends [never]
    ? Payload & Narrow
    : Extract<Payload, Narrow>;

export type Passing<Payload, Test> = [Guarded<Test>] extends [never]
  ? Payload
  : Narrowed<Payload, Guarded<Test>>;

export type Failing<Payload, Test> = Exclude<Payload, Guarded<Test>>;

/** The members of `Payload` whose `Field` can be `Value`. */
export type Matching<Payload, Field extends keyof Payload, Value> = Payload extends unknown
  ? [Payload[Field]] extends [Value]
    ? Payload
    : [Payload[Field] & Value] extends [never]
      ? never
      : Payload & { [Same in Field]: Payload[Field] & Value }
  : never;

export type Batch<Item> = { items: Item[]; count: number };

export type ChildRun<Result> = { executionId: string; results: Result[] };

export type ChildOutput<Result, Single> = Single extends true ? Result : ChildRun<Result>;
