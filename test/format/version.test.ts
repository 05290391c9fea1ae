import type { Workflow, WorkflowDefinition } from "millrace";
import { describe, expect, test } from "vitest";
import { toMermaid } from "../../sdk/format/mermaid.js";
import { functionNames } from "../../sdk/format/references.js";
import { versionOf } from "../../sdk/format/version.js";
import { isWorkflow, withChildren, workflowOf } from "../../sdk/format/workflow.js";
import { around, fn, graph, LEAST, problemsOf, step } from "./definitions.js";

const reversed = <T extends object>(object: T) => Object.fromEntries(Object.entries(object).reverse()) as T;

describe("versionOf", () => {
  const request = { url: "https://example.com", headers: { A: "1", B: "2" }, body: { b: 1, a: 2 } };
  const engine = { retry: { maxAttempts: 2, backoffMs: 1 }, onError: "CONTINUE" };
  const loop = { targetPluginId: "HTTP_REQUEST", targetConfig: request, engine };
  const base: WorkflowDefinition = {
    ...around("LOOP_STREAM", loop),
    concurrency: { limit: 1, key: "payload.id" },
    schedules: [{ cron: "@daily", timeZone: "UTC" }],
  };
  const withLoop = (config: object) => ({ ...base, nodes: around("LOOP_STREAM", config).nodes });

  test("is the same in every release, since stored executions refer to it", () => {
    expect(versionOf(base)).toBe("c9ac1db33f08f742");
  });

  test.each<[string, object]>([
    [
      "descriptions",
      {
        ...base,
        description: "d",
        $schema: "s",
        groupColors: {},
        nodes: base.nodes.map((node) => ({ ...node, group: "g" })),
      },
    ],
    [
      "the order of the workflow's keys",
      reversed({
        ...base,
        concurrency: reversed(base.concurrency ?? {}),
        schedules: base.schedules?.map(reversed),
        nodes: base.nodes.map(reversed),
        edges: base.edges.map(reversed),
      }),
    ],
    [
      "the order of options",
      withLoop(
        reversed({
          ...loop,
          engine: reversed({ ...engine, retry: reversed(engine.retry) }),
          targetConfig: reversed({ ...request, headers: reversed(request.headers) }),
        }),
      ),
    ],
    ["undefined options", withLoop({ ...loop, maxIterations: undefined })],
    [
      "ways to say nothing",
      {
        ...base,
        revision: 1,
        nodes: base.nodes.map((node) => ({ config: {}, ...node })),
        edges: base.edges.map((edge) => ({ ...edge, sourcePort: "*" })),
      },
    ],
  ])("ignores %s", (_, definition) => {
    expect(versionOf(definition as WorkflowDefinition)).toBe(versionOf(base));
  });

  test("changes with whatever changes what runs", () => {
    const cases = { "payload.n > 9": "big", "payload.n > 1": "small" };
    const mapping = JSON.parse('{"engine": "1", "__proto__": "2"}');
    const variants = [
      base,
      { ...base, revision: 2 },
      { ...base, autoResume: true },
      { ...base, deadlineMs: 5 },
      { ...base, concurrency: { limit: 1 } },
      { ...base, schedules: [] },
      { ...base, nodes: base.nodes.toReversed() },
      { ...base, edges: base.edges.toReversed() },
      { ...base, edges: base.edges.map((edge) => ({ ...edge, sourcePort: "default" })) },
      withLoop({ ...loop, maxIterations: 3 }),
      withLoop({ ...loop, targetConfig: { ...request, body: reversed(request.body) } }),
      around("BRANCH", { mode: "EXPRESSION", cases }),
      around("BRANCH", { mode: "EXPRESSION", cases: reversed(cases) }),
      around("MAPPER", { mode: "PROJECTION", mapping }),
      around("MAPPER", { mode: "PROJECTION", mapping: reversed(mapping) }),
      around("MAPPER", { mode: "PROJECTION", mapping: { engine: "1" } }),
    ];
    expect(new Set(variants.map(versionOf)).size).toBe(variants.length);
  });
});

