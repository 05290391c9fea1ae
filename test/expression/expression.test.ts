import { describe, expect, test } from "vitest";
import { compileExpression, EvaluationError, LOOP_VARIABLES } from "../../sdk/expression/index.js";
import type { Json } from "../../sdk/expression/json.js";

const message = {
  id: "m1",
  sequenceNumber: 2,
  metadata: { "signal.decision": "approve" },
  payload: {
    total: 7,
    name: "Zoë",
    größe: 3,
    empty: "",
    nothing: null,
    tags: ["a", "b", "a"],
    prices: { A: 2, B: null },
    lines: [
      { sku: "A", count: 1 },
      { sku: "B", count: 5 },
      { sku: "C", count: 9 },
    ],
  },
};
const evaluate = (source: string) => compileExpression(source)(message);
const on = (payload: Json, source: string) => compileExpression(source)({ payload });

describe.each<[string, [string, Json][]]>([
  [
    "literals",
    [
      ["{1, 2.5, 1e3, 10L}", [1, 2.5, 1000, 10]],
      [`'it''s' + "a ""b"""`, `it'sa "b"`],
      [String.raw`'a\n\'`, "a\\n\\"],
      ["{true, FALSE, null}", [true, false, null]],
      ["{a: 1, 'b c': {}, d: {:}}", { a: 1, "b c": [], d: {} }],
    ],
  ],
  [
    "access",
    [
      ["{payload.total, payload['name'], payload.größe, payload.lines[1].sku}", [7, "Zoë", 3, "B"]],
      ["{metadata['signal.decision'], sequenceNumber, id, sequenceSize}", ["approve", 2, "m1", null]],
      ["{payload.missing, payload.tags[9], payload.total.x}", [null, null, null]],
      ["{payload.nothing?.a?.b, payload.nothing?.size(), payload.nothing?.[0]}", [null, null, null]],
      ["{payload.tags.length, payload.name.length, #root.id, #this.id}", [3, 3, "m1", "m1"]],
    ],
  ],
  [
    "arithmetic",
    [
      ["{1 + 2 * 3, (1 + 2) * 3, 10 - 2 - 3, 7 % 4, 2 ^ 3 * 2, -payload.total}", [7, 9, 5, 3, 16, -7]],
      ["{7 / 2, (7 / 2).intValue(), (-7 / 2).longValue(), 7.doubleValue()}", [3.5, 3, -3, 7]],
      ["{'n' + 1, 1 + 2 + 'n', 'is ' + true}", ["n1", "3n", "is true"]],
    ],
  ],
  [
    "comparison",
    [
      ["{1 < 2, 2 <= 2, 1 > 2, 'b' >= 'a', 1 != 2}", [true, true, false, true, true]],
      ["{1 lt 2, 2 LE 2, 1 gt 2, 1 ge 2, 1 eq 1, 1 ne 1}", [true, true, false, false, true, false]],
      ["{1 == '1', 0 == false, null == '', payload.missing == null}", [false, false, false, true]],
      ["{a: {1, 2}, b: 2} == {b: 2, a: {1, 2}}", true],
      ["{{1, 2} == {2, 1}, {a: null} == {b: null}, {} == {:}}", [false, false, false]],
    ],
  ],
  [
    "logic",
    [
      ["true || false && false", true],
      ["NOT false And (false oR !false)", true],
      ["{false && payload.nothing.x, true || 1 / 0 == 1}", [false, true]],
      ["payload.total > 9 ? 'big' : payload.total > 5 ? 'middle' : 'small'", "middle"],
      ["{payload.nothing ?: 'x', payload.empty ?: 'x', 0 ?: 'x', false ?: 'x'}", ["x", "x", 0, false]],
    ],
  ],
  [
    "patterns",
    [
      [String.raw`{'a12' matches 'a\d+', 'a12!' matches 'a\d+', 'ab' MATCHES 'a|ab'}`, [true, false, true]],
      ["{'a.', 'b.', 'ax'}.!['ax' matches #this]", [true, false, true]],
    ],
  ],
  [
    "collections",
    [
      ["payload.lines.?[count > 1].![sku]", ["B", "C"]],
      ["{payload.lines.^[count > 1].sku, payload.lines.$[count > 1].sku}", ["B", "C"]],
      ["{payload.lines.^[count > 99], payload.lines.?[count > 99]}", [null, []]],
      ["payload.lines.?[count < #root.payload.total].![#this.count * 2]", [2, 10]],
      ["payload.lines.![#root.payload.prices[sku]]", [2, null, null]],
      ["{{1, 2}, {3}}.![#this.![#this + 1]]", [[2, 3], [4]]],
      ["{'ab', 'cd'}.?[startsWith('a')]", ["ab"]],
    ],
  ],
  [
    "methods",
    [
      ["{payload.tags.size(), payload.prices.size(), payload.name.length()}", [3, 2, 3]],
      ["{''.isEmpty(), {}.isEmpty(), {a: 1}.isEmpty(), ' '.isBlank()}", [true, true, false, true]],
      ["{'abc'.contains('bc'), {{a: 1}}.contains({a: 1}), {1}.contains('1')}", [true, true, false]],
      ["{payload.prices.containsKey('B'), payload.prices.containsValue(3)}", [true, false]],
      ["{payload.tags.get(1), payload.prices.get('A'), payload.prices.get('Z')}", ["b", 2, null]],
      ["{payload.prices.getOrDefault('Z', 0), payload.prices.getOrDefault('B', 0)}", [0, null]],
      ["{keys: payload.prices.keySet(), all: {a: 1}.values()}", { keys: ["A", "B"], all: [1] }],
      ["{payload.tags.indexOf('a'), payload.tags.lastIndexOf('a'), payload.tags.indexOf('z')}", [0, 2, -1]],
      ["{'aba'.indexOf('a', 1), 'aba'.lastIndexOf('a'), 'aba'.charAt(1)}", [2, 2, "b"]],
      ["{'ab'.lastIndexOf('a', -1), 'ab'.startsWith('a', -1), 'ab'.startsWith('', 3)}", [-1, false, false]],
      ["{'abc'.startsWith('ab'), 'abc'.endsWith('ab'), 'a'.equals('A')}", [true, false, false]],
      ["{'a'.equalsIgnoreCase('A'), 'a'.equalsIgnoreCase(null), 'ab'.matches('a')}", [true, false, false]],
      ["{'a'.compareTo('d'), 'abc'.compareTo('a'), 5.compareTo(9)}", [-3, 2, -1]],
      ["{'hello'.substring(1), 'hello'.substring(1, 3)}", ["ello", "el"]],
      ["{' \u2003a\t'.trim(), ' \u2003a\t'.strip()}", ["\u2003a", "a"]],
      ["{'aB'.toUpperCase(), 'aB'.toLowerCase()}", ["AB", "ab"]],
      ["',a,,b,,'.split(',')", ["", "a", "", "b"]],
      [String.raw`'a , b'.split('\s*,\s*')`, ["a", "b"]],
      ["{'ab'.split(''), ''.split(','), ','.split(',')}", [["a", "b"], [""], []]],
      ["{1.5.toString(), {1, 'a'}.toString(), {a: 1}.toString()}", ["1.5", "[1, a]", "{a=1}"]],
    ],
  ],
])("%s", (_, cases) => {
  test.each(cases)("%s gives %j", (source, expected) => {
    expect(evaluate(source)).toEqual(expected);
  });
});

