import { hang } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { onEachDatabase } from "./support/bench.js";
import { type Config, EACH, forEach, graph, line, type Node, step } from "./support/graph.js";

const target = ([targetPluginId, targetConfig]: Node) => ({ targetPluginId, targetConfig });
const COUNT = target(["MAPPER", { mode: "PROJECTION", mapping: { n: "payload.n + 1" } }]);
const loop = (config: Config, type = "LOOP_PREDICATE") => line({ node: [type, { ...COUNT, ...config }] });
const stream = (config: Config) => loop(config, "LOOP_STREAM");

/** Adds one, but fails on the calls with these numbers. */
function counting(...failing: number[]) {
  const calls: { n: number; key: string }[] = [];
  const body = step(async (n, { idempotencyKey: key }) => {
    if (failing.includes(calls.push({ n, key }))) throw new RangeError("not now");
    return n + 1;
  });
  return { calls, body: target(body) };
}

onEachDatabase((bench) => {
  test("the target runs on its own output until the exit condition holds", async () => {
    const run = await bench.run(loop({ exitCondition: "payload.n >= 3" }), { n: 0 });
    expect(await run.results()).toEqual([{ n: 3 }]);
    expect(await run.eventsOf("IterationEnded")).toMatchObject([
      { iteration: 1 },
      { iteration: 2 },
      { iteration: 3 },
    ]);
    expect((await run.sent("out"))[0]?.id).toBe((await run.sent("in"))[0]?.id);
  });

  test("without an exit condition there is one iteration", async () => {
    expect(await bench.results(loop({}), { n: 0 })).toEqual([{ n: 1 }]);
  });

  test.each([
    "#iterationCount == 3 && #elapsedTimeMs == 2000",
    (_: unknown, ctx: Config) => ctx.iterationCount === 3 && ctx.elapsedTimeMs === 2000,
  ])(
    "delayInterval lies between iterations, and exit condition %# reads their count and time",
    async (exitCondition) => {
      const run = await bench.start(loop({ exitCondition, delayInterval: "PT1S" }), { n: 0 });
      await bench.advance("2s");
      expect(await run.results()).toEqual([{ n: 3 }]);
    },
  );

  test("LOOP_STREAM emits each iteration's output as it comes", async () => {
    const run = await bench.start(stream({ exitCondition: "payload.n == 3", delayInterval: "PT1S" }), {
      n: 0,
    });
    expect(await run.payloads()).toEqual([{ n: 1 }]);
    await bench.advance("2s");
    expect(await run.results()).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });

  test("of several outputs all are streamed, and the last goes on", async () => {
    const config = { ...target(EACH), exitCondition: "payload == 3" };
    expect(await bench.results(stream(config), [1, [2, 3]])).toEqual([1, [2, 3], 2, 3]);
    expect(await bench.results(loop(config), [1, [2, 3]])).toEqual([3]);
  });

  test("a message that the target drops or sets aside leaves the loop", async () => {
    expect(
      await bench.results(loop({ ...target(["FILTER", { condition: "false" }]), exitCondition: "false" })),
    ).toEqual([]);
    const checked = graph(
      { node: ["LOOP_PREDICATE", { ...target(["VALIDATE", { required: ["a"] }]), exitCondition: "false" }] },
      "in > node > out",
      "node:invalid > out",
    );
    expect(await bench.routes(checked, {})).toEqual([["invalid", {}]]);
  });

  describe("limits", () => {
    test("ten iterations end it without error", async () => {
      expect(await bench.results(loop({ exitCondition: "false" }), { n: 0 })).toEqual([{ n: 10 }]);
    });

    test("a minute ends it, between iterations, unless maxDuration is null", async () => {
      const slow = { exitCondition: "false", delayInterval: "PT25S" };
      const limited = await bench.start(loop(slow), { n: 0 });
      const unlimited = await bench.start(loop({ ...slow, maxDuration: null }), { n: 0 });
      await bench.advance("1m");
      expect(await limited.results()).toEqual([{ n: 3 }]);
      await bench.advance("5m");
      expect(await unlimited.results()).toEqual([{ n: 10 }]);
    });

    test("maxDuration does not cut an iteration short", async () => {
      const run = await bench.start(
        loop({ ...target(["DELAY", { delayMs: 90_000 }]), exitCondition: "false" }),
        1,
      );
      await bench.advance("89s");
      expect(await run.status()).toBe("WAITING");
      await bench.advance("1s");
      expect(await run.results()).toEqual([1]);
    });

    test("onLimit FAIL fails the message after its last output, whatever the failureStrategy", async () => {
      const config = { exitCondition: "false", maxIterations: 2, onLimit: "FAIL", failureStrategy: "SKIP" };
      const run = await bench.run(stream(config), { n: 0 });
      expect(await run.failure()).toBe("LoopLimitError: The loop reached its limit of 2 iterations");
      expect(await run.payloads("node")).toEqual([{ n: 1 }, { n: 2 }]);
    });

    test("an exit on the last iteration is no limit", async () => {
      const config = { exitCondition: "payload.n == 2", maxIterations: 2, onLimit: "FAIL" };
      expect(await bench.results(loop(config), { n: 0 })).toEqual([{ n: 2 }]);
    });
  });

  describe("a failed iteration", () => {
    test("ABORT fails the message, and a retry goes on from that iteration with its key", async () => {
      const { calls, body } = counting(2);
      const run = await bench.run(loop({ ...body, exitCondition: "payload == 3" }), 0);
      expect(await run.failure()).toBe("RangeError: not now");
      expect(await (await run.retryNode("node")).results()).toEqual([3]);
      expect(calls.map(({ n }) => n)).toEqual([0, 1, 1, 2]);
      expect(calls[1]?.key).toBe(calls[2]?.key);
      expect(new Set(calls.map(({ key }) => key)).size).toBe(3);
    });

    test("under retry, a later iteration is told which attempt it is", async () => {
      const body = step((n, { metadata }) =>
        n === 1 && metadata.attempt === 1 ? Promise.reject(new Error("no")) : n + 1,
      );
      const config = { ...target(body), exitCondition: "payload == 2", engine: { retry: { backoffMs: 0 } } };
      expect(await bench.results(loop(config), 0)).toEqual([2]);
    });

    test.each(["RETRY", "SKIP"])(
      "%s spends the iteration and goes on from the same input",
      async (failureStrategy) => {
        const { calls, body } = counting(1, 3);
        const config = { ...body, exitCondition: "false", maxIterations: 4, failureStrategy };
        expect(await bench.results(stream(config), 0)).toEqual([1, 2]);
        expect(calls.map(({ n }) => n)).toEqual([0, 0, 1, 1]);
      },
    );

    test("a time-out is a failed iteration too, and its time counts", async () => {
      const config = {
        ...target(step((_, { abortSignal }) => hang({ abortSignal }))),
        failureStrategy: "SKIP",
        onLimit: "FAIL",
        engine: { elementTimeoutMs: 61_000 },
      };
      const run = await bench.start(loop(config));
      await bench.advance("61s");
      expect(await run.failure()).toMatch("limit of 60000 ms");
    });

    test("ESCALATE fails the execution past retry and onError", async () => {
      const { calls, body } = counting(1);
      const engine = { retry: { backoffMs: 0 }, onError: "CONTINUE" };
      const shape = line({
        node: ["LOOP_PREDICATE", { ...body, failureStrategy: "ESCALATE", engine }],
        after: ["FILTER", { condition: "true", engine: { trigger: "ALL_DONE" } }],
      });
      expect(await bench.failure(shape, 0)).toBe("RangeError: not now");
      expect(calls).toHaveLength(1);
    });

    test("an exit condition that fails does not make its iteration run again", async () => {
      const { calls, body } = counting();
      let asked = 0;
      const exitCondition = () => {
        if (++asked < 3) throw new Error("not ready");
        return true;
      };
      const config = { ...body, exitCondition, failureStrategy: "SKIP", engine: { retry: { backoffMs: 0 } } };
      expect(await bench.results(loop(config), 0)).toEqual([1]);
      expect(calls).toHaveLength(1);
    });
  });

  describe("targets that pause", () => {
    test("a loop can hold an approval, which shows the latest result", async () => {
      const wait = target(["WAIT_FOR_SIGNAL", { signal: "review", onReject: "ROUTE" }]);
      const config = {
        ...wait,
        exitCondition: "metadata['signal.decision'] == 'approve'",
        maxDuration: null,
      };
      const run = await bench.start(forEach("LOOP_PREDICATE", config), [1, 2]);
      await run.answer({ decision: "again" });
      await bench.settle();
      const [again] = await bench.engine.operations.waits(run.id);
      const held = again && (await bench.engine.operations.heldMessage(again));
      expect(held).toMatchObject({ payload: 1, metadata: { "signal.decision": "again" } });
      for (const decision of ["approve", "reject"]) {
        await run.answer({ decision });
        await bench.settle();
      }
      expect(await run.routes()).toEqual([
        ["default", 1],
        ["rejected", 2],
      ]);
    });

    test("each iteration starts a child of its own, also after one that failed", async () => {
      const { calls, body } = counting(2);
      const add = body.targetConfig?.function;
      const child = line({ add: step(async ({ n }, context) => ({ n: await add(n, context) })) });
      const config = {
        ...target(["SUB_WORKFLOW", { workflowId: "child", singleResult: true }]),
        exitCondition: "payload.n == 2",
      };
      const run = await bench.run(
        { ...loop({ ...config, failureStrategy: "RETRY" }), children: { child } },
        { n: 0 },
      );
      expect(await run.results()).toEqual([{ n: 2 }]);
      expect(calls.map(({ n }) => n)).toEqual([0, 1, 1]);
      expect(await bench.engine.operations.countExecutions({ parentId: run.id })).toBe(3);
    });

    test("a loop can hold a loop", async () => {
      const inner = target(["LOOP_STREAM", { ...COUNT, exitCondition: "#iterationCount == 2" }]);
      const config = { ...inner, exitCondition: "#iterationCount == 2" };
      expect(await bench.results(stream(config), { n: 0 })).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }, { n: 4 }]);
      expect(await bench.results(loop(config), { n: 0 })).toEqual([{ n: 4 }]);
    });

    test("LOOP_PREDICATE holds `concurrency` messages at once, and keeps their order", async () => {
      const config = { ...COUNT, exitCondition: "payload.n >= 3", delayInterval: "PT1S", concurrency: 2 };
      const run = await bench.start(forEach("LOOP_PREDICATE", config), [{ n: 0 }, { n: 1.5 }]);
      await bench.advance("2s");
      expect(await run.results()).toEqual([{ n: 3 }, { n: 3.5 }]);
    });

    test("every iteration is a checkpoint that outlasts a restart", async () => {
      const { id } = await bench.start(stream({ exitCondition: "payload.n == 3", delayInterval: "PT1S" }), {
        n: 0,
      });
      await bench.advance("1s");
      await bench.restart();
      await bench.advance("1s");
      const { edges } = await bench.engine.operations.output({ executionId: id });
      expect(edges.map(({ node }) => node.payload)).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
    });
  });
});
