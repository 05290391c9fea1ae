import fc from "fast-check";
import { expect, test } from "vitest";
import {
  compileExpression,
  compileSimpleTest,
  compileTemplate,
  EvaluationError,
  ExpressionSyntaxError,
} from "../../sdk/expression/index.js";
import type { Json } from "../../sdk/expression/json.js";
import { METHODS } from "../../sdk/expression/methods.js";

const seed = 20_270_102;
const payload = { a: 1, b: "text", c: [1, { a: 2 }, null], d: { a: [] } };
const NAMES = ["a", "b", "c", "d", "length", "constructor", "__proto__"];
const ATOMS = [
  "payload",
  "#this",
  "#root",
  "0",
  "2",
  "1.5",
  "'a'",
  "'('",
  "true",
  "null",
  "{}",
  "{:}",
  ...NAMES,
];
const OPERATORS = "+ - * / % ^ == != < >= and || matches ?:".split(" ");
const MARKS = `( ) [ ] { } {{ }} . ?. .?[ .![ .^[ .$[ , : ? ! ' " # \\ exists payload.a`.split(" ");

/** Whatever the source, there is a syntax error with a column, an evaluation error, or a JSON value. */
function outcomeOf(compile: (source: string) => (message: { payload: Json }) => Json, source: string) {
  const copy = structuredClone(payload);
  let result: Json;
  try {
    result = compile(source)({ payload: copy });
  } catch (error) {
    if (error instanceof EvaluationError) return "failed";
    if (!(error instanceof ExpressionSyntaxError)) throw error;
    expect(error.column).toBeGreaterThanOrEqual(1);
    expect(error.column).toBeLessThanOrEqual(source.length + 1);
    return "refused";
  }
  expect(JSON.parse(JSON.stringify(result))).toEqual(withoutNegativeZero(result));
  expect(copy).toEqual(payload);
  return "answered";
}

function withoutNegativeZero(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNegativeZero);
  if (typeof value !== "object" || value === null) return value === 0 ? 0 : value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, withoutNegativeZero(field)]));
}

test("any jumble of tokens is refused, fails or gives JSON", () => {
  const piece = fc.oneof(
    { weight: 9, arbitrary: fc.constantFrom(...ATOMS, ...OPERATORS, ...MARKS, " ") },
    { weight: 1, arbitrary: fc.string({ unit: "binary", maxLength: 3 }) },
  );
  const outcomes = new Set<string>();
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 12 }), (pieces) => {
      for (const compile of [compileExpression, compileSimpleTest, compileTemplate]) {
        outcomes.add(outcomeOf(compile, pieces.join("")));
      }
    }),
    { seed, numRuns: 5000 },
  );
  expect(outcomes).toEqual(new Set(["refused", "failed", "answered"]));
});

test("any well-formed expression parses, and fails or gives JSON", () => {
  const { source } = fc.letrec<{ source: string }>((tie) => {
    const inner = tie("source");
    const call = fc.constantFrom(...METHODS).chain(([name, { arities }]) => {
      const length = arities.at(-1);
      // The fallback keeps a pattern from being a literal, which would be checked at once.
      const args = fc.array(inner, { minLength: length, maxLength: length });
      return args.map((given) => `${name}(${given.map((arg) => `${arg} ?: ''`)})`);
    });
    return {
      source: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(...ATOMS.filter((atom) => atom !== "'('"), "payload.b", "payload.c", "payload.d"),
        fc.tuple(inner, fc.constantFrom(...OPERATORS), inner).map((parts) => `(${parts.join(" ")})`),
        fc.tuple(inner, fc.constantFrom(".", "?."), fc.constantFrom(...NAMES)).map((parts) => parts.join("")),
        fc.tuple(inner, fc.constantFrom("[", ".?[", ".![", ".^[", ".$["), inner).map((p) => `${p.join("")}]`),
        fc.tuple(inner, call).map((parts) => parts.join(".")),
        fc.tuple(inner, inner).map(([left, right]) => `{${left}, {a: ${right}}}`),
        fc.tuple(inner, inner, inner).map(([test, yes, no]) => `(!${test} ? ${yes} : -${no})`),
      ),
    };
  });
  fc.assert(
    fc.property(source, (text) => outcomeOf(compileExpression, text) !== "refused"),
    { seed, numRuns: 5000 },
  );
});

test("arithmetic without brackets binds as it does in JavaScript", () => {
  const term = fc.tuple(fc.constantFrom("+", "-", "*", "/", "%"), fc.integer({ min: 1, max: 99 }));
  fc.assert(
    fc.property(fc.array(term), (terms) => {
      const source = `1 ${terms.flat().join(" ")}`;
      expect(compileExpression(source)({})).toBe(new Function(`return ${source}`)());
    }),
    { seed, numRuns: 500 },
  );
});

test("any text comes back from its literal", () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom("'", '"', "\\", "\n", "\0", "😀", "a") }), (text) => {
      expect(compileExpression(`'${text.replaceAll("'", "''")}'`)({})).toBe(text);
    }),
    { seed },
  );
});