test("a loop's variables can be read only where they are declared", () => {
  const source = "#iterationCount + #elapsedTimeMs";
  expect(compileExpression(source, LOOP_VARIABLES)({}, { iterationCount: 2, elapsedTimeMs: 5 })).toBe(7);
  expect(() => compileExpression(source)).toThrow("expected a variable (#this, #root)");
});

test("the payload is not touched unless it is named", () => {
  const unread = {
    id: "m1",
    get payload(): Json {
      throw new Error("read");
    },
  };
  expect(compileExpression("id")(unread)).toBe("m1");
});

test.each([
  ["payload.nothing.a", "Cannot read payload.nothing.a, because payload.nothing is null"],
  ["payload.nothing?.a.b", "because payload.nothing?.a is null"],
  ["payload.missing > 1", "Cannot apply '>' to null and a number, in payload.missing > 1"],
  ["'1' < 2", "Cannot apply '<' to text and a number"],
  ["payload.missing + 1", "Cannot apply '+' to null and a number"],
  ["'2' * 2", "Cannot apply '*' to text and a number"],
  ["-'2'", "Cannot apply '-' to text"],
  ["1 / 0", "Division by zero"],
  ["1 % 0", "Division by zero"],
  ["10 ^ 999", "10 ^ 999 is not a finite number"],
  ["1 && true", "needs true or false, not a number"],
  ["payload.missing ? 1 : 2", "needs true or false, not null"],
  ["payload.total matches '7'", "Cannot apply 'matches' to a number and text"],
  ["'a' matches '(' + ''", "the pattern is not valid"],
  ["payload.name.![1]", "needs a list, not text"],
  ["payload.total.trim()", "payload.total.trim() cannot be called on a number"],
  ["'abc'.substring(2, 9)", "needs a whole number within range as argument 2"],
  ["payload.tags.get(3)", "needs a whole number within range as argument 1"],
  ["9007199254740991 + 2", "past 2^53, and would be rounded"],
  ["-9007199254740991 - 2", "past 2^53, and would be rounded"],
  ["123456789012 * 1234567", "past 2^53, and would be rounded"],
  ["3 ^ 40", "past 2^53, and would be rounded"],
  ["(1e18 / 3).longValue()", "cannot be exact for a number past 2^53"],
  ["(-1e18 / 3).intValue()", "cannot be exact for a number past 2^53"],
  ["'abc'.contains(1)", "needs text, not a number"],
])("%s fails for good with: %s", (source, reason) => {
  const expression = compileExpression(source);
  expect(() => expression(message)).toThrow(
    expect.objectContaining({ message: expect.stringContaining(reason), retryable: false }),
  );
});

