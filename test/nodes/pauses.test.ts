import { describe, expect, test } from "vitest";
import { onEachDatabase } from "./support/bench.js";
import { type Config, EACH, forEach, type Graph, graph, line, type Node, step } from "./support/graph.js";

onEachDatabase((bench) => {
  describe("DELAY", () => {
    test("it holds one message at a time, so 20 at 50 ms need a second", async () => {
      const input = Array.from({ length: 20 }, (_, n) => n);
      const run = await bench.start(forEach("DELAY", { delayMs: 50 }), input);
      await bench.advance(999);
      expect(await run.payloads()).toEqual(input.slice(0, 19));
      await bench.advance(1);
      expect(await run.results()).toEqual(input);
    });

    test("with serial off each is held from its own arrival", async () => {
      const shape = line({
        each: EACH,
        pace: ["DELAY", { delayMs: 10 }],
        node: ["DELAY", { delayMs: 100, serial: false }],
      });
      const run = await bench.start(shape, [1, 2, 3]);
      await bench.advance(119);
      expect(await run.payloads()).toEqual([1]);
      await bench.advance(11);
      expect(await run.results()).toEqual([1, 2, 3]);
    });

    test("a delay of 400 days outlasts a restart and every idle limit", async () => {
      const { id } = await bench.start(forEach("DELAY", { delayMs: 400 * 86_400_000 }), [1]);
      await bench.advance("100d");
      await bench.restart();
      await bench.advance(300 * 86_400_000 - 1);
      expect(await bench.engine.operations.execution(id)).toMatchObject({ status: "WAITING" });
      await bench.advance(1);
      expect(await bench.engine.operations.execution(id)).toMatchObject({ status: "SUCCESS" });
    });
  });

  describe("WAIT_FOR_SIGNAL", () => {
    const wait = (config: Config = {}) => forEach("WAIT_FOR_SIGNAL", { signal: "go", ...config });

    test("a signal releases the oldest message, with what it said as metadata", async () => {
      const run = await bench.start(wait(), [1, 2]);
      expect(await run.waits()).toHaveLength(1);
      await bench.engine.operations.signal({ executionId: run.id, name: "go", data: { n: 5 }, by: "ops" });
      await bench.settle();
      const metadata = {
        "signal.name": "go",
        "signal.decision": "approve",
        "signal.data": { n: 5 },
        "signal.by": "ops",
      };
      expect(await run.sent("out")).toMatchObject([{ payload: 1, metadata }]);
      expect(await run.status()).toBe("WAITING");
    });

    test("it holds `concurrency` messages, any of which can be named, and keeps their order", async () => {
      const run = await bench.start(wait({ concurrency: 2 }), [1, 2]);
      await run.answer({ decision: "second" }, 1);
      await bench.settle();
      expect(await run.payloads()).toEqual([]);
      await run.answer({ decision: "first" });
      expect(await run.results()).toEqual([1, 2]);
      expect((await run.sent("out")).map(({ metadata }) => metadata["signal.decision"])).toEqual([
        "first",
        "second",
      ]);
    });

    test("an earlier wait's sender does not pass for a later one's", async () => {
      const run = await bench.start(
        line({ a: ["WAIT_FOR_SIGNAL", { signal: "a" }], b: ["WAIT_FOR_SIGNAL", { signal: "b" }] }),
      );
      await run.answer({ by: "ops", data: 1 });
      await bench.settle();
      await run.answer();
      await run.awaitEnd();
      expect((await run.sent("out"))[0]?.metadata).toEqual({
        "signal.name": "b",
        "signal.decision": "approve",
        "signal.data": null,
      });
    });

    test.each([
      ["FAIL", "SignalRejectedError", []],
      ["CONTINUE", undefined, []],
      ["ROUTE", undefined, [["rejected", 1]]],
    ])("a rejection in any letter case, under onReject %s", async (onReject, error, routes) => {
      const run = await bench.start(wait({ onReject }), [1]);
      await run.answer({ decision: "ReJeCt" });
      expect((await run.awaitEnd()).error?.name).toBe(error);
      expect([await run.routes(), await run.payloads()]).toEqual([routes, []]);
    });

    test.each([
      ["FAIL", "SignalTimeoutError", []],
      ["CONTINUE", undefined, [{ port: "default", metadata: { "signal.decision": "timeout" } }]],
      ["ROUTE", undefined, [{ port: "timedOut" }]],
    ])("an hour without a signal, under onTimeout %s", async (onTimeout, error, sent) => {
      const run = await bench.start(wait({ onTimeout }), [1]);
      await bench.advance(3_599_999);
      expect(await run.status()).toBe("WAITING");
      await bench.advance(1);
      expect((await run.awaitEnd()).error?.name).toBe(error);
      expect(await run.sent("node")).toMatchObject(sent);
    });

    test("with timeoutSeconds null it waits for years", async () => {
      const run = await bench.start(wait({ timeoutSeconds: null }), [1]);
      await bench.advance("5y");
      await run.answer();
      expect(await run.results()).toEqual([1]);
    });

    test("a decision that is not listed is refused", async () => {
      const run = await bench.start(wait({ decisions: ["ship"] }), [1]);
      await expect(run.answer({ decision: "approve" })).rejects.toMatchObject({ code: "BAD_INPUT" });
      await run.answer({ decision: "ship" });
      expect(await run.results()).toEqual([1]);
    });

    test.each([
      [{}, 599, "SUCCESS"],
      [{}, 601, "WAITING"],
      [{ earlySignalSeconds: 5 }, 6, "WAITING"],
      [{ earlySignalSeconds: null }, 1e7, "SUCCESS"],
    ])("with %j, a signal that is %i s early leaves the execution %s", async (config, seconds, status) => {
      const delay: Node = ["DELAY", { delayMs: seconds * 1000 }];
      const run = await bench.start(line({ delay, node: ["WAIT_FOR_SIGNAL", { signal: "go", ...config }] }));
      expect(await run.signal("go")).toMatchObject({ outcome: "QUEUED" });
      await bench.advance(seconds * 1000);
      expect(await run.status()).toBe(status);
    });

    test("a signal that races the start of its wait is never lost", async () => {
      const shape = line({ work: step(async (n) => n), node: ["WAIT_FOR_SIGNAL", { signal: "go" }] });
      const { workflowId, namespace } = await (await bench.start(shape, 0)).summary();
      const { operations } = bench.engine;
      const race = async (input: number) => {
        const { id } = await operations.start({ workflowId, namespace, input });
        await new Promise((resolve) => setTimeout(resolve, input));
        await operations.signal({ executionId: id, name: "go" });
        return (await operations.awaitEnd(id)).status;
      };
      expect(new Set(await Promise.all(Array.from({ length: 20 }, (_, n) => race(n))))).toEqual(
        new Set(["SUCCESS"]),
      );
    });

    test("of a signal and the time-out that race, the one that its sender was told wins", async () => {
      for (let lead = 0; lead < 6; lead++) {
        const run = await bench.start(wait({ timeoutSeconds: 1, onTimeout: "CONTINUE" }), [1]);
        // A signal that names no wait and comes just after the time-out is kept for the node's next message.
        const waitId = (await run.waits())[0]?.id;
        const advanced = bench.advance("1s");
        await new Promise((resolve) => setTimeout(resolve, lead));
        const told = await run.signal("go", { waitId }).then(
          ({ outcome }) => outcome,
          ({ code }) => code,
        );
        await advanced;
        await run.awaitEnd();
        const decisions = (await run.sent("out")).map(({ metadata }) => metadata["signal.decision"]);
        expect([
          ["ACCEPTED", "approve"],
          ["NOT_WAITING", "timeout"],
        ]).toContainEqual([told, ...decisions]);
      }
    });

    test("of twenty callers who approve at once, one is heard and the next message stays held", async () => {
      const run = await bench.start(wait(), [1, 2]);
      const calls = await Promise.allSettled(
        Array.from({ length: 20 }, (_, data) => run.signal("go", { data })),
      );
      await bench.settle();
      expect(calls.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
      const winner = calls.findIndex(({ status }) => status === "fulfilled");
      expect(await run.sent("out")).toMatchObject([{ payload: 1, metadata: { "signal.data": winner } }]);
      expect(await run.waits()).toHaveLength(1);
    });
  });

  describe("SUB_WORKFLOW", () => {
    const parent = (child: Graph, config: Config = {}): Graph => ({
      ...forEach("SUB_WORKFLOW", { workflowId: "child", ...config }),
      children: { child },
    });
    const waiting = line({ wait: ["WAIT_FOR_SIGNAL", { signal: "go", timeoutSeconds: null }] });
    const childrenOf = async (parentId: string) =>
      (await bench.engine.operations.executions({ parentId })).edges.map(({ node }) => node);

    test("it emits each child's id and results, and wraps an input that is no object", async () => {
      const run = await bench.run(parent(line({})), [{ a: 1 }, 5, [6]]);
      const ids = (await childrenOf(run.id)).map(({ id }) => id);
      const results = await run.results();
      expect(results).toMatchObject([
        { results: [{ a: 1 }] },
        { results: [{ input: 5 }] },
        { results: [{ input: [6] }] },
      ]);
      expect(results.map((result) => (result as Config).executionId).sort()).toEqual(ids.sort());
    });

    test("the child's input is `payload`, and its first message knows its depth and parent", async () => {
      const child = line({ read: step((payload, { metadata }) => ({ payload, metadata })) });
      const run = await bench.run(parent(child, { payload: { n: "${payload.a}" }, singleResult: true }), [
        { a: 1 },
      ]);
      expect(await run.results()).toEqual([
        { payload: { n: 1 }, metadata: { depth: 1, parentExecutionId: run.id } },
      ]);
    });

    test("singleResult fails a child that does not give exactly one result", async () => {
      const child = line({ each: ["SPLITTER", { itemsPath: "payload.input" }] });
      expect(await bench.failure(parent(child, { singleResult: true }), [[1, 2]])).toMatch("gave 2 results");
    });

    test("`concurrency` children run at once, can be controlled, and are emitted in message order", async () => {
      const run = await bench.start(parent(waiting, { concurrency: 2, singleResult: true }), [1, 2, 3]);
      expect(await childrenOf(run.id)).toHaveLength(2);
      for (let left = 3; left > 0; left--) {
        const newest = (await childrenOf(run.id)).find(({ status }) => status === "WAITING");
        await bench.engine.operations.signal({ executionId: `${newest?.id}`, name: "go" });
        await bench.settle();
      }
      expect(await run.results()).toEqual([{ input: 1 }, { input: 2 }, { input: 3 }]);
    });

    test("the message fails when the child fails or is cancelled", async () => {
      const failing = line({ fail: step(() => Promise.reject(new Error("out of stock"))) });
      expect(await bench.failure(parent(failing), [1])).toMatch(/^SubWorkflowError: .*"child".*out of stock/);
      const run = await bench.start(parent(waiting), [1]);
      await bench.engine.operations.cancel(`${(await childrenOf(run.id))[0]?.id}`);
      expect(await run.failure()).toMatch(/cancelled/i);
    });

    test("a child that outlasts timeoutSeconds is cancelled, unless that is null", async () => {
      const limited = await bench.start(parent(waiting, { engine: { onError: "ROUTE" } }), [1]);
      const unlimited = await bench.start(parent(waiting, { timeoutSeconds: null }), [1]);
      await bench.advance(299_999);
      expect(await limited.status()).toBe("WAITING");
      await bench.advance("1y");
      expect(await limited.sent("node")).toMatchObject([
        { metadata: { "failure.exception": "TimeoutError" } },
      ]);
      expect(await childrenOf(limited.id)).toMatchObject([{ status: "CANCELLED" }]);
      expect(await unlimited.status()).toBe("WAITING");
    });

    test("a workflow may start itself, five deep and no deeper", async () => {
      const recursive = graph(
        {
          more: ["FILTER", { condition: "(metadata.depth ?: 0) < payload.levels", discardPort: "done" }],
          again: ["SUB_WORKFLOW", { workflowId: "main", singleResult: true }],
        },
        "in > more:default > again > out",
        "more:done > out",
      );
      expect(await bench.results(recursive, { levels: 5 })).toEqual([{ levels: 5 }]);
      expect(await bench.failure(recursive, { levels: 6 })).toMatch(/could not be started.*5/);
    });

    test("a child counts against no admission limit", async () => {
      const { operations } = bench.engine;
      await operations.setLimits({ maxConcurrentPerNamespace: 1 });
      expect(await bench.results(parent(line({}), { concurrency: 2 }), [1, 2])).toHaveLength(2);
      await operations.setLimits({ maxConcurrentPerNamespace: null });
    });
  });
});
