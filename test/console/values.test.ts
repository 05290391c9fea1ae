import fc from "fast-check";
import type { Json } from "millrace/client";
import { expect, test } from "vitest";
import { fieldsOf, textsFrom, valueFrom } from "../../server/console/form/fields.js";
import { jsonExcerpt } from "../../server/console/ui/json-tokens.js";

const json = fc.jsonValue({ stringUnit: "binary" }).map((value): Json => JSON.parse(JSON.stringify(value)));

test("an excerpt is the start of the pretty JSON, and knows whether it is all of it", () => {
  const property = fc.property(json, fc.nat(300), (value, length) => {
    const whole = JSON.stringify(value, null, 2);
    const { tokens, isWhole } = jsonExcerpt(value, length);
    expect(tokens.map(({ text }) => text).join("")).toBe(whole.slice(0, length));
    expect(isWhole).toBe(whole.length <= length);
  });
  fc.assert(property, { seed: 8, numRuns: 1000 });
});

test("a form gives back exactly the value that it was filled with, or refuses to be filled", () => {
  const fields = fieldsOf({
    properties: {
      text: { type: "string" },
      number: { type: "number" },
      flag: { type: "boolean" },
      ["__proto__"]: {},
    },
  });
  const names = fc.constantFrom("text", "number", "flag", "__proto__", "unknown");
  const outcomes = { held: 0, refused: 0 };
  const property = fc.property(fc.array(fc.tuple(names, json), { minLength: 1, maxLength: 2 }), (entries) => {
    const value = Object.fromEntries(entries);
    let texts: ReturnType<typeof textsFrom>;
    try {
      texts = textsFrom(fields, value);
    } catch (error) {
      outcomes.refused++;
      return void expect(error).toMatchObject({ code: "BAD_INPUT" });
    }
    outcomes.held++;
    expect(new Map(Object.entries(valueFrom(fields, texts)))).toEqual(new Map(entries));
  });
  fc.assert(property, { seed: 8, numRuns: 1000 });
  expect(Math.min(outcomes.held, outcomes.refused)).toBeGreaterThan(100);
});

test.each([
  ["number", "1234567890123456789", "This would be rounded to 1234567890123456800"],
  ["number", "0x20000000000001", "This is not a number"],
  ["number", "0x20", "This is not a number"],
  ["array", "[1, 9007199254740993]", "[1] would be rounded to 9007199254740992"],
  ["array", "[1e999]", "[0] is too large for a number"],
])("a form's %s field refuses %s", (type, text, message) => {
  const fields = fieldsOf({ properties: { id: { type } } });
  expect(() => valueFrom(fields, new Map([["id", text]]))).toThrow(message);
});

test("an empty nullable field is null where leaving it out would be refused or give a default", () => {
  const anyOf = [{ type: "string" }, { type: "null" }];
  const fields = fieldsOf({
    properties: { needed: { anyOf }, preset: { anyOf, default: "x" }, spare: { anyOf } },
    required: ["needed"],
  });
  expect(valueFrom(fields, new Map())).toEqual({ needed: null, preset: null });
});
