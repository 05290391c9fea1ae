import fc from "fast-check";
import type { WorkflowDefinition } from "millrace";
import { describe, expect, test } from "vitest";
import { SPLIT_PORT } from "../../sdk/format/plan.js";
import { planWorkflow } from "../../sdk/format/planner.js";
import { graph, LEAST, problemsOf, split, step } from "./definitions.js";

function plan(definition: WorkflowDefinition) {
  expect(problemsOf(definition)).toEqual([]);
  return planWorkflow(definition);
}

const nodeOf = (definition: WorkflowDefinition, id: string) =>
  plan(definition).nodes.find((node) => node.id === id);

const pairsOf = (definition: WorkflowDefinition) =>
  plan(definition)
    .nodes.flatMap(({ inputs }) => inputs.filter(({ pairing }) => pairing))
    .map(({ source, target }) => `${source.id}-${target.id}`);

describe("links", () => {
  const ports = ["default", "error", "invalid", "rejected", "timedOut", "other", SPLIT_PORT];
  const carried = (node: [string, object], ...sourcePorts: string[]) => {
    const { outputs = [] } =
      nodeOf(graph({ n: node }, "in > n", ...sourcePorts.map((port) => `n:${port} > out`)), "n") ?? {};
    expect(outputs).toHaveLength(1);
    return ports.filter((port) => outputs[0]?.carries(port));
  };
  const skipped = (...args: Parameters<typeof carried>) =>
    ports.filter((port) => !carried(...args).includes(port));
  const routing = { engine: { onError: "ROUTE" } };
  const wait = { signal: "go", onReject: "ROUTE", onTimeout: "ROUTE" };

  test("an edge with a port carries that port alone", () => {
    expect(carried(["STEP", { ...LEAST.STEP, ...routing }], "error")).toEqual(["error"]);
    expect(carried(["WAIT_FOR_SIGNAL", wait], "default", "timedOut")).toEqual(["default", "timedOut"]);
  });

  test("`*` skips only what a ROUTE option or VALIDATE sets aside", () => {
    expect(skipped(["SPLITTER", { ...LEAST.SPLITTER, errorPort: "error" }], "*")).toEqual([SPLIT_PORT]);
    const checked = graph(
      { n: ["VALIDATE", { ...LEAST.VALIDATE, ...routing }], drop: "DISCARD_TERMINAL" },
      "in > n:* > out",
      "n:invalid > drop",
    );
    const [link] = nodeOf(checked, "n")?.outputs ?? [];
    expect(ports.filter((port) => !link?.carries(port))).toEqual(["error", "invalid", SPLIT_PORT]);
    expect(skipped(["WAIT_FOR_SIGNAL", wait], "*")).toEqual(["rejected", "timedOut", SPLIT_PORT]);
    expect(skipped(["WAIT_FOR_SIGNAL", wait], "*", "rejected")).toEqual(["timedOut", SPLIT_PORT]);
  });

  test("a loop sets aside what its target does", () => {
    const loop: [string, object] = ["LOOP_STREAM", { targetPluginId: "WAIT_FOR_SIGNAL", targetConfig: wait }];
    expect(skipped(loop, "*", "timedOut")).toEqual(["rejected", SPLIT_PORT]);
  });

  test("what a loop's target turns away leaves the loop, on the same port", () => {
    const loop = (targetPluginId: string, targetConfig: object) => ({ targetPluginId, targetConfig });
    const exitsOf = (config: object, port: string) =>
      nodeOf(graph({ n: ["LOOP_STREAM", config] }, `in > n:${port} > out`), "n")?.options;
    const filter = loop("FILTER", { ...LEAST.FILTER, discardPort: "rest" });
    expect(exitsOf(filter, "rest")).toMatchObject({ exitPorts: ["rest"] });
    expect(exitsOf(loop("LOOP_STREAM", loop("VALIDATE", LEAST.VALIDATE)), "invalid")).toMatchObject({
      exitPorts: ["invalid"],
    });
    expect(exitsOf(loop("BRANCH", { ...LEAST.BRANCH, errorPort: "oops" }), "oops")).toMatchObject({
      exitPorts: ["oops"],
    });
  });

  test("inputs are in edge order, nodes in written order, and parents come before children", () => {
    const definition = graph(
      { j: "JOIN", a: step, b: step, drop: "DISCARD_TERMINAL" },
      "b > j > out",
      "in > a > j",
      "a > b > drop",
    );
    const { nodes, order } = plan(definition);
    expect(nodes.map(({ index, id, role, givesResults }) => [index, id, role, givesResults])).toEqual([
      [0, "in", "trigger", false],
      [1, "j", "processor", false],
      [2, "a", "processor", false],
      [3, "b", "processor", false],
      [4, "drop", "terminal", false],
      [5, "out", "terminal", true],
    ]);
    expect(nodes[1]?.inputs.map(({ source }) => source.id)).toEqual(["b", "a"]);
    expect(order.map(({ id }) => id)).toEqual(["in", "a", "b", "j", "drop", "out"]);
  });

  test("the pairing link comes last on both sides, and carries only the split port", () => {
    const { nodes } = plan(graph({ s: split, g: "GATHER" }, "in > s > g > out"));
    const [, splitter, gather] = nodes;
    expect(gather?.inputs).toEqual(splitter?.outputs);
    expect(gather?.inputs.map((link) => [link.pairing, ports.filter(link.carries).length])).toEqual([
      [false, ports.length - 1],
      [true, 1],
    ]);
    expect(gather?.inputs[1]?.carries(SPLIT_PORT)).toBe(true);
  });
});

