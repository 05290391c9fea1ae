import fc from "fast-check";
import { expect, test } from "vitest";
import { findRoundedNumber, parseKeepingDigits } from "../../sdk/format/json-numbers.js";

test("nothing that JSON.stringify writes counts as rounded", () => {
  const property = fc.property(fc.jsonValue({ stringUnit: "binary" }), fc.double(), (value, number) => {
    const text = JSON.stringify([value, number, JSON.stringify([value, 1]).replace(/1]$/, "1e999]")]);
    expect(findRoundedNumber(text)).toBeUndefined();
    expect(parseKeepingDigits(text)).toEqual(JSON.parse(text));
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});

test("a whole number is found, with its path, exactly when it would be written back with other digits", () => {
  const whole = fc.oneof(fc.bigInt(-(10n ** 20n), 10n ** 20n), fc.bigInt(2n ** 53n - 9n, 2n ** 53n + 9n));
  const property = fc.property(
    whole,
    fc.jsonValue(),
    fc.string(),
    fc.constantFrom("", " ", "\r\n\t"),
    (number, other, key, gap) => {
      const text = `[${JSON.stringify(other)},{${JSON.stringify(key)}${gap}:${gap}${number}${gap}}]`;
      const changes = String(Number(number)) !== String(number);
      expect(findRoundedNumber(text)?.keys).toEqual(changes ? [1, key] : undefined);
      const [, holder] = parseKeepingDigits(text) as [unknown, object];
      expect(Object.values(holder)).toEqual([changes ? String(number) : Number(number)]);
    },
  );
  fc.assert(property, { seed: 3, numRuns: 1000 });
});

test("deep nesting, a long string and a long number do not overflow the stack", () => {
  expect(findRoundedNumber(`${"[".repeat(1e5)}1e999${"]".repeat(1e5)}`)?.keys).toHaveLength(1e5);
  expect(findRoundedNumber(`["${'\\"'.repeat(8e6)}",1e999]`)?.keys).toEqual([1]);
  expect(findRoundedNumber(`[1${"0".repeat(20)}.${"0".repeat(1e7)}1]`)?.keys).toEqual([0]);
  expect(findRoundedNumber(`[${" ".repeat(1e7)}0.${"1".repeat(1e7)}]`)).toBeUndefined();
});
