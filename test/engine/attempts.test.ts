import { merge, workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, test } from "vitest";
import { eitherDatabase } from "../support/databases.js";
import { eventsOf, range, recordingLogger, sharedEngine } from "../support/engines.js";
import { unique } from "../support/ledger.js";

eitherDatabase((database) => {
  const logger = recordingLogger();
  const shared = sharedEngine(database, { logger });

  async function ended(build: Parameters<typeof workflow>[1]) {
    const run = await shared.engine.start(await shared.add(workflow({ id: unique("attempts") }, build)));
    await shared.engine.advance("1h");
    return run;
  }

  test("each failed attempt has its own input, position, causes and logs, and they come in pages", async () => {
    const run = await ended((start) => {
      const loaded = start
        .split("each", () => range(6).map((n) => ({ n })))
        .step(
          "load",
          async (record, { log, attempt }) => {
            const { n } = record;
            log.info(`loading ${n}`, { attempt });
            await Promise.resolve();
            record.n = -1;
            if (n % 2 === 1) throw new Error(`bad ${n}`, { cause: new TypeError(`cause ${n}`) });
          },
          { concurrency: 6, retry: { maxAttempts: 2 } },
        );
      return merge(loaded, loaded.errors);
    });
    const first = await run.attempts("load", { first: 4 });
    const rest = await run.attempts("load", { after: first.edges.at(-1)?.cursor });
    expect([first.hasNextPage, rest.hasNextPage]).toEqual([true, false]);
    const all = [...first.edges, ...rest.edges].map(({ node }) => node);
    expect(all).toHaveLength(6);
    for (const n of [1, 3, 5])
      expect(all.filter(({ error }) => error.message === `bad ${n}`)).toMatchObject(
        (["RETRIED", "SET_ASIDE"] as const).map((outcome, index) => ({
          outcome,
          attempt: index + 1,
          input: { payload: { n }, sequenceNumber: n + 1, sequenceSize: 6 },
          error: { causes: [{ name: "TypeError", message: `cause ${n}` }] },
          logs: [{ level: "info", message: `loading ${n}`, fields: { attempt: index + 1 } }],
        })),
      );
  });

  test("a retry shows its origin's attempts as inherited, and a pure node has attempts too", async () => {
    const failed = await ended((start) => start.map("first", () => 7).map("check", () => JSON.parse("{")));
    const retried = await failed.retryNode("check");
    await retried.awaitEnd();
    expect((await retried.attempts("check")).edges).toMatchObject(
      [true, false].map((inherited) => ({ node: { inherited, outcome: "FAILED", input: { payload: 7 } } })),
    );
    expect((await retried.attempts("first")).edges).toEqual([]);
  });

  test("an attempt that times out keeps the lines that it wrote", async () => {
    const run = await ended((start) =>
      start.step(
        "slow",
        (_, ctx) => {
          ctx.log.warn("calling");
          return hang(ctx);
        },
        { timeout: "1s" },
      ),
    );
    expect((await run.attempts("slow")).edges).toMatchObject([
      { node: { error: { name: "TimeoutError" }, logs: [{ level: "warn", message: "calling" }] } },
    ]);
  });

  test("the lines of an attempt that succeeds are an event, and go to the logger with the ids", async () => {
    const run = await ended((start) =>
      start.tap("work", (_, { log }) => log.error("odd", { executionId: "forged", count: 1 })),
    );
    expect(await eventsOf(run, "Logged")).toMatchObject([
      { nodeId: "work", attempt: 1, lines: [{ level: "error", message: "odd", fields: { count: 1 } }] },
    ]);
    expect(logger.lines.filter(({ message }) => message === "odd")).toMatchObject([
      { level: "error", executionId: run.id, nodeId: "work", attempt: 1 },
    ]);
  });

  test("only the latest lines are stored, and no value makes ctx.log throw", async () => {
    const cycle: Record<string, unknown> = {};
    cycle.self = cycle;
    const hostile = new Proxy({}, { ownKeys: () => JSON.parse("{") });
    const run = await ended((start) =>
      start
        .tap("many", (_, { log }) => range(1000).forEach((n) => void log.debug(`line ${n}`)))
        .tap("odd", (_, { log }) => {
          for (const fields of [{ cycle, big: 1n, nul: "\0" }, hostile, { long: "x".repeat(1e6) }])
            log.info("x".repeat(1e6), fields);
        }),
    );
    expect(await run.status()).toBe("SUCCESS");
    const [many, odd] = await eventsOf(run, "Logged");
    expect(many).toMatchObject({
      dropped: 900,
      lines: range(100).map((n) => ({ message: `line ${n + 900}` })),
    });
    expect(odd).toMatchObject({ lines: [{ fields: { nul: "\0" } }, {}, {}] });
    expect(JSON.stringify(odd).length).toBeLessThan(32 * 1024);
  });
});
