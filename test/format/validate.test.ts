import fc from "fast-check";
import { validateWorkflow } from "millrace";
import { describe, expect, test, vi } from "vitest";
import { checkId } from "../../sdk/format/id.js";
import { toMermaid } from "../../sdk/format/mermaid.js";
import { planWorkflow } from "../../sdk/format/planner.js";
import { childWorkflowIds } from "../../sdk/format/references.js";
import { versionOf } from "../../sdk/format/version.js";
import { graph, LEAST, plain, problemsOf, step } from "./definitions.js";

const saying = (...texts: string[]) => texts.map((text) => expect.stringContaining(text));

describe("the graph", () => {
  test("every problem is reported at once, each with its node and option", () => {
    const definition = graph(
      { late: ["FILTER", { conditon: "true" }], pause: "DELAYY" },
      "in > late:rest > pause > out",
      "late > uot",
    );
    expect(validateWorkflow(definition)).toEqual([
      { nodeId: "late", path: "config.condition", message: "is required" },
      {
        nodeId: "late",
        path: "config.conditon",
        message: 'unknown option "conditon"; did you mean "condition"?',
      },
      { nodeId: "pause", path: "type", message: 'unknown node type "DELAYY"; did you mean "DELAY"?' },
      { nodeId: "late", path: "edges[3].target", message: 'there is no node "uot"; did you mean "out"?' },
      {
        nodeId: "late",
        path: "edges[1].sourcePort",
        message: 'the node has no port "rest"; expected "default"',
      },
    ]);
  });

  test("each cycle is shown as a path", () => {
    const definition = graph(
      { a: step, b: step, c: step, d: step },
      "in > a > b > c > d > out",
      "c > a",
      "d > d",
    );
    expect(problemsOf(definition).sort()).toEqual([
      'node "a": the edges form a cycle: a -> b -> c -> a',
      'node "d": the edges form a cycle: d -> d',
    ]);
  });

  const branch = (config: object) => ({ b: ["BRANCH", { ...LEAST.BRANCH, ...config }] as [string, object] });
  const routed: [string, object] = ["STEP", { ...LEAST.STEP, engine: { onError: "ROUTE" } }];

  test.each<[string, unknown, string[]]>([
    ["an empty graph", { workflowId: "w", nodes: [], edges: [] }, ["no trigger", "no terminal"]],
    ["a root that is no trigger", graph({ a: step }, "in > out", "a > out"), ['"a": no edge leads to']],
    ["a leaf that is no terminal", graph({ a: step }, "in > out", "in > a"), ['"a": no edge leaves']],
    ["an edge into a trigger", graph({ t: "API_TRIGGER" }, "t > in > out"), ["a trigger takes no input"]],
    [
      "an edge out of a terminal",
      graph({ t: "DISCARD_TERMINAL" }, "in > out > t"),
      ["a terminal has no output"],
    ],
    [
      "an edge from nowhere",
      graph({}, "in > out", "ghost > out"),
      ['edges[1].source: there is no node "ghost"'],
    ],
    ["a node twice", { ...plain, nodes: [...plain.nodes, plain.nodes[1]] }, ["is a duplicate: nodes[1] has"]],
    ["an edge twice", graph({}, "in > out", "in > out"), ["is a duplicate: edges[0] carries"]],
    ["an edge that `*` covers", graph({}, "in:default > out", "in:* > out"), ["is a duplicate"]],
    [
      "an error port without ROUTE",
      graph({ a: step }, "in > a:error > out"),
      ['it needs "onError": "ROUTE"'],
    ],
    [
      "a misspelt port",
      graph(branch({}), "in > b:lef > out"),
      ['did you mean "left"?', '"left" is not wired'],
    ],
    [
      "an unwired default port",
      graph(branch({ defaultPort: "z" }), "in > b:left > out"),
      ['"z" is not wired'],
    ],
    [
      "a case that shares its port with failures",
      graph(branch({ cases: { a: "error" }, engine: { onError: "ROUTE" } }), "in > b:error > out"),
      ["would mix failed messages"],
    ],
    [
      "the reserved port, even where any name will do",
      graph({ r: ["RECIPIENT_LIST", LEAST.RECIPIENT_LIST] }, "in > r:$split > out"),
      ['has no port "$split"'],
    ],
    [
      "a port that STATIC recipients lack",
      graph(
        { r: ["RECIPIENT_LIST", { mode: "STATIC", recipients: ["mail"] }] },
        "in > r:sms > out",
        "r:mail > out",
      ),
      ['has no port "sms"'],
    ],
    [
      "the default port of a request that routes by status",
      graph(
        { h: ["HTTP_REQUEST", { ...LEAST.HTTP_REQUEST, routeByStatus: true, failureMode: "CONTINUE" }] },
        "in > h:default > out",
      ),
      ['expected "success" or "failure"'],
    ],
    [
      "JOIN fields that are not its parents",
      graph(
        { aaa: step, bbb: step, j: ["JOIN", { fields: { x: "aaa", y: "bbc" } }] },
        "in > aaa > j > out",
        "in > bbb > j",
      ),
      ['"bbc" is not a parent of this node; did you mean "bbb"?', 'has no field for the parent "bbb"'],
    ],
    ["a type that every object inherits", graph({ a: "constructor" }, "in > a > out"), ["unknown node type"]],
    ["a list", [], ["a workflow must be an object"]],
    ["an empty object", {}, ["workflowId: is required", "nodes: is required", "edges: is required"]],
    ["a node that is no object", { ...plain, nodes: [...plain.nodes, 1] }, ["nodes[2]: must be an object"]],
    [
      "a node without an id",
      { ...plain, nodes: [...plain.nodes, { type: "JOIN" }] },
      ["nodes[2].nodeId: is required"],
    ],
  ])("%s is refused", (_, definition, says) => {
    expect(problemsOf(definition)).toEqual(saying(...says));
  });

  test.each<[string, unknown]>([
    ["two ports to one node", graph(branch({ defaultPort: "z" }), "in > b:left > out", "b:z > out")],
    ["`*` beside a port that it skips", graph({ a: routed }, "in > a > out", "a:error > out")],
    ["an unwired errorPort", graph(branch({ errorPort: "oops" }), "in > b:left > out")],
    ["a case named error", graph(branch({ cases: { a: "error" } }), "in > b:error > out")],
    [
      "any port of DYNAMIC recipients",
      graph({ r: ["RECIPIENT_LIST", LEAST.RECIPIENT_LIST] }, "in > r:any > out"),
    ],
    [
      "ids that objects inherit",
      graph({ constructor: step, toString: step }, "in > constructor > toString > out"),
    ],
    [
      "descriptive fields",
      {
        ...plain,
        $schema: "x",
        groupColors: { a: "red" },
        nodes: plain.nodes.map((node) => ({ ...node, group: "a", color: "red" })),
      },
    ],
  ])("%s is accepted", (_, definition) => {
    expect(problemsOf(definition)).toEqual([]);
  });

  test("a sub-workflow must be in the namespace, also as a loop's target, unless it is the workflow itself", () => {
    const call = (workflowId: string): [string, object] => ["SUB_WORKFLOW", { workflowId }];
    const definition = graph(
      {
        a: call("known"),
        b: call("test"),
        c: call("lost"),
        d: ["LOOP_STREAM", { targetPluginId: "SUB_WORKFLOW", targetConfig: { workflowId: "gone" } }],
      },
      "in > a > b > c > d > out",
    );
    expect(problemsOf(definition, { hasWorkflow: (id) => id === "known" })).toEqual([
      'node "c", config.workflowId: the namespace has no workflow "lost"',
      'node "d", config.targetConfig.workflowId: the namespace has no workflow "gone"',
    ]);
    expect(childWorkflowIds(definition)).toEqual(["known", "test", "lost", "gone"]);
  });
});

