import { describe, expect, test } from "vitest";
import { onEachDatabase } from "./support/bench.js";
import { type Config, EACH, forEach, graph, line, type Node, step } from "./support/graph.js";

const keep = (condition: string): Node => ["FILTER", { condition }];
const times = (factor: number): Node => step((n) => n * factor);
const GATHER: Node = ["GATHER"];
const MAX_MESSAGE_BYTES = 100_000;
const big = step(() => "x".repeat(MAX_MESSAGE_BYTES * 0.6));

onEachDatabase(
  (bench) => {
    test("payloads come back exactly from being held and combined", async () => {
      const items = String.raw`[{"z":"\u0000\ud800","a":"123","__proto__":[1]},"]\",\n"]`;
      const pace: Node = ["DELAY", { delayMs: 10 }];
      const nodes = {
        each: EACH,
        pace,
        join: ["JOIN"] as Node,
        all: GATHER,
        batch: ["AGGREGATE", { size: 3 }] as Node,
      };
      const shape = graph(nodes, "in > each > pace > join > all > out", "each > join", "pace > batch > out");
      const run = await bench.start(shape, JSON.parse(items));
      await bench.advance("1s");
      const joined = JSON.parse(items).map((item: unknown) => ({ pace: item, each: item }));
      expect(JSON.stringify(await run.payloads("batch"))).toBe(`[{"items":${items},"count":2}]`);
      expect(JSON.stringify(await run.payloads("all"))).toBe(JSON.stringify([joined]));
    });

    describe("AGGREGATE", () => {
      const paced = (config: Config) =>
        line({ each: EACH, pace: ["DELAY", { delayMs: 1000 }], node: ["AGGREGATE", config] });

      test("it emits each full batch, and the rest when its input ends", async () => {
        const run = await bench.run(forEach("AGGREGATE", { size: 2 }), [1, "2", [3], null, 5]);
        expect(await run.results()).toEqual([
          { items: [1, "2"], count: 2 },
          { items: [[3], null], count: 2 },
          { items: [5], count: 1 },
        ]);
        const [items, batches] = [await run.sent("each"), await run.sent("node")];
        expect(batches[0]).toMatchObject({ traceId: items[0]?.traceId, sequenceNumber: null });
        expect(new Set([...items, ...batches].map(({ id }) => id)).size).toBe(8);
      });

      test("it emits no empty batch", async () => {
        expect(await bench.results(forEach("AGGREGATE", { size: 1 }), [1])).toEqual([
          { items: [1], count: 1 },
        ]);
        expect(await bench.results(forEach("AGGREGATE", { size: 2, timeoutMs: 5 }), [])).toEqual([]);
      });

      test("it ignores correlation ids", async () => {
        const shape = line({ outer: EACH, inner: EACH, node: ["AGGREGATE", { size: 3 }] });
        expect(await bench.results(shape, [[1, 2], [3]])).toEqual([{ items: [1, 2, 3], count: 3 }]);
      });

      test("a batch goes out timeoutMs after its first message", async () => {
        const run = await bench.start(paced({ size: 9, timeoutMs: 1500 }), [1, 2, 3, 4, 5]);
        await bench.advance(2499);
        expect(await run.payloads()).toEqual([]);
        await bench.advance(1);
        expect(await run.payloads()).toEqual([{ items: [1, 2], count: 2 }]);
        await bench.advance("3s");
        expect(await run.results()).toMatchObject([{ count: 2 }, { items: [3, 4] }, { items: [5] }]);
      });

      test("a partial batch survives a restart", async () => {
        const { id } = await bench.start(paced({ size: 3 }), [1, 2, 3]);
        await bench.advance("2s");
        await bench.restart();
        await bench.advance("1s");
        const { edges } = await bench.engine.operations.output({ executionId: id });
        expect(edges.map(({ node }) => node.payload)).toEqual([{ items: [1, 2, 3], count: 3 }]);
      });

      test("a batch past the size limit fails each of its messages", async () => {
        const run = await bench.run(
          line({ each: EACH, big, node: ["AGGREGATE", { size: 2, engine: { onError: "ROUTE" } }] }),
          [1, 2, 3],
        );
        expect((await run.routes()).map(([port]) => port)).toEqual(["error", "error", "default"]);
        expect((await run.sent("node"))[0]?.metadata.failureReason).toMatch("limit of 100,000 bytes");
      });

      test("a batch fails as soon as it is past the size limit, and the next message begins another", async () => {
        const run = await bench.run(
          line({ each: EACH, big, node: ["AGGREGATE", { size: 100, engine: { onError: "ROUTE" } }] }),
          [1, 2, 3],
        );
        expect((await run.routes()).map(([port]) => port)).toEqual(["error", "error", "default"]);
      });
    });

    describe("JOIN", () => {
      const diamond = (config: Config, a: Node = times(2), b: Node = times(3)) =>
        graph({ each: EACH, a, b, node: ["JOIN", config] }, "in > each > a > node > out", "each > b > node");

      test("it emits one message for each id, with that id and a field for each parent", async () => {
        const run = await bench.run(diamond({}), [1, 2]);
        expect(await run.results()).toEqual([
          { a: 2, b: 3 },
          { a: 4, b: 6 },
        ]);
        const places = async (nodeId: string) =>
          (await run.sent(nodeId)).map((m) => [m.id, m.sequenceNumber]);
        expect(await places("node")).toEqual(await places("each"));
      });

      test("fields can be named, and the parents' metadata is merged", async () => {
        const tag = (name: string): Node => ["WAIT_FOR_SIGNAL", { signal: name }];
        const run = await bench.start(diamond({ fields: { 'z"': "b", y: "a" } }, times(2), tag("go")), [1]);
        await run.answer({ data: 5 });
        expect(JSON.stringify(await run.results())).toBe('[{"z\\"":1,"y":2}]');
        expect((await run.sent("out"))[0]?.metadata["signal.data"]).toBe(5);
      });

      test("a parent that ends without the message fails it, or is left out with partial", async () => {
        expect(await bench.failure(diamond({}, keep("payload > 1")), [1, 2])).toMatch(
          '"a" ended without sending',
        );
        const results = await bench.results(diamond({ partial: true }, keep("payload > 1")), [1, 2]);
        expect(results).toHaveLength(2);
        expect(results).toEqual(expect.arrayContaining([{ b: 3 }, { a: 2, b: 6 }]));
      });

      test("after a branch that was not taken, a partial result does not wait for the other parent's end", async () => {
        const run = await bench.start(
          diamond({ partial: true }, keep("false"), ["DELAY", { delayMs: 1000 }]),
          [1, 2],
        );
        await bench.advance("1s");
        expect(await run.payloads()).toEqual([{ b: 1 }]);
      });

      test("it is skipped when no parent sends anything", async () => {
        const run = await bench.run(diamond({}, keep("false"), keep("false")), [1]);
        expect(await run.statuses()).toMatchObject({ node: "SKIPPED", out: "SKIPPED" });
        expect(await run.results()).toEqual([]);
      });

      test("an uneven diamond joins thousands of messages though one side waits for them all", async () => {
        const input = Array.from({ length: 3000 }, (_, n) => n);
        const run = await bench.start(
          diamond({}, keep("true"), ["DELAY", { delayMs: 1000, serial: false }]),
          input,
        );
        await bench.advance("1s");
        expect(await run.results()).toEqual(input.map((n) => ({ a: n, b: n })));
      });

      const twice = { mode: "STATIC", recipients: ["x", "y"] };
      const looped = {
        targetPluginId: "FILTER",
        targetConfig: { condition: "true" },
        exitCondition: "#iterationCount == 2",
      };
      const matches = { mode: "EXPRESSION", cases: { true: "x", "!false": "y" }, allowMultipleMatches: true };
      test.each<[string, Record<string, Node>, string[]]>([
        ["a recipient list", { a: ["RECIPIENT_LIST", twice] }, ["in > a"]],
        ["a branch", { a: ["BRANCH", matches] }, ["in > a"]],
        ["a loop", { a: ["LOOP_STREAM", looped] }, ["in > a"]],
        ["a diamond", { via: keep("true"), a: keep("true") }, ["in > a", "in > via > a"]],
        ["a gather", { copy: ["RECIPIENT_LIST", twice], each: EACH, a: GATHER }, ["in > copy > each > a"]],
      ])(
        "a second copy from %s fails by itself, before or after the first is joined",
        async (_, nodes, paths) => {
          for (const [early, late] of [
            ["a", "b"],
            ["b", "a"],
          ]) {
            const join: Node = ["JOIN", { engine: { onError: "ROUTE" } }];
            const all = { ...nodes, b: keep("true"), late: ["DELAY", { delayMs: 10 }] as Node, node: join };
            const run = await bench.start(
              graph(all, ...paths, "in > b", `${early} > node > out`, `${late} > late > node`),
              1,
            );
            await bench.advance("1s");
            expect(await run.results()).toHaveLength(1);
            const failures = (await run.sent("node")).filter(({ port }) => port === "error");
            expect(failures.map(({ metadata }) => metadata.failureReason)).toEqual([
              expect.stringMatching("same message twice"),
            ]);
          }
        },
      );

      test("its parents must lie inside the same splits", async () => {
        const shape = graph({ each: EACH, node: ["JOIN"] }, "in > each > node > out", "in > node");
        await expect(bench.run(shape)).rejects.toThrow("inside the same splits");
      });

      test("a result past the size limit fails", async () => {
        expect(await bench.failure(diamond({}, big, big), [1])).toMatch("limit of 100,000 bytes");
      });
    });

    describe("GATHER", () => {
      test("it gives the list in item order, with the id and metadata of the message that was split", async () => {
        const each: Node = ["SPLITTER", { itemsPath: "payload", headerMapping: { inner: "1" } }];
        const nodes = {
          each,
          odd: keep("payload % 2 == 1"),
          even: keep("payload % 2 == 0"),
          slow: times(1),
          node: GATHER,
        };
        const shape = graph(nodes, "in > each > odd > slow > node > out", "each > even > node");
        const run = await bench.run(shape, [1, 2, 3, 4], { outer: 1 });
        const [[whole], [list]] = [await run.sent("in"), await run.sent("out")];
        expect(list).toEqual({ ...whole, payload: [1, 2, 3, 4] });
      });

      test("splits nest like brackets, and an empty one or one that lost every item gives []", async () => {
        const shape = line({
          outer: EACH,
          inner: EACH,
          keep: keep("payload > 0"),
          rows: GATHER,
          all: GATHER,
        });
        const run = await bench.run(shape, [[1, 0, 2], [], [0], [3]]);
        expect(await run.results()).toEqual([[[1, 2], [], [], [3]]]);
        expect((await run.sent("rows")).map(({ sequenceNumber }) => sequenceNumber)).toEqual([1, 2, 3, 4]);
        expect(await bench.results(shape, [])).toEqual([[]]);
      });

      test("an item that was set aside is absent", async () => {
        const check = step((n) => (n === 2 ? Promise.reject(new Error("two")) : n), {
          engine: { onError: "ROUTE" },
        });
        expect(await bench.results(line({ each: EACH, check, node: GATHER }), [1, 2, 3])).toEqual([[1, 3]]);
      });

      test("a message that is split twice gives two lists", async () => {
        const shape = graph(
          { via: keep("true"), each: EACH, node: GATHER },
          "in > each > node > out",
          "in > via > each",
        );
        expect(await bench.results(shape, [1, 2])).toEqual([
          [1, 2],
          [1, 2],
        ]);
      });

      test("a message that could not be split gives no list", async () => {
        const each: Node = ["SPLITTER", { itemsPath: "payload", strictMode: false }];
        expect(await bench.results(line({ outer: EACH, each, node: GATHER }), [null, [1]])).toEqual([[1]]);
      });

      test("it emits nothing until its input ends", async () => {
        const shape = line({ outer: EACH, inner: EACH, pace: ["DELAY", { delayMs: 1000 }], node: GATHER });
        const run = await bench.start(shape, [[1], [2]]);
        await bench.advance("1s");
        expect(await run.payloads()).toEqual([]);
        await bench.advance("1s");
        expect(await run.results()).toEqual([[1], [2]]);
      });

      test("an AGGREGATE or a merge from outside between it and its SPLITTER is refused", async () => {
        const batched = line({ each: EACH, batch: ["AGGREGATE", { size: 2 }], node: GATHER });
        await expect(bench.run(batched)).rejects.toThrow("cannot pair");
        const merged = graph({ each: EACH, node: GATHER }, "in > each > node > out", "in > node");
        await expect(bench.run(merged)).rejects.toThrow("cannot pair");
      });

      test("a list past the size limit fails", async () => {
        expect(await bench.failure(line({ each: EACH, big, node: GATHER }), [1, 2])).toMatch(
          "limit of 100,000 bytes",
        );
      });
    });
  },
  { maxMessageBytes: MAX_MESSAGE_BYTES },
);
