import { hash } from "node:crypto";
import fc from "fast-check";

/** Text that does not compress, and is the same for the same seed. */
export function noise(length: number, seed: unknown = "") {
  const blocks = Array.from({ length: Math.ceil(length / 86) }, (_, block) =>
    hash("sha512", `${seed} ${block}`, "base64url"),
  );
  return blocks.join("").slice(0, length);
}

const key = fc.constantFrom(
  "a",
  "b",
  "items",
  "lines",
  "__proto__",
  "toJSON",
  "2",
  "10",
  "",
  "@",
  "\t\n\0",
  "é",
);
const text = fc.oneof(
  fc.constantFrom("", "@", "\t@", "null", "\0", "\ud83d", "\ude00", '"\\'),
  fc.nat(700).map((length) => noise(length, length)),
);
const scalar = fc.oneof(text, fc.constantFrom(null, true, 0, -1.5, 1e21, 7));

export const anyValue = fc.letrec<{ value: unknown }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 4, depthSize: "large" },
    scalar,
    fc.array(tie("value"), { maxLength: 6 }),
    fc.array(fc.tuple(key, tie("value")), { maxLength: 6 }).map(Object.fromEntries),
  ),
})).value;

/** Large enough to be shared. */
export const largeValue = fc.record({ lines: fc.array(anyValue, { minLength: 4 }), a: anyValue, b: text });

type Entries = [string, unknown][];
type Change = (entries: Entries, at: number, added: [string, unknown]) => Entries;

const CHANGES: Record<string, Change> = {
  insert: (entries, at, added) => entries.toSpliced(at, 0, added),
  append: (entries, _, added) => [...entries, added],
  remove: (entries, at) => entries.toSpliced(at, 1),
  dropFirst: (entries, at) => entries.slice(at),
  replace: (entries, at, [, value]) =>
    entries.map(([name, old], index) => [name, index === at ? value : old]),
  rename: (entries, at, [name]) => entries.map(([old, value], index) => [index === at ? name : old, value]),
  repeat: (entries, at, [name]) => [...entries, [name, entries[at]?.[1]]],
  reverse: (entries) => entries.toReversed(),
};

// JSON writes each of these as something else.
const ODD_VALUES = [
  undefined,
  -0,
  new Date(0),
  { toJSON: () => [1] },
  Object.create(null),
  new (class Point {})(),
];

export const anyEdit = fc.record({
  path: fc.array(fc.nat(9), { maxLength: 4 }),
  kind: fc.constantFrom(...Object.keys(CHANGES), "wrap", "unwrap", "same", "odd"),
  at: fc.nat(9),
  key,
  value: anyValue,
  inPlace: fc.boolean(),
});

export type Edit = typeof anyEdit extends fc.Arbitrary<infer Value> ? Value : never;

/** With `inPlace`, it also changes the value that it was given. */
export function applyEdit(value: unknown, edit: Edit, path = edit.path): unknown {
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : undefined;
  const rebuild = (changed: Entries) => {
    const built = Array.isArray(value) ? changed.map(([, item]) => item) : Object.fromEntries(changed);
    if (!edit.inPlace) return built;
    if (Array.isArray(value)) value.length = 0;
    for (const name of Object.keys(value as object)) Reflect.deleteProperty(value as object, name);
    return Object.defineProperties(value, Object.getOwnPropertyDescriptors(built));
  };
  const [step, ...rest] = path;
  if (entries?.length && step !== undefined) {
    const chosen = step % entries.length;
    return rebuild(
      entries.map(([name, old], index) => [name, index === chosen ? applyEdit(old, edit, rest) : old]),
    );
  }
  const at = edit.at % ((entries?.length ?? 0) + 1);
  if (edit.kind === "same") return value;
  if (edit.kind === "odd") return ODD_VALUES[edit.at % ODD_VALUES.length];
  if (edit.kind === "wrap") return { [edit.key]: value, beside: edit.at };
  if (edit.kind === "unwrap") return entries?.[at]?.[1] ?? value;
  const added = structuredClone(edit.value);
  if (entries) return rebuild((CHANGES[edit.kind] as Change)(entries, at, [edit.key, added]));
  return typeof value === "string" ? value + edit.key : added;
}

/** The JSON of a value, and then that after each edit, as if every step parsed and wrote all of it. */
export function textsAfter(first: unknown, edits: readonly Edit[]) {
  const texts = [JSON.stringify(first)];
  for (const edit of edits)
    texts.push(JSON.stringify(applyEdit(JSON.parse(texts.at(-1) as string), edit)) ?? "null");
  return texts;
}
