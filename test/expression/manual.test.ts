import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compileExpression } from "../../sdk/expression/index.js";
import { METHODS } from "../../sdk/expression/methods.js";

const page = readFileSync(new URL("../../docs/reference/expressions.md", import.meta.url), "utf8");

test("each example in the manual gives what the manual says", () => {
  const tables = page.split("\n\n").filter((block) => block.startsWith("| Expression | Gives |"));
  const examples = [...tables.join("\n").matchAll(/^\| `(.+?)` \| `(.+?)` \|/gm)];
  expect(examples.length).toBeGreaterThan(10);
  for (const [, source = "", result] of examples) {
    expect(JSON.stringify(compileExpression(source)({})), source).toBe(result);
  }
});

test("the manual names every method", () => {
  expect([...METHODS.keys()].filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});
