import fc from "fast-check";
import { expect, test } from "vitest";
import { type JsonText, stringifyJson } from "../../sdk/format/json.js";
import { copyValue, type Payload, payloadOf, textOf } from "../../server/payloads/payload.js";
import { SharedValue } from "../../server/payloads/shared-value.js";
import { range } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { anyEdit, applyEdit, largeValue, noise, textsAfter } from "./edits.js";

const LIMIT = 2 ** 26;
const shared = (value: unknown) => SharedValue.ofText(JSON.stringify(value) as JsonText);
const patchOf = (payload: Payload) => (typeof payload === "string" ? undefined : payload.change?.patch);

test("any edits of any value give what JSON would, and leave the earlier values as they were", () => {
  let patches = 0;
  fc.assert(
    fc.property(largeValue, fc.array(anyEdit, { minLength: 1 }), (first, edits) => {
      const payloads: Payload[] = [shared(first)];
      for (const edit of edits) {
        const before = payloads.at(-1) as Payload;
        payloads.push(payloadOf(applyEdit(copyValue(before), edit), before, LIMIT));
      }
      expect(payloads.filter((payload) => payload.length > textOf(payload).length)).toEqual([]);
      patches += payloads.filter(patchOf).length;
      expect(payloads.map(textOf)).toEqual(textsAfter(first, edits));
    }),
    { seed: 15, numRuns: IS_LONG ? 20_000 : 600 },
  );
  expect(patches).toBeGreaterThan(1000);
});

test("an added item's toJSON is given the item's own index", () => {
  const list = [noise(2000), 1];
  const payload = payloadOf([...list, { toJSON: (key: string) => key }, new Date(0)], shared(list), LIMIT);
  expect(patchOf(payload)).toBeDefined();
  expect(copyValue(payload)).toEqual([...list, "2", "1970-01-01T00:00:00.000Z"]);
});

const line = (index: number) => ({ sku: noise(12, index), name: noise(60, index), quantity: index });
const order = { id: 7, customer: { name: noise(40), notes: noise(2000) }, lines: range(200).map(line) };

test.for<[string, (given: typeof order) => unknown]>([
  ["a field is added", (given) => ({ ...given, total: 5 })],
  ["a field is put first", (given) => ({ total: 5, ...given })],
  ["a field is removed", ({ id: _, ...rest }) => rest],
  ["a field is renamed", ({ lines, ...rest }) => ({ ...rest, items: lines })],
  ["it is put into another object", (given) => ({ order: given, total: 5 })],
  ["it is changed and put into another object", (given) => ({ order: { ...given, id: 8 } })],
  ["it is put into a list", (given) => ({ messages: [{ content: given.lines }, given.customer] })],
  [
    "many items are taken from the front",
    (given) => ({ ...given, lines: [...given.lines.slice(50), line(-1)] }),
  ],
  [
    "a text gets a new beginning",
    (given) => ({ ...given, customer: { notes: `New. ${given.customer.notes.slice(9)}` } }),
  ],
  ["its largest part is taken out", ({ lines }) => lines],
  ["an item is added", (given) => ({ ...given, lines: [...given.lines, line(-1)] })],
  ["an item is put first", (given) => ({ ...given, lines: [line(-1), ...given.lines] })],
  ["some items are removed", (given) => ({ ...given, lines: given.lines.filter((_, index) => index % 50) })],
  [
    "the oldest items make room for a new one",
    (given) => ({ ...given, lines: [...given.lines.slice(3), line(-1)] }),
  ],
  [
    "an item is changed in place",
    (given) => Object.assign(given.lines[90] as object, { quantity: 0 }) && given,
  ],
  [
    "a text is continued",
    (given) => ({ ...given, customer: { ...given.customer, notes: `${given.customer.notes}.` } }),
  ],
])("only the change is written when %s", ([, change]) => {
  const before = shared(order);
  const after = payloadOf(change(copyValue(before) as typeof order), before, LIMIT);
  expect(patchOf(after)?.length).toBeLessThan(250);
  expect(textOf(after)).toBe(JSON.stringify(change(structuredClone(order))));
});

test("however many changes led to a value, restoring it reads little more than twice its size", () => {
  let payload: Payload = shared(order);
  let wholeCopies = 0;
  for (const turn of range(1000)) {
    payload = payloadOf({ ...order, note: noise(400, turn) }, payload, LIMIT);
    expect((payload as SharedValue).readCost).toBeLessThan(2.2 * payload.length);
    if (!patchOf(payload)) wholeCopies++;
  }
  expect(wholeCopies).toBeLessThan(50);
});

test("a small part of a large value does not need that to be read", () => {
  expect(payloadOf(order.lines.slice(0, 5), shared(order), LIMIT)).toBe(
    stringifyJson(order.lines.slice(0, 5)),
  );
});

test.for<[string, unknown, number, RegExp]>([
  [
    "is not JSON",
    { ...order, lines: [...order.lines, { sku: Number.NaN }] },
    LIMIT,
    /^payload\.lines\[200\]\.sku is NaN/,
  ],
  [
    "makes it too large",
    { ...order, more: "x".repeat(200) },
    JSON.stringify(order).length + 200,
    /larger than the limit/,
  ],
])("a change that %s is refused as the whole value would be", ([, value, limit, message]) => {
  expect(() => payloadOf(value, shared(order), limit)).toThrow(message);
});

test("a value that is wrapped again and again is refused at the limit of nesting", () => {
  const wrapOften = () =>
    range(300).reduce(
      (payload: Payload) => payloadOf({ inner: copyValue(payload) }, payload, LIMIT),
      shared(order),
    );
  expect(wrapOften).toThrow("nested deeper than the limit of 200");
});