describe("the workflow's own options", () => {
  test("are accepted together", () => {
    const schedules = [
      { cron: "0 6 * * MON-FRI", timeZone: "Europe/Berlin", input: null },
      { cron: "*/5 * * * * *" },
    ];
    const concurrency = { limit: 2, key: "payload.customer" };
    expect(
      problemsOf({ ...plain, revision: 2, autoResume: true, deadlineMs: 5, concurrency, schedules }),
    ).toEqual([]);
  });

  test.each<[object, string]>([
    [{ revison: 2 }, 'did you mean "revision"?'],
    [{ revision: 0 }, "revision: must be more than 0"],
    [{ concurrency: { limit: 1, key: "a b" } }, "concurrency.key: Syntax error"],
    [{ schedules: [{ cron: "61 * * * *" }] }, 'schedules[0].cron: "61 * * * *" is not a cron pattern'],
    [{ schedules: [{ cron: "2030-01-01T00:00:00" }] }, "is not a cron pattern"],
    [{ schedules: [{ cron: "0 0 30 2 *" }] }, "names a day that never comes"],
    [{ schedules: [{ cron: "@daily", timeZone: "Mars/Olympus" }] }, '"Mars/Olympus" is not a time zone'],
  ])("%j is refused", (options, says) => {
    expect(problemsOf({ ...plain, ...options })).toEqual(saying(says));
  });

  test.each(["", " \t", "a/b", "a\\b", "a..b", "a\0b", "a\ud800", "\udc00a", "x".repeat(257), 7])(
    "%j is no id",
    (id) => {
      expect(checkId("The namespace", id)).toMatch(/^The namespace /);
      expect(validateWorkflow({ ...plain, workflowId: id })).toMatchObject([{ path: "workflowId" }]);
    },
  );

  test.each(["a.b", "注文 🧾", "$start", "__proto__", "x".repeat(256)])("%j is an id", (id) => {
    expect(checkId("The namespace", id)).toBeUndefined();
    expect(problemsOf(graph({ [id]: step }, `in > ${id} > out`))).toEqual([]);
  });
});

