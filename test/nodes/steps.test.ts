import { NonRetryableError, type StepContext } from "millrace";
import { hang } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { onEachDatabase, startGraph } from "./support/bench.js";
import { type Config, EACH, graph, line, type Node, step } from "./support/graph.js";

const failing = (error: unknown) => () => Promise.reject(error);
const failOn = (bad: (n: number) => boolean, engine: Config): Node =>
  step((n) => (bad(n) ? Promise.reject(new RangeError(`No ${n}`)) : n), { engine });

onEachDatabase((bench) => {
  /** Starts a graph whose step does not return, without waiting for it to. */
  async function startStuck(config: Config, run: (context: StepContext) => unknown = hang) {
    let started = (_: Config) => {};
    const context = new Promise<Config>((resolve) => {
      started = resolve;
    });
    const node = step((_, given) => {
      started(given);
      return run(given as StepContext);
    }, config);
    return { run: await startGraph(bench.engine, line({ node })), context: await context };
  }

  describe("STEP", () => {
    test("it works on `concurrency` messages at once, and its output keeps their order", async () => {
      let [active, most] = [0, 0];
      const slow = async (ms: number) => {
        most = Math.max(most, ++active);
        await new Promise((resolve) => setTimeout(resolve, ms));
        active--;
        return ms;
      };
      expect(await bench.results(line({ each: EACH, node: step(slow) }), [3, 1])).toEqual([3, 1]);
      expect(most).toBe(1);
      expect(
        await bench.results(line({ each: EACH, node: step(slow, { concurrency: 3 }) }), [30, 1, 9, 2, 1]),
      ).toEqual([30, 1, 9, 2, 1]);
      expect(most).toBe(3);
    });

    test("its context tells of the execution and the message, and can be taken apart", async () => {
      const node = step(
        (_, { progress, executionId, messageId, attempt, input, metadata, sequenceNumber, sequenceSize }) => {
          progress({ half: true });
          return { executionId, messageId, attempt, input, metadata, sequenceNumber, sequenceSize };
        },
      );
      const run = await bench.run(line({ each: EACH, node }), ["a"], { m: 1 });
      const messageId = (await run.sent("each"))[0]?.id;
      expect(await run.results()).toEqual([
        {
          executionId: run.id,
          messageId,
          attempt: 1,
          input: ["a"],
          metadata: { m: 1 },
          sequenceNumber: 1,
          sequenceSize: 1,
        },
      ]);
      expect(await run.eventsOf("ProgressReported")).toMatchObject([{ messageId, data: { half: true } }]);
    });

    test("the same message reaching it twice is two deliveries, each with its own key", async () => {
      const nodes = {
        via: step((n) => n),
        node: step((_, { messageId, idempotencyKey }) => [messageId, idempotencyKey]),
      };
      const [first, second] = (await bench.results(
        graph(nodes, "in > node > out", "in > via > node"),
      )) as string[][];
      expect(first?.[0]).toBe(second?.[0]);
      expect(first?.[1]).not.toBe(second?.[1]);
    });

    test("output KEEP passes the input on, and ASSIGN adds the result's fields", async () => {
      const meddle = (payload: Config) =>
        Object.assign(payload, { a: 2 }) && { b: new Date(0), a: undefined };
      expect(await bench.results(line({ node: step(meddle, { output: "KEEP" }) }), { a: 1 })).toEqual([
        { a: 1 },
      ]);
      expect(await bench.results(line({ node: step(meddle, { output: "ASSIGN" }) }), { a: 1 })).toEqual([
        { a: 1, b: "1970-01-01T00:00:00.000Z" },
      ]);
    });

    test("undefined is null, and what JSON cannot hold fails without a retry, naming the path", async () => {
      expect(await bench.results(line({ node: step(() => {}) }))).toEqual([null]);
      const run = await bench.run(line({ node: step(() => ({ a: [1n] }), { engine: { retry: {} } }) }));
      expect(await run.failure()).toMatch("a[0] is a BigInt");
      expect(await run.eventsOf("AttemptFailed")).toHaveLength(1);
    });

    const hostile = new Proxy(
      {},
      {
        get: () => {
          throw new Error("trap");
        },
      },
    );
    test.each<[string, () => unknown, string | RegExp]>([
      ["text", () => "plain", "Error: plain"],
      ["undefined", () => undefined, "Something other than an Error was thrown: undefined"],
      ["an object", () => ({ code: 7 }), "thrown: an object"],
      ["a value that cannot be read", () => hostile, "Something other than an Error"],
      ["NUL and half a surrogate pair", () => new Error("a\0b\ud800"), "Error: a\0b\ud800"],
      ["a huge message", () => new Error("x".repeat(1e6)), /^Error: x{8000}\.{3}$/],
    ])("throwing %s fails the attempt with a clear reason", async (_, thrown, reason) => {
      expect(await bench.failure(line({ node: step(failing(thrown())) }))).toMatch(reason);
    });

    test("an attempt that never returns has ten minutes, and is then aborted", async () => {
      const { run, context } = await startStuck({});
      await bench.advance(599_999);
      expect(context.abortSignal.aborted).toBe(false);
      await bench.advance(1);
      expect(await run.failure()).toMatch(/^TimeoutError/);
      expect(context.abortSignal.aborted).toBe(true);
    });
  });

  describe("retry", () => {
    const attemptsAt = async (error: unknown, retry?: Config) => {
      const run = await bench.run(
        line({ node: step(failing(error), { engine: { retry: retry && { backoffMs: 0, ...retry } } }) }),
      );
      return (await run.eventsOf("AttemptFailed")).length;
    };

    test("there is one attempt without it, and three unless it says otherwise", async () => {
      const error = new Error("no");
      expect([
        await attemptsAt(error),
        await attemptsAt(error, {}),
        await attemptsAt(error, { maxAttempts: 5 }),
      ]).toEqual([1, 3, 5]);
    });

    test("retryOn and noRetryOn go by the names of an error and its causes, and noRetryOn wins", async () => {
      const error = new TypeError("outer", { cause: new RangeError("inner") });
      expect(await attemptsAt(error, { retryOn: ["RangeError"] })).toBe(3);
      expect(await attemptsAt(error, { retryOn: ["SyntaxError"] })).toBe(1);
      expect(await attemptsAt(error, { retryOn: ["TypeError"], noRetryOn: ["RangeError"] })).toBe(1);
    });

    test("NonRetryableError and bad input are not retried", async () => {
      expect(await attemptsAt(new NonRetryableError("no"), {})).toBe(1);
      const run = await bench.run(
        line({ node: ["FILTER", { condition: "payload.a.b", engine: { retry: {} } }] }),
      );
      expect(await run.eventsOf("AttemptFailed")).toHaveLength(1);
    });

    test("backoff doubles with jitter up to maxBackoffMs, and each attempt has its number and the same key", async () => {
      const seen: { at: number; attempt: number; key: string }[] = [];
      const node = step(
        (_, { metadata, idempotencyKey: key }) => {
          if (seen.push({ at: bench.engine.now().getTime(), attempt: metadata.attempt, key }) < 5)
            throw new Error("no");
        },
        { engine: { retry: { maxAttempts: 5, maxBackoffMs: 800 } } },
      );
      const run = await bench.start(line({ node }));
      expect(await run.status()).toBe("WAITING");
      await bench.advance("3s");
      expect(seen.map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4, 5]);
      expect(new Set(seen.map(({ key }) => key)).size).toBe(1);
      for (const [place, longest] of [200, 400, 800, 800].entries()) {
        const pause = Number(seen[place + 1]?.at) - Number(seen[place]?.at);
        expect(pause).toBeGreaterThanOrEqual(longest / 2);
        expect(pause).toBeLessThanOrEqual(longest);
      }
    });
  });

  describe("onError", () => {
    const shape = (engine: Config) => line({ each: EACH, node: failOn((n) => n === 2, engine) });

    test("FAIL fails the node, which takes no further message", async () => {
      const run = await bench.run(shape({}), [1, 2, 3]);
      expect(await run.summary()).toMatchObject({
        status: "FAILURE",
        error: { nodeId: "node", message: "No 2" },
      });
      expect(await run.payloads("node")).toEqual([1]);
      expect(await run.statuses()).toMatchObject({ node: "FAILURE", out: "UPSTREAM_FAILED" });
    });

    test("CONTINUE drops the message", async () => {
      expect(await bench.routes(shape({ onError: "CONTINUE" }), [1, 2, 3])).toEqual([
        ["default", 1],
        ["default", 3],
      ]);
    });

    test("ROUTE sends it to the port `error`, which only an edge that names it carries", async () => {
      const run = await bench.run(shape({ onError: "ROUTE", retry: { maxAttempts: 2, backoffMs: 0 } }), [2]);
      const metadata = {
        "failure.attempts": 2,
        "failure.exception": "RangeError",
        "failure.message": "No 2",
        "failure.time": bench.engine.now().toISOString(),
        failureReason: "No 2",
      };
      expect(await run.sent("node")).toMatchObject([{ port: "error", payload: 2, metadata }]);
      expect(await run.results()).toEqual([]);
    });

    test("failureBudget fails the node past maxFailures within windowMs", async () => {
      const statusWith = async (failureBudget: Config) => {
        const node = failOn(() => true, { onError: "CONTINUE", failureBudget });
        const run = await bench.start(
          line({ each: EACH, pace: ["DELAY", { delayMs: 1000 }], node }),
          [1, 2, 3],
        );
        await bench.advance("3s");
        return run.status();
      };
      expect(await statusWith({ maxFailures: 3 })).toBe("SUCCESS");
      expect(await statusWith({ maxFailures: 2 })).toBe("FAILURE");
      expect(await statusWith({ maxFailures: 2, windowMs: 1500 })).toBe("SUCCESS");
      expect(await statusWith({ maxFailures: 1, windowMs: 1500 })).toBe("FAILURE");
    });
  });

  test.each([
    ["ALL_SUCCESS", 1, "FAILURE"],
    ["ALL_DONE", 1, "SUCCESS"],
    ["ALL_DONE", 2, "FAILURE"],
    ["ONE_SUCCESS", 1, "SUCCESS"],
    ["ONE_SUCCESS", 2, "FAILURE"],
  ])("under the join rule %s, %i of 2 parents failing ends in %s", async (trigger, failures, status) => {
    const nodes = {
      a: failOn(() => true, {}),
      b: failOn((n) => n === 2, {}),
      node: step((n) => n, { engine: { trigger } }),
    };
    const run = await bench.run(graph(nodes, "in > a > node > out", "in > b > node"), failures);
    expect(await run.status()).toBe(status);
    if (status === "SUCCESS") expect(await run.results()).toEqual([1]);
  });

  describe("time limits", () => {
    test("elementTimeoutMs fails one attempt, which may be retried", async () => {
      const engine = { elementTimeoutMs: 1000, retry: { backoffMs: 0 } };
      const { run } = await startStuck({ engine }, (ctx) => (ctx.attempt === 1 ? hang(ctx) : ctx.attempt));
      await bench.advance("1s");
      expect(await run.results()).toEqual([2]);
    });

    test("deadlineMs counts from the node's first activity, waiting included", async () => {
      const node: Node = ["DELAY", { delayMs: 600, engine: { deadlineMs: 1000 } }];
      const run = await bench.start(line({ before: ["DELAY", { delayMs: 5000 }], each: EACH, node }), [1, 2]);
      await bench.advance(5999);
      expect(await run.status()).toBe("WAITING");
      await bench.advance(1);
      expect([await run.status(), (await run.statuses()).node]).toEqual(["TIMED_OUT", "TIMED_OUT"]);
    });

    test("the idle limit ends a node that shows no progress for so long", async () => {
      const { run, context } = await startStuck({ timeoutSeconds: 10 });
      await bench.advance("9s");
      context.progress("still here");
      await bench.advance("9s");
      expect(await run.status()).toBe("RUNNING");
      await bench.advance("1s");
      expect((await run.awaitEnd()).status).toBe("TIMED_OUT");
    });

    test("the idle clock stands still while a node waits for input or a timer", async () => {
      const retried = { timeoutSeconds: 1, engine: { retry: { backoffMs: 9000 } } };
      const node = step((n, { attempt }) => (attempt === 1 ? Promise.reject(new Error("no")) : n), retried);
      const run = await bench.start(
        line({ each: EACH, pace: ["DELAY", { delayMs: 60_000, timeoutSeconds: 1 }], node }),
        [1, 2],
      );
      await bench.advance("3m");
      expect(await run.results()).toEqual([1, 2]);
    });
  });
});
