import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { fromIsoDuration, toIsoDuration, toMilliseconds } from "../../sdk/format/duration.js";
import { encodePayload, PayloadError } from "../../sdk/format/payload.js";
import { checkSchema, jsonSchemaOf } from "../../sdk/format/schema.js";
import { nested } from "./definitions.js";

const encode = (value: unknown, maxBytes = 1_000_000) => encodePayload(value, maxBytes);

function refusalOf(value: unknown, maxBytes?: number): PayloadError {
  try {
    encode(value, maxBytes);
  } catch (error) {
    if (error instanceof PayloadError) return error;
    throw error;
  }
  throw new Error("It was accepted");
}

describe("encodePayload", () => {
  test("any JSON comes back exactly, and fits a limit of its own size and no less", () => {
    fc.assert(
      fc.property(fc.json({ stringUnit: "binary" }), (text) => {
        const bytes = Buffer.byteLength(text);
        expect(encode(JSON.parse(text), bytes)).toBe(text);
        expect(refusalOf(JSON.parse(text), bytes - 1).tooLarge).toBe(true);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  test.each(['{"z":1,"a":2}', '"\\u0000\\ud800"', '{"__proto__":{"a":1}}', '"123"', '{"toJSON":1}'])(
    "%s is kept",
    (text) => {
      expect(encode(JSON.parse(text))).toBe(text);
    },
  );

  class Money {
    cents = 5n;
    toJSON(key: string) {
      return `${key}:${this.cents}`;
    }
  }
  class Point {
    x = 1;
    move() {}
  }
  const shared = { a: 1 };

  test.each<[string, unknown, string]>([
    ["undefined", undefined, "null"],
    ["undefined inside", { a: undefined, b: [undefined] }, '{"b":[null]}'],
    ["a Date", [new Date(0)], '["1970-01-01T00:00:00.000Z"]'],
    ["toJSON", { price: new Money() }, '{"price":"price:5"}'],
    ["an instance", new Point(), '{"x":1}'],
    ["an object with no prototype", Object.assign(Object.create(null), shared), '{"a":1}'],
    ["inherited fields", Object.create({ n: 1n }), "{}"],
    ["another realm's object", runInNewContext("({ a: [1] })"), '{"a":[1]}'],
    ["one object twice", [shared, shared], '[{"a":1},{"a":1}]'],
  ])("%s is written as JSON does", (_, value, text) => {
    expect(encode(value)).toBe(text);
  });

  test.each<[string, unknown]>([
    ["a BigInt", 1n],
    ["NaN", Number.NaN],
    ["-Infinity", Number.NEGATIVE_INFINITY],
    ["a Map", new Map()],
    ["a Map", runInNewContext("new Map()")],
    ["a Set", new Set()],
    ["bytes", Buffer.from("a")],
    ["bytes", new Uint8Array(1)],
    ["bytes", new ArrayBuffer(1)],
    ["an invalid Date", new Date("never")],
    ["an Error", new TypeError("x")],
    ["a RegExp", /a/],
    ["a Promise (is an await missing?)", Promise.resolve()],
    ["a function", () => {}],
    ["a symbol", Symbol("a")],
    ["NaN", { toJSON: () => Number.NaN }],
  ])("%s is refused for good, with its path", (what, value) => {
    expect(refusalOf({ orders: [0, { "unit price": value }] })).toMatchObject({
      message: `payload.orders[1][*] is ${what}, which JSON cannot hold`,
      retryable: false,
      tooLarge: false,
    });
    expect(refusalOf(value).message).toBe(`The payload is ${what}, which JSON cannot hold`);
  });

  test("a cycle is named where it closes, even when it would first pass the size limit", () => {
    const order = { note: "x".repeat(100), lines: [{}] };
    order.lines[0] = { order };
    for (const maxBytes of [1_000, 1_000_000]) {
      expect(refusalOf(order, maxBytes).message).toBe(
        "payload.lines[0].order closes a cycle, which JSON cannot hold",
      );
    }
  });

  test("nesting may reach 200 and not pass it", () => {
    expect(encode(nested(200))).toHaveLength(401);
    for (const depth of [201, 200_000])
      expect(refusalOf(nested(depth)).message).toContain("limit of 200 levels");
  });

  test("a value too large ever to write is refused without writing it", () => {
    let doubled: unknown = 1;
    for (let level = 0; level < 100; level++) doubled = { a: doubled, b: doubled };
    for (const value of [doubled, new Array(2 ** 32 - 1)]) {
      expect(refusalOf(value)).toMatchObject({
        message: "The payload is larger than the limit of 1,000,000 bytes",
        tooLarge: true,
      });
    }
  });

  test("Jsonified gives the types that come back", () => {
    const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
    const tsc = [path("../../node_modules/typescript/bin/tsc"), "-p", path("fixtures")];
    const { stdout, status } = spawnSync(process.execPath, tsc, { encoding: "utf8" });
    expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
  });
});

describe("durations", () => {
  test.each([
    [0, 0],
    [0.2, 1],
    ["500ms", 500],
    ["0.07s", 70],
    ["5m", 300_000],
    ["1.5h", 5_400_000],
    ["400d", 34_560_000_000],
    ["1w", 604_800_000],
    ["1y", 31_536_000_000],
  ] as const)("%j is %d ms", (duration, ms) => {
    expect(toMilliseconds(duration)).toBe(ms);
  });

  test.each([-1, Number.NaN, Number.POSITIVE_INFINITY, "", "5", "-1s", "3 days", "1001y", null])(
    "%j is refused",
    (duration) => {
      expect(() => toMilliseconds(duration as never)).toThrow("is not a duration");
    },
  );

  test("any duration survives ISO 8601", () => {
    const ms = fc.integer({ min: 0, max: toMilliseconds("1000y") });
    fc.assert(
      fc.property(ms, (value) => fromIsoDuration(toIsoDuration(value)) === value),
      { seed: 1 },
    );
  });
});

describe("Standard Schemas", () => {
  const byZod = z.object({
    orders: z.array(z.object({ sku: z.string() })),
    rush: z.boolean().default(false),
  });
  const byValibot = v.object({
    orders: v.array(v.object({ sku: v.string() })),
    rush: v.optional(v.boolean(), false),
  });

  test.each([byZod, byValibot])("give the parsed value, or problems with paths (%#)", async (schema) => {
    expect(await checkSchema(schema, { orders: [] })).toEqual({ value: { orders: [], rush: false } });
    expect(await checkSchema(schema, { orders: [{ sku: "a" }, { sku: 1 }] })).toEqual({
      problems: [{ path: "orders[1].sku", message: expect.stringContaining("string") }],
    });
    expect(await checkSchema(schema, 1)).toEqual({ problems: [{ message: expect.any(String) }] });
  });

  test("describe what callers send, as far as their library can", () => {
    expect(jsonSchemaOf(byZod.extend({ extra: z.custom() }))).toMatchObject({
      required: ["orders", "extra"],
      properties: { rush: { type: "boolean", default: false }, extra: {} },
    });
    expect(jsonSchemaOf(byValibot)).toEqual({});
  });
});

test("a Zod schema reports a limited number of problems in a large value, and parses a valid one as usual", async () => {
  const schema = z.array(z.object({ name: z.string().trim() }));
  expect(await checkSchema(schema, Array(3).fill({}))).toHaveProperty("problems.length", 3);
  expect(await checkSchema(schema, Array(60_000).fill({}))).toHaveProperty("problems", [
    { path: "[0].name", message: expect.stringContaining("expected string") },
  ]);
  expect(await checkSchema(z.array(z.email()), Array(60_000).fill(""))).toHaveProperty(
    "problems.length",
    1_000,
  );
  expect(await checkSchema(schema, Array(60_000).fill({ name: " a" }))).toHaveProperty("value.59999", {
    name: "a",
  });
});
