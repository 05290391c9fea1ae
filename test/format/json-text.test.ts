import fc from "fast-check";
import { expect, test } from "vitest";
import { countValues } from "../../sdk/format/json-text.js";
import { encodePayload } from "../../sdk/format/payload.js";

test.each([
  ["1", 1],
  ["[ ]", 1],
  ['{ "a": [1, {}], "b": null }', 5],
  [String.raw`["a,[\",{", "\\", 1]`, 4],
  ['{"a":1,"7":{},"8":{}}', 7],
  [String.raw`{"\u0037":1}`, 5],
  ['["7", "never closed, [', 3],
])("%s has %i values", (json, count) => {
  expect(countValues(json)).toBe(count);
});

test("a value and its text pass the limit on values at the same count", () => {
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      const count = countValues(JSON.stringify([value, 1], null, 1));
      encodePayload([value, 1], 1e9, count);
      expect(() => encodePayload([value, 1], 1e9, count - 1)).toThrow(/limit of [\d,]+ values/);
    }),
  );
});

test("the limit on values grows with that on bytes, and has a floor", () => {
  const zeros = Array(2 ** 21).fill(0);
  expect(() => encodePayload(zeros, 2 ** 23)).toThrow("limit of 1,048,576 values");
  expect(encodePayload(zeros, 2 ** 25)).toHaveLength(2 ** 22 + 1);
  expect(encodePayload(zeros.slice(0, 400), 1_000)).toHaveLength(801);
});