test("functionNames finds every function once, and no look-alike in data", () => {
  const definition = {
    ...graph(
      {
        in: ["CONSTANT_SOURCE", { variables: { a: fn("data") } }],
        a: step,
        b: ["BRANCH", { mode: "EXPRESSION", cases: [{ when: fn("test"), port: "p" }] }],
        c: ["BRANCH", { mode: "SELECT_KEY", selector: fn("step"), cases: fn("port") }],
        d: ["SPLITTER", { itemsPath: "payload", headerMapping: { $fn: "payload.x", key: fn("header") } }],
        e: ["LOOP_STREAM", { ...LEAST.LOOP_STREAM, exitCondition: fn("until") }],
        f: [
          "LOOP_STREAM",
          { targetPluginId: "HTTP_REQUEST", targetConfig: { ...LEAST.HTTP_REQUEST, body: fn("data") } },
        ],
        g: ["MAPPER", { mode: "PROJECTION", mapping: fn("map") }],
        h: ["SUB_WORKFLOW", { workflowId: "child", payload: fn("data") }],
      },
      "in > a > b > c > d > e > f > g > h > out",
    ),
    concurrency: { limit: 1, key: fn("key") },
    schedules: [{ cron: "@daily", input: fn("data") }],
  };
  expect(problemsOf(definition)).toEqual([]);
  expect(functionNames(definition).sort()).toEqual(["body", "header", "key", "map", "step", "test", "until"]);
});

describe("workflows", () => {
  const make = (workflowId: string, namespace?: string, ...children: Workflow[]): Workflow => ({
    ...workflowOf({ ...graph({}, "in > out"), workflowId }, namespace),
    children,
  });

  test("a workflow is known by its shape, and a definition is none", () => {
    expect(isWorkflow(structuredClone(make("a")))).toBe(true);
    expect([make("a").definition, null, "a", () => {}, { id: "a", definition: {} }].some(isWorkflow)).toBe(
      false,
    );
  });

  test("children come first, once for each namespace that needs them", () => {
    const leaf = make("leaf");
    const middle = make("middle", "elsewhere", leaf);
    const all = withChildren([make("a", "shop", middle, leaf), make("b", "shop", leaf), leaf, leaf]);
    expect(all.map(({ namespace, id }) => `${namespace}/${id}`)).toEqual([
      "shop/leaf",
      "shop/middle",
      "shop/a",
      "shop/b",
      "default/leaf",
    ]);
  });
});

describe("toMermaid", () => {
  test("draws each node, and names the ports that say something", () => {
    expect(
      toMermaid(graph({ end: ["VALIDATE", LEAST.VALIDATE] }, "in > end:default > out", "end:invalid > out")),
    ).toBe(
      [
        "flowchart TD",
        '  n0(["in<br/>API_TRIGGER"])',
        '  n1["end<br/>VALIDATE"]',
        '  n2(["out<br/>RESULT_TERMINAL"])',
        "  n0 --> n1",
        "  n1 --> n2",
        '  n1 -->|"invalid"| n2',
      ].join("\n"),
    );
  });

  test.each([
    ['a"]\nclick n0', "a#34;#93;#10;click n0"],
    ["<b>#quot;", "#60;b#62;#35;quot#59;"],
    ["`*a*` _b_", "#96;#42;a#42;#96; #95;b_"],
    ["%%{init}%% $$x", "#37;#37;#123;init#125;#37;#37; #36;$x"],
    ["direction LR", "direction#32;LR"],
    ["注文 à-b", "注文 à-b"],
  ])("keeps the id %j as text", (id, label) => {
    expect(toMermaid(graph({ [id]: step })).split("\n")[2]).toBe(`  n1["${label}<br/>STEP"]`);
  });
});
