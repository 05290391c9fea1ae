/** The source of a module with one workflow of about 200 nodes, which ends by checking its result's type. */
function moduleOf(statements: readonly string[]): string {
  return `
import { join, merge, workflow } from "millrace";
import { z } from "zod";

export const large = workflow(
  { id: "large", input: z.object({ n: z.number() }), signals: { go: z.object({ by: z.number() }) } },
  (s0) => {
    ${statements.map((expression, index) => `const s${index + 1} = ${expression};`).join("\n")}
    return s${statements.length};
  },
);
type Types = NonNullable<(typeof large)["~types"]>;
export const n: Types["result"]["n"] = 1;
// @ts-expect-error The type has not decayed to any.
export const wrong: Types["result"]["n"] = "text";
// @ts-expect-error Nor has the list of nodes.
export type Missing = Types["nodes"]["missing"];
export type First = Types["nodes"]["a0"];
`;
}

const times = (count: number, expression: (index: number) => string): string[] =>
  Array.from({ length: count }, (_, index) => expression(index));

const unexported = (source: string): string => source.replaceAll("export ", "");

const everyKind = [
  (i: number) => `step("a${i}", async (p) => ({ ...p, at${i}: new Date() }))`,
  (i: number) => `assign("a${i}", (p) => ({ field${i}: p.n }))`,
  (i: number) => `filter("a${i}", (p) => p.n > 0)`,
  (i: number) => `waitForSignal("a${i}", "go")`,
  (i: number) => `map("a${i}", (p, ctx) => ({ n: p.n + ctx.metadata["signal.data"].by }))`,
  (i: number) => `loop("a${i}", (p) => ({ n: p.n + 1 }), { until: (p) => p.n > 9, maxIterations: 9 })`,
  (i: number) => `tap("a${i}", (p) => p.n)`,
  (i: number) => `split("a${i}", (p) => [p, p])`,
];

export const largeWorkflows = {
  // One expression, as people write a chain.
  chain: moduleOf([`s0${times(200, (i) => `.step("a${i}", async (p) => ({ n: p.n + 1 }))`).join("\n")}`]),
  // A payload that gains 200 fields is more than the compiler will write into a declaration file.
  growing: unexported(
    moduleOf(times(200, (i) => `s${i}.assign("a${i}", (p) => ({ n: p.n + 1, field${i}: p.n }))`)),
  ),
  spreading: moduleOf(times(200, (i) => `s${i}.step("a${i}", (p) => ({ ...p, at${i}: new Date() }))`)),
  mixed: moduleOf(times(200, (i) => `s${i}.${everyKind[i % everyKind.length]?.(i)}`)),
  joins: moduleOf(
    times(
      50,
      (i) =>
        `join("j${i}", { l: s${i}.step("a${i}", (p) => p.n), r: s${i}.step("b${i}", (p) => [p.n]) })` +
        `.map("m${i}", ({ l, r }) => ({ n: l + r.length }))`,
    ),
  ),
  merges: moduleOf(
    times(
      67,
      (i) =>
        `(() => { const { big, small } = s${i}.branch("b${i}", { big: (p) => p.n > 9 }, { otherwise: "small" });` +
        ` const halved = big.step("a${i}", (p) => ({ n: p.n / 2 }));` +
        ` return merge(halved, halved.errors, small.map("m${i}", (p) => ({ n: p.n + 1 }))); })()`,
    ),
  ),
};
