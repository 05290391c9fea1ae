import { type Duration, type RetryOptions, workflow } from "millrace";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import { eventsOf, recordingLogger, sharedEngine } from "../support/engines.js";

class PaymentError extends Error {}
class CardDeclined extends PaymentError {}

const refused = () => Object.assign(new Error("connect refused"), { code: "ECONNREFUSED" });

test("a cap below the backoff is invalid", () => {
  const build = () =>
    workflow({ id: "capped" }, (start) =>
      start.step("a", () => 1, { retry: { backoff: "1m", maxBackoff: "5s" } }),
    );
  expect(build).toThrow(/maxBackoffMs.*below the backoff/);
});

eitherDatabase((database) => {
  const logger = recordingLogger();
  const shared = sharedEngine(database, { logger, parkAfterMs: 0 });
  let count = 0;
  const throwing = (error: unknown, retry?: RetryOptions) =>
    workflow({ id: `throwing-${++count}` }, (start) =>
      start.step("call", () => Promise.reject(error), { retry }),
    );
  const ended = async (built: ReturnType<typeof throwing>, after: Duration = "1s") => {
    const run = await shared.engine.start(await shared.add(built));
    await shared.engine.advance(after);
    return run;
  };

  test.each([
    [{ backoff: "1d", maxAttempts: 4 }, [1, 2, 4].map((days) => days * 86_400_000)],
    [
      { backoff: 100, maxAttempts: 14 },
      [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 1024, 1024].map((n) => n * 100),
    ],
    [{ maxAttempts: 9 }, [200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]],
  ] as const)("with %j and no cap, pauses are at most %j and at least half that", async (retry, longest) => {
    const failures = await eventsOf(await ended(throwing(new Error("busy"), retry), "1w"), "AttemptFailed");
    const shares = longest.map(
      (ms, index) => (Date.parse(`${failures[index + 1]?.at}`) - Date.parse(`${failures[index]?.at}`)) / ms,
    );
    expect(shares.filter((share) => share >= 0.5 && share <= 1)).toHaveLength(longest.length);
  });

  describe("a failure", () => {
    const failureOf = async (error: unknown) => (await (await ended(throwing(error))).summary()).error;

    test("keeps its code, its cause and its inner errors, and logs no cause's message", async () => {
      const cause = new AggregateError([refused(), "plain"], "both failed");
      const causes = [
        { name: "AggregateError", message: "both failed", code: null },
        { name: "Error", message: "connect refused", code: "ECONNREFUSED" },
        { name: "Error", message: "plain", code: null },
      ];
      const error = Object.assign(new TypeError("fetch failed", { cause }), { code: 7 });
      const run = await ended(throwing(error));
      const failure = {
        name: "TypeError",
        message: "fetch failed",
        code: "7",
        nodeId: "call",
        stack: error.stack,
        causes,
      };
      expect((await run.summary()).error).toEqual(failure);
      expect((await run.nodes()).find(({ nodeId }) => nodeId === "call")?.error).toEqual(failure);
      expect(await eventsOf(run, "AttemptFailed")).toEqual([
        {
          type: "AttemptFailed",
          cursor: expect.any(String),
          at: expect.any(String),
          executionId: run.id,
          workflowId: (await run.summary()).workflowId,
          inherited: false,
          nodeId: "call",
          messageId: expect.any(String),
          attempt: 1,
          retryAt: null,
          failure,
        },
      ]);
      expect(logger.lines).toContainEqual(
        expect.objectContaining({
          executionId: run.id,
          code: "7",
          causes: causes.map(({ name, code }) => ({ name, code })),
        }),
      );
    });

    test("keeps at most 20 causes, however they are linked", async () => {
      const circular = new Error("round");
      circular.cause = new Error("and round", { cause: circular });
      const endless = (): object => ({
        message: "x".repeat(1e5),
        get cause() {
          return endless();
        },
      });
      expect((await failureOf(circular))?.causes).toHaveLength(1);
      const failure = await failureOf(endless());
      expect(failure?.causes).toHaveLength(20);
      expect(JSON.stringify(failure).length).toBeLessThan(40_000);
    });

    test("is named by its class, unless that sets a name", async () => {
      const named = Object.assign(new CardDeclined(), { name: "Declined" });
      const errors = [new CardDeclined(), named, new DOMException("", "AbortError"), { message: "bare" }];
      const names = [];
      for (const error of errors) names.push((await failureOf(error))?.name);
      expect(names).toEqual(["CardDeclined", "Declined", "AbortError", "Error"]);
    });

    test("reaches the errors stream with its code and causes, and without those of an earlier one", async () => {
      const twice = workflow({ id: "twice" }, (start) => {
        const first = start.step("first", () =>
          Promise.reject(Object.assign(new Error("a", { cause: refused() }), { code: "A" })),
        );
        return first.errors.step("second", () => Promise.reject(new Error("b"))).errors;
      });
      const run = await shared.engine.start(await shared.add(twice));
      await run.result();
      const metadataOf = async (nodeId: "first" | "second") =>
        (await run.output(nodeId)).edges[0]?.node.metadata;
      expect(await metadataOf("first")).toMatchObject({
        "failure.code": "A",
        "failure.causes": [{ code: "ECONNREFUSED" }],
      });
      expect(Object.keys((await metadataOf("second")) ?? {}).join()).not.toMatch(/code|causes/);
    });
  });

  test.each([
    ["PaymentError", new CardDeclined()],
    ["PaymentError", new Error("wrapped", { cause: new CardDeclined() })],
    ["ECONNREFUSED", new TypeError("fetch failed", { cause: new AggregateError([refused()]) })],
  ])("retryOn and noRetryOn find %s in %o, also when a child threw it", async (name, error) => {
    const child = throwing(error);
    const calling = (retry: RetryOptions) =>
      workflow({ id: `calling-${++count}` }, (start) =>
        start.subWorkflow("call", child, { retry }).map("none", () => undefined as never),
      );
    for (const build of [(retry: RetryOptions) => throwing(error, retry), calling]) {
      const attempts = async (retry: RetryOptions) =>
        (await eventsOf(await ended(build(retry) as never), "AttemptFailed")).length;
      expect([
        await attempts({ retryOn: [name] }),
        await attempts({ noRetryOn: [name] }),
        await attempts({ retryOn: ["Other"] }),
      ]).toEqual([3, 1, 1]);
    }
  });

  describe("in a loop", () => {
    /** Counts to 4, and fails on the calls whose numbers are given. */
    async function counted(failing: number[], options: object) {
      const calls: { n: number; attempt: number; key: string }[] = [];
      const looping = workflow({ id: `looping-${++count}`, input: z.number() }, (start) =>
        start.loop(
          "count",
          (n, { attempt, idempotencyKey: key }) => {
            if (failing.includes(calls.push({ n, attempt, key }))) throw new Error("blip");
            return n + 1;
          },
          { until: (n) => n === 4, maxIterations: 9, interval: "1s", ...options },
        ),
      );
      const run = await shared.engine.start(await shared.add(looping), 0);
      await shared.engine.advance("1m");
      expect(await run.result()).toBe(4);
      return { calls, keyNumbers: calls.map(({ key }) => calls.findIndex((call) => call.key === key)) };
    }

    test("each iteration has all the attempts", async () => {
      const { calls } = await counted([1, 3, 5, 6], { retry: { maxAttempts: 3 } });
      expect(calls.map(({ attempt }) => attempt)).toEqual([1, 2, 1, 2, 1, 2, 3, 1]);
    });

    test("RETRY repeats a failed iteration under its key", async () => {
      const { keyNumbers } = await counted([2, 3], { failureStrategy: "RETRY" });
      expect(keyNumbers).toEqual([0, 1, 1, 1, 4, 5]);
    });

    test("an iteration is skipped only once it is out of attempts", async () => {
      const { calls, keyNumbers } = await counted([1, 2], {
        failureStrategy: "SKIP",
        retry: { maxAttempts: 2 },
      });
      expect(calls.map(({ attempt }) => attempt)).toEqual([1, 2, 1, 1, 1, 1]);
      expect(keyNumbers).toEqual([0, 0, 2, 3, 4, 5]);
    });

    test("RETRY continues a failed child, and repeats none of its recorded steps", async () => {
      const calls: string[] = [];
      const body = workflow({ id: "body", input: z.number() }, (start) =>
        start
          .tap("charge", (n) => void calls.push(`charge ${n}`))
          .step("ship", (n) => (calls.push(`ship ${n}`) === 2 ? Promise.reject(new Error("blip")) : n + 1)),
      );
      const outer = workflow({ id: "outer", input: z.number() }, (start) =>
        start.loop("again", body, {
          until: (n) => n === 2,
          maxIterations: 5,
          interval: "1s",
          failureStrategy: "RETRY",
        }),
      );
      const run = await shared.engine.start(await shared.add(outer), 0);
      await shared.engine.advance("1m");
      expect(await run.result()).toBe(2);
      expect(calls).toEqual(["charge 0", "ship 0", "ship 0", "charge 1", "ship 1"]);
    });
  });
});
