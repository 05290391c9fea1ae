import { describe, expect, test } from "vitest";
import { onEachDatabase } from "./support/bench.js";
import { type Config, EACH, forEach, graph } from "./support/graph.js";

const FAILURE_KEYS = [
  "failure.attempts",
  "failure.exception",
  "failure.message",
  "failure.time",
  "failureReason",
];

onEachDatabase((bench) => {
  describe("BRANCH", () => {
    const byKey = (config: Config = {}) =>
      forEach("BRANCH", {
        mode: "SELECT_KEY",
        selector: "payload.k",
        cases: { 3: "three", true: "yes" },
        ...config,
      });
    const byTests = (config: Config = {}) =>
      forEach("BRANCH", {
        mode: "EXPRESSION",
        cases: { "payload > 100 || false": "huge", "payload > 10": "big", "payload>0": "big", "1": "never" },
        defaultPort: "rest",
        ...config,
      });

    test("SELECT_KEY looks the selector's value up as text", async () => {
      const routes = await bench.routes(byKey(), [{ k: 3 }, { k: "3" }, { k: true }]);
      expect(routes.map(([port]) => port)).toEqual(["three", "three", "yes"]);
    });

    test("the mode is SELECT_KEY by default", async () => {
      expect(await bench.routes(byKey({ mode: undefined }), [{ k: 3 }])).toEqual([["three", { k: 3 }]]);
    });

    test("EXPRESSION takes the first case that holds, in written order", async () => {
      expect(await bench.routes(byTests(), [500, 50, -1])).toEqual([
        ["huge", 500],
        ["big", 50],
        ["rest", -1],
      ]);
    });

    test("allowMultipleMatches takes every case that holds, each port once", async () => {
      expect(await bench.routes(byTests({ allowMultipleMatches: true }), [500])).toEqual([
        ["huge", 500],
        ["big", 500],
      ]);
    });

    test("no match goes to defaultPort, or is an error, or is dropped when strictMode is off", async () => {
      const input = [{ k: "constructor" }];
      expect(await bench.routes(byKey({ defaultPort: "rest" }), [{}])).toEqual([["rest", {}]]);
      expect(await bench.failure(byKey({ errorPort: "bad" }), input)).toMatch(
        "No case matches payload.k (text)",
      );
      expect(await bench.results(byKey({ strictMode: false }), input)).toEqual([]);
    });

    test("a failed evaluation goes to errorPort with the failure, or is an error, or is dropped", async () => {
      const [message] = await (await bench.run(byTests({ errorPort: "bad" }), ["x"])).sent("node");
      expect(message).toMatchObject({
        port: "bad",
        payload: "x",
        metadata: { "failure.exception": "EvaluationError" },
      });
      expect(Object.keys(message?.metadata ?? {})).toEqual(FAILURE_KEYS);
      expect(await bench.failure(byTests(), ["x"])).toMatch("Cannot apply '>' to text and a number");
      expect(await bench.results(byTests({ strictMode: false }), ["x"])).toEqual([]);
    });

    test("a branch that is not taken is skipped, and a routed message keeps its id", async () => {
      const route = [
        "BRANCH",
        { mode: "SELECT_KEY", selector: (n: number) => n, cases: { 1: "a", 2: "b" } },
      ] as const;
      const pass = ["FILTER", { condition: "true" }] as const;
      const run = await bench.run(
        graph({ route, a: pass, b: pass }, "in > route:a > a > out", "route:b > b > out"),
        1,
      );
      expect(await run.statuses()).toMatchObject({ a: "SUCCESS", b: "SKIPPED", out: "SUCCESS" });
      expect((await run.sent("out"))[0]?.id).toBe((await run.sent("in"))[0]?.id);
    });
  });

  describe("FILTER", () => {
    const filter = (config: Config) => forEach("FILTER", { condition: "payload", ...config });

    test("only true passes", async () => {
      expect(await bench.results(filter({ allowAfterHeavy: true }), [true, "true", 1, null, false])).toEqual([
        true,
      ]);
    });

    test("the rest go to discardPort", async () => {
      expect(await bench.routes(filter({ discardPort: "no" }), [true, 1])).toEqual([
        ["default", true],
        ["no", 1],
      ]);
    });

    test("a failed evaluation is an error, or a drop when strictMode is off", async () => {
      const config = { condition: "payload.a.b == 1", discardPort: "no" };
      expect(await bench.failure(filter(config), [{}])).toMatch("because payload.a is null");
      expect(await bench.routes(filter({ ...config, strictMode: false }), [{}])).toEqual([]);
    });

    test("SIMPLE is one test on a path", async () => {
      const simple = filter({ engine: "SIMPLE", condition: "payload.a.b == '1'" });
      expect(await bench.results(simple, [{ a: { b: 1 } }, {}])).toEqual([{ a: { b: 1 } }]);
    });

    test("REGO is refused", async () => {
      await expect(bench.run(filter({ engine: "REGO" }))).rejects.toThrow("REGO is not supported");
    });

    test("a function that alters its payload alters only its own copy", async () => {
      const condition = (payload: { a?: number }, { metadata }: Config) =>
        delete payload.a && delete metadata.m;
      const run = await bench.run(filter({ condition }), [{ a: 1 }], { m: 1 });
      expect(await run.sent("out")).toMatchObject([{ payload: { a: 1 }, metadata: { m: 1 } }]);
    });

    test("a function that returns a promise fails with a pointer to steps", async () => {
      const condition = () => Promise.reject(new Error("unheard"));
      expect(await bench.failure(filter({ condition }), [1])).toMatch("Do asynchronous work in a step");
    });
  });

  describe("SPLITTER", () => {
    const splitter = (config: Config = {}) =>
      graph({ node: ["SPLITTER", { itemsPath: "payload.items", ...config }] }, "in > node:* > out");
    const badMapping = { headerMapping: { bad: "payload.a.b", good: "1" } };

    test("each item is a message of its own, in order, that points to its parent", async () => {
      const shape = splitter({ headerMapping: { batch: "payload.name" }, parallel: false, concurrency: 2 });
      const run = await bench.run(shape, { name: "b1", items: ["a", null] }, { kept: true });
      const [[parent], items] = [await run.sent("in"), await run.sent("out")];
      const common = { correlationId: parent?.id, traceId: parent?.traceId, sequenceSize: 2 };
      expect(items).toMatchObject([
        { ...common, payload: "a", sequenceNumber: 1, metadata: { kept: true, batch: "b1" } },
        { ...common, payload: null, sequenceNumber: 2, metadata: { kept: true, batch: "b1" } },
      ]);
      expect(new Set([parent, ...items].map((message) => message?.id)).size).toBe(3);
    });

    test("an item inherits its parent's priority", async () => {
      const shape = forEach("MAPPER", { mode: "PROJECTION", mapping: { priority: "priority" } });
      expect(await bench.results(shape, [1])).toEqual([{ priority: 7 }]);
    });

    test("a value that is no list is one item, and an empty list gives none", async () => {
      expect(await bench.results(splitter(), { items: "ab" })).toEqual(["ab"]);
      expect(await bench.results(splitter(), { items: [] })).toEqual([]);
    });

    test("null sends the parent to errorPort, or is an error, or is dropped", async () => {
      expect(await bench.routes(splitter({ errorPort: "bad" }), { a: 1 })).toEqual([["bad", { a: 1 }]]);
      expect(await bench.failure(splitter(), {})).toMatch("payload.items is null");
      expect(await bench.results(splitter({ strictMode: false }), {})).toEqual([]);
    });

    test("a failed mapping sends the parent to errorPort, or is an error, or is skipped", async () => {
      const input = { items: [1] };
      expect(await bench.routes(splitter({ ...badMapping, errorPort: "bad" }), input)).toEqual([
        ["bad", input],
      ]);
      expect(await bench.failure(splitter(badMapping), input)).toMatch("payload.a is null");
      const [item] = await (await bench.run(splitter({ ...badMapping, strictMode: false }), input)).sent(
        "out",
      );
      expect(item?.metadata).toEqual({ good: 1 });
    });

    test("one item that JSON cannot hold fails the whole message, and none goes out", async () => {
      const run = await bench.run(splitter({ itemsPath: () => [1, Number.NaN] }));
      expect(await run.failure()).toMatch("NaN");
      expect(await run.payloads("node")).toEqual([]);
    });
  });

  describe("RECIPIENT_LIST", () => {
    const list = (config: Config) => forEach("RECIPIENT_LIST", config);

    test("STATIC sends a copy on each port, and `*` carries them all", async () => {
      const run = await bench.run(list({ mode: "STATIC", recipients: ["a", "b"], parallel: false }), [1]);
      expect(await run.routes()).toEqual([
        ["a", 1],
        ["b", 1],
      ]);
      expect(await run.results()).toEqual([1, 1]);
    });

    test.each([{ expression: "payload" }, { mode: "EXTERNAL", sourceField: "payload" }])(
      "%j takes one name or a list, and sends nothing for null or empty",
      async (config) => {
        const routes = await bench.routes(list(config), ["a", ["b", "c", "b"], null, [], ""]);
        expect(routes.map(([port]) => port)).toEqual(["a", "b", "c"]);
      },
    );

    test("an edge with a port carries that port alone", async () => {
      const shape = graph(
        { each: EACH, to: ["RECIPIENT_LIST", { expression: "payload" }] },
        "in > each > to:b > out",
      );
      expect(await bench.results(shape, ["a", "b"])).toEqual(["b"]);
    });

    test("what is no port's name goes to errorPort, or is an error, or is dropped", async () => {
      const expression = "payload";
      expect(await bench.routes(list({ expression, errorPort: "bad" }), [["a", 5]])).toEqual([
        ["bad", ["a", 5]],
      ]);
      expect(await bench.failure(list({ expression }), ["$split"])).toMatch("not the name of a port");
      expect(await bench.results(list({ expression, strictMode: false }), [5])).toEqual([]);
    });
  });
});
