import { describe, expect, test } from "vitest";
import { type Config, EACH, graph, line } from "./support/graph.js";
import { secretBench } from "./support/secret-bench.js";

// These nodes keep no state, so one database is enough.
const { bench, logs } = secretBench({});

describe("MAPPER", () => {
  const mapper = (config: Config) => line({ node: ["MAPPER", { mode: "PROJECTION", ...config }] });

  test("PROJECTION sets each field from an expression, and dots nest", async () => {
    const mapping = { "a.b": "payload.n + 1", "a.c": ({ n }: Config) => n, none: "payload.none" };
    expect(await bench.results(mapper({ mapping }), { n: 1 })).toEqual([{ a: { b: 2, c: 1 }, none: null }]);
  });

  test("TEMPLATE fills one string, or one for each field, unescaped", async () => {
    const input = { x: "<&>" };
    expect(await bench.results(mapper({ mode: "TEMPLATE", mapping: "{{payload.x}}!" }), input)).toEqual([
      "<&>!",
    ]);
    const mapping = { "a.b": "{{payload.x}} ${payload.x}" };
    expect(await bench.results(mapper({ mode: "TEMPLATE", mapping }), input)).toEqual([
      { a: { b: "<&> ${payload.x}" } },
    ]);
  });

  test("without dropOriginal the fields are laid over the payload, which each of them reads as it was", async () => {
    const mapping = { "a.b": "2", copy: "payload.a", "copy.d": "payload.a.b" };
    expect(await bench.results(mapper({ mapping, dropOriginal: false }), { a: { b: 1, c: 1 } })).toEqual([
      { a: { b: 2, c: 1 }, copy: { b: 1, c: 1, d: 1 } },
    ]);
    expect(await bench.failure(mapper({ mapping: { a: "1" }, dropOriginal: false }), [1])).toMatch(
      "not an object",
    );
  });

  test("a field that fails is an error, and without strictMode it is left out, as is null", async () => {
    const mapping = { bad: "payload.a.b", none: "payload.a", good: "0" };
    expect(await bench.failure(mapper({ mapping }))).toMatch("payload.a is null");
    expect(await bench.results(mapper({ mapping, strictMode: false }))).toEqual([{ good: 0 }]);
  });

  test("the mapping may be one pure function", async () => {
    const mapping = ({ n }: Config, { input }: Config) => ({ sum: n + input.n });
    expect(await bench.results(mapper({ mapping }), { n: 2 })).toEqual([{ sum: 4 }]);
    expect(await bench.results(mapper({ mapping, dropOriginal: false }), { n: 2 })).toEqual([
      { n: 2, sum: 4 },
    ]);
  });

  test("a field named __proto__ is data", async () => {
    const results = await bench.results(mapper({ mapping: { "__proto__.polluted": "true" } }));
    expect(JSON.stringify(results)).toBe('[{"__proto__":{"polluted":true}}]');
    expect({}).not.toHaveProperty("polluted");
  });

  test("SCRIPT is refused with a pointer to STEP", async () => {
    await expect(bench.run(mapper({ mode: "SCRIPT", mapping: "x" }))).rejects.toThrow("in a STEP");
  });
});

test("VALIDATE sets a bad message aside with every reason", async () => {
  const types = { a: "string", n: "number", b: "boolean", o: "object", "o.l": "array" };
  const good = [{ a: "x" }, { a: "", n: 1, b: false, o: { l: [] } }];
  const shape = graph(
    { each: EACH, node: ["VALIDATE", { required: ["a"], types }], drop: ["DISCARD_TERMINAL"] },
    "in > each > node > out",
    "node:invalid > drop",
  );
  const run = await bench.run(shape, [...good, { a: null, n: "1", o: [] }, 5]);
  expect(await run.results()).toEqual(good);
  expect((await run.sent("node")).slice(2)).toMatchObject([
    {
      port: "invalid",
      metadata: {
        failureReason:
          "a is required; n must be of type number, not string; o must be of type object, not array",
      },
    },
    { port: "invalid", metadata: { failureReason: "a is required" } },
  ]);
});