test("a definition with any part replaced is refused in single lines, or else can be planned", () => {
  const ids = Object.keys(LEAST);
  const nodes = Object.fromEntries(Object.entries(LEAST).map(([type, config]) => [type, [type, config]]));
  const sound = JSON.stringify(
    graph(nodes as never, ["in", ...ids, "out"].join(" > "), "VALIDATE:invalid > out"),
  );
  const places = (value: object): [Record<string, unknown>, string][] =>
    Object.entries(value).flatMap(([key, inner]) => [
      [value, key],
      ...(typeof inner === "object" ? places(inner) : []),
    ]) as never;
  const word = fc.constantFrom(
    ...ids,
    "in",
    "out",
    "GATHER",
    "*",
    "default",
    "EXPRESSION",
    "STATIC",
    "TEMPLATE",
    "a\nb",
  );
  const replacement = fc.oneof(
    word,
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom(undefined, { toString: 1 }),
  );
  const outcomes = new Set<boolean>();

  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(), replacement), { minLength: 1, maxLength: 3 }), (changes) => {
      const definition = JSON.parse(sound);
      const all = places(definition);
      for (const [pick, value] of changes) {
        const [holder = {}, key = ""] = all[pick % all.length] ?? [];
        holder[key] = value;
      }
      const problems = problemsOf(definition);
      outcomes.add(problems.length === 0);
      expect(problems.join("")).not.toMatch(/\n|Invalid input/);
      if (problems.length > 0) return;
      expect(planWorkflow(definition).order).toHaveLength(definition.nodes.length);
      expect(versionOf(definition)).toMatch(/^[0-9a-f]{16}$/);
      expect(toMermaid(definition)).not.toContain("undefined");
    }),
    { seed: 1, numRuns: 1_000 },
  );
  expect(outcomes.size).toBe(2);
});

test("a long chain of renames is checked in one pass", () => {
  const renamed = Object.fromEntries(Array.from({ length: 2_000 }, (_, at) => [`n${at}`, `n${at + 1}`]));
  const hasOwn = vi.spyOn(Object, "hasOwn");
  const problems = problemsOf({ ...plain, renamed: { ...renamed, n2000: "out", a: "b", b: "a" } });
  const lookups = hasOwn.mock.calls.length;
  hasOwn.mockRestore();
  expect(problems).toEqual([expect.stringMatching(/^renamed\.a: /), expect.stringMatching(/^renamed\.b: /)]);
  expect(lookups).toBeLessThan(20_000);
});