describe("splits", () => {
  const batch: [string, object] = ["AGGREGATE", { size: 2 }];
  const fallible: [string, object] = ["SPLITTER", { itemsPath: "payload", errorPort: "bad" }];

  test.each<[string, WorkflowDefinition, string[]]>([
    [
      "nested splits",
      graph({ s: split, t: split, g: "GATHER", h: "GATHER" }, "in > s > t > g > h > out"),
      ["t-g", "s-h"],
    ],
    [
      "a diamond inside",
      graph({ s: split, a: step, b: step, g: "GATHER" }, "in > s > a > g > out", "s > b > g"),
      ["s-g"],
    ],
    [
      "two gathers of one split, joined",
      graph({ s: split, g: "GATHER", h: "GATHER", j: "JOIN" }, "in > s > g > j > out", "s > h > j"),
      ["s-g", "s-h"],
    ],
    [
      "a gather joined with what was split",
      graph({ s: split, g: "GATHER", j: "JOIN" }, "in > s > g > j > out", "in > j"),
      ["s-g"],
    ],
    [
      "a split of batches",
      graph({ s: split, a: batch, t: split, g: "GATHER" }, "in > s > a > t > g > out"),
      ["t-g"],
    ],
    [
      "unsplit messages that go round",
      graph({ s: fallible, g: "GATHER" }, "in > s:default > g > out", "s:bad > out"),
      ["s-g"],
    ],
    [
      "a join of batches",
      graph({ s: split, a: batch, b: step, j: "JOIN" }, "in > s > a > j > out", "a > b > j"),
      [],
    ],
  ])("%s pair like brackets", (_, definition, pairs) => {
    expect(pairsOf(definition)).toEqual(pairs);
  });

  test.each<[string, WorkflowDefinition, string]>([
    ["a gather alone", graph({ g: "GATHER" }, "in > g > out"), "has no SPLITTER before it"],
    [
      "a gather too many",
      graph({ s: split, h: "GATHER", g: "GATHER" }, "in > s > h > g > out"),
      "has no SPLITTER before it",
    ],
    [
      "a batch between",
      graph({ s: split, a: batch, g: "GATHER" }, "in > s > a > g > out"),
      'across the AGGREGATE "a"',
    ],
    [
      "a merge from outside",
      graph({ s: split, m: step, g: "GATHER" }, "in > s > m > g > out", "in > m"),
      'across the merge at "m"',
    ],
    [
      "two splits merged",
      graph({ s: split, t: split, g: "GATHER" }, "in > s > g > out", "in > t > g"),
      'across the merge at "g"',
    ],
    [
      "gathering what was not split",
      graph({ s: fallible, g: "GATHER" }, "in > s:bad > g > out"),
      "has no SPLITTER before it",
    ],
    [
      "`*` that takes unsplit messages along",
      graph({ s: fallible, g: "GATHER" }, "in > s:* > g > out"),
      "across the merge",
    ],
    [
      "a loop that splits",
      graph(
        {
          s: split,
          l: ["LOOP_STREAM", { targetPluginId: "SPLITTER", targetConfig: LEAST.SPLITTER }],
          g: "GATHER",
        },
        "in > s > l > g > out",
      ),
      'across the loop "l"',
    ],
    [
      "a join across a split",
      graph({ s: split, g: "JOIN" }, "in > s > g > out", "in > g"),
      "must lie inside the same splits",
    ],
  ])("%s is refused", (_, definition, says) => {
    expect(problemsOf(definition)).toEqual([expect.stringMatching(new RegExp(`^node "g": .*${says}`))]);
  });

  test("a chain is valid exactly when its brackets match", () => {
    const NODES = { "(": split, ")": "GATHER", A: batch, ".": step };
    const symbol = fc.constantFrom(...(["(", "(", ")", ")", "A", "."] as const));
    fc.assert(
      fc.property(fc.array(symbol, { minLength: 1, maxLength: 10 }), (symbols) => {
        const ids = symbols.map((_, index) => `n${index}`);
        const nodes = Object.fromEntries(symbols.map((each, index) => [ids[index], NODES[each]]));
        const definition = graph(nodes, ["in", ...ids, "out"].join(" > "));
        let open: number[] = [];
        const pairs = symbols.flatMap((each, index) => {
          if (each === "(") open.push(index);
          if (each === "A") open = [];
          return each === ")" ? [`n${open.pop()}-n${index}`] : [];
        });
        if (pairs.join().includes("undefined")) expect(problemsOf(definition)).not.toEqual([]);
        else expect(pairsOf(definition)).toEqual(pairs);
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});