test.each([
  ["", 1, "expected a value but found the end"],
  ["payload.total >", 16, "expected a value but found the end"],
  ["payload.total = 1", 15, "expected '==' but found '='"],
  ["(1 + 2", 7, "expected ')'"],
  ["payload.", 9, "expected a field or a method"],
  ["'open", 1, "expected a closing '"],
  ["1 2", 3, "expected an operator or the end but found '2'"],
  ["1 < 2 < 3", 7, "expected an operator or the end"],
  ["{1 2}", 4, "expected ',' or '}'"],
  ["true ? 1", 9, "expected ':'"],
  ["'a'.trim(1)", 5, "expected 0 argument(s) to trim"],
  ["'a' matches '('", 13, "the pattern is not valid"],
  ["'a'.split('[')", 11, "the pattern is not valid"],
])("%j is a syntax error at column %i: %s", (source, column, problem) => {
  expect(() => compileExpression(source)).toThrow(`Syntax error at column ${column}: ${problem}`);
});

test("a large result whose digits are right, or which is an approximation anyway, is allowed", () => {
  expect(evaluate("{1798890000123 * 1000000, 2 ^ 100, 1e18 / 3, 1e17 * 1.5}")).toEqual([
    1798890000123e6,
    2 ** 100,
    1e18 / 3,
    1.5e17,
  ]);
});

describe("reach", () => {
  test.each(["constructor", "__proto__", "toString", "hasOwnProperty", "map"])("%s is not data", (name) => {
    const reads = [
      `payload.${name}`,
      `payload['${name}']`,
      `payload.tags.${name}`,
      `id.${name}`,
      `#root.${name}`,
    ];
    expect(evaluate(`{${reads.join(", ")}, payload.get('${name}')}`)).toEqual(Array(6).fill(null));
  });

  test.each(["T(java.lang.Runtime)", "new Object()", "payload.getClass()", "payload.a = 1", "@bean"])(
    "%s does not compile",
    (source) => {
      expect(() => compileExpression(source)).toThrow("Syntax error");
    },
  );

  test("a key named __proto__ is ordinary data", () => {
    expect(on(JSON.parse('{"__proto__": {"a": 1}}'), "payload.__proto__.a")).toBe(1);
    expect(JSON.stringify(evaluate("{__proto__: {a: 1}}"))).toBe('{"__proto__":{"a":1}}');
  });
});

describe("limits", () => {
  const numbers = (length: number) => Array.from({ length }, (_, index) => index);

  test("an expression may have 10,000 characters and no more", () => {
    expect(evaluate(`${"1+".repeat(4999)}10`)).toBe(5009);
    expect(() => evaluate(`${"1+".repeat(5000)}1`)).toThrow("limit of 10000 characters");
  });

  test.each([
    ["(", ")"],
    ["{", "}"],
    ["-", ""],
    ["{1}.![", "]"],
  ])("%s nests 200 deep and no more", (open, close) => {
    const nested = (depth: number) => `${open.repeat(depth)}1${close.repeat(depth)}`;
    expect(evaluate(nested(200))).not.toBeNull();
    expect(() => evaluate(nested(201))).toThrow("limit of 200");
  });

  test("a pattern that would make a backtracking matcher hang is answered", () => {
    expect(on(`${"a".repeat(100_000)}!`, "payload matches '(a+)+'")).toBe(false);
  });

  test("a million items can be selected from", () => {
    expect(on(numbers(1_000_000), "payload.?[#this % 2 == 0].size()")).toBe(500_000);
  });

  test.each<[string, Json, string]>([
    ["nested projections", numbers(1000), "payload.![#root.payload.![#root.payload.![1]]]"],
    ["a result that repeats a large value", "x".repeat(1e6), `{${numbers(999)}}.![#root.payload]`],
    ["text that doubles", "x", `{payload}${".![#this + #this]".repeat(60)}`],
    ["a list that doubles", 1, `{payload}${".![{#this, #this}]".repeat(60)}.toString()`],
    ["a large pattern on long text", "a".repeat(1e6), "payload matches '(.*a){1000}'"],
    ["a split that reads to the end each time", "a".repeat(1e5), "payload.split('a*b|a')"],
    [
      "a long search for long text",
      ["a".repeat(1e6), `${"a".repeat(5e5)}b`],
      "payload[0].lastIndexOf(payload[1])",
    ],
    ["a long pattern from the message", "a".repeat(1001), "'a' matches payload"],
    ["a pattern from the message that expands", "a{1000}".repeat(20), "'a' matches payload"],
  ])("%s is stopped at a limit", (_, payload, source) => {
    expect(() => on(payload, source)).toThrow(
      expect.objectContaining({ name: EvaluationError.name, message: expect.stringContaining("limit of") }),
    );
  });
});