test("a field of a child's payload whose value is missing is left out", async () => {
  const payload = { ticket: "${payload.ticket}", n: "${payload.n:integer}" };
  const parent = line({ node: ["SUB_WORKFLOW", { workflowId: "child", payload, singleResult: true }] });
  expect(await bench.results({ ...parent, children: { child: line({}) } }, { n: "3" })).toEqual([{ n: 3 }]);
});

test.each<[string, Config, string]>([
  ["BRANCH", { mode: "SELECT_KEY", selector: "payload.card", cases: { a: "a" } }, "payload.card (text)"],
  [
    "BRANCH",
    { mode: "SELECT_KEY", selector: (payload: Config) => payload, cases: { a: "a" } },
    "result (a map)",
  ],
  ["FILTER", { condition: "payload.card > 3" }, "text and a number"],
  ["FILTER", { condition: "'a'.substring(payload.pin)" }, "within range"],
  ["FILTER", { condition: "{1}.get(payload.pin)" }, "within range"],
  ["FILTER", { condition: "'a' matches payload.card" }, "the pattern is not valid (missing closing ))"],
  ["FILTER", { condition: "'a'.split(payload.card)" }, "the pattern is not valid"],
  ["RECIPIENT_LIST", { expression: "payload.pin" }, "not the name of a port"],
  ["SUB_WORKFLOW", { workflowId: "main", payload: { n: "${payload.card:int}" } }, "which is text"],
])("the error of %s with %j does not quote the payload", async (type, config, says) => {
  const run = await bench.run(line({ node: [type, config] }), { card: "(41114111", pin: 41114111 });
  expect(await run.failure()).toContain(says);
  expect(JSON.stringify([(await run.awaitEnd()).error, logs])).not.toContain("41114111");
});

describe("triggers and terminals", () => {
  const constant = (config: Config) => ({
    nodes: { in: ["CONSTANT_SOURCE", config], out: ["RESULT_TERMINAL"] } as const,
    paths: ["in > out"],
  });

  test("API_TRIGGER emits the input, or {} when there is none", async () => {
    expect(await bench.results(line({}), "123")).toEqual(["123"]);
    expect(await bench.results(line({}))).toEqual([{}]);
  });

  test("CONSTANT_SOURCE emits its variables as the payload or as metadata", async () => {
    const variables = { "a.b": "${start.n}", c: [1] };
    expect(await bench.results(constant({ variables }), { n: 2 })).toEqual([{ a: { b: 2 }, c: [1] }]);
    const run = await bench.run(constant({ variables, target: "METADATA" }), { n: 2 });
    expect(await run.sent("out")).toMatchObject([{ payload: { n: 2 }, metadata: { a: { b: 2 }, c: [1] } }]);
  });

  test("a secret is refused where it would be recorded", async () => {
    await expect(bench.run(constant({ variables: { a: ["decrypted:key"] } }))).rejects.toThrow("secret");
  });

  test("CONSOLE_TERMINAL adds to the results, and DISCARD_TERMINAL does not", async () => {
    const shape = graph(
      { log: ["CONSOLE_TERMINAL"], bin: ["DISCARD_TERMINAL"] },
      "in > out",
      "in > log",
      "in > bin",
    );
    expect(await bench.results(shape, 1)).toEqual([1, 1]);
  });
});

test("CONSOLE_TERMINAL logs each payload", async () => {
  const { id } = await bench.run(
    { nodes: { in: ["API_TRIGGER"], log: ["CONSOLE_TERMINAL"] }, paths: ["in > log"] },
    { a: 1 },
  );
  expect(logs).toContainEqual([
    expect.objectContaining({ executionId: id, nodeId: "log", payload: '{"a":1}' }),
    "Result",
  ]);
});
