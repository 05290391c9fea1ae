import fc from "fast-check";
import { NonRetryableError, workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase, query, withPostgres } from "../support/databases.js";
import {
  collect,
  engineWith,
  eventually,
  gate,
  range,
  sharedEngine,
  statusesOf,
} from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";

const retry = { maxAttempts: 2, backoff: "1h" } as const;
const payloadsOf = async (run: { messages(id: never): AsyncIterable<{ payload: unknown }> }, id: string) =>
  (await collect(run.messages(id as never))).map(({ payload }) => payload);

eitherDatabase((database) => {
  const shared = sharedEngine(database);

  test("an item in a retry pause stops no other, and all leave in order after a restart", async () => {
    const calls: number[] = [];
    const built = workflow({ id: "mail" }, (start) =>
      start
        .split("each", () => range(3000))
        .step(
          "send",
          (n, { attempt }) => {
            if (n % 1400 === 1 && attempt === 1) throw new Error("Full");
            calls.push(n);
            return n;
          },
          { concurrency: 64, retry },
        ),
    );
    const options = { ...(await database.create()), workflows: [built], now: new Date(0) };
    const first = await engineWith(options);
    const { id } = await first.start(built);
    await first.settle();
    expect(calls).toHaveLength(2997);
    expect(await payloadsOf(first.get(built, id), "send")).toEqual([0]);
    expect(await first.get(built, id).blockedBy()).toContain('"send", the output of 2,996 messages waits');
    await first.close();

    const second = await engineWith(options);
    await second.advance("3h");
    expect(await second.get(built, id).results()).toEqual(range(3000));
    expect(calls.toSorted((a, b) => a - b)).toEqual(range(3000));
  });

  test("with ordered: false a message leaves when it is done, frees its slot for a pause, and gather restores the order", async () => {
    const keys = new Map<number, Set<string>>();
    const built = await shared.add(
      workflow({ id: "unordered" }, (start) =>
        start
          .split("each", () => range(4))
          .step(
            "send",
            (n, { attempt, idempotencyKey }) => {
              keys.set(n, (keys.get(n) ?? new Set<string>()).add(idempotencyKey));
              if (n === 0 && attempt === 1) throw new Error("Full");
              return n;
            },
            { ordered: false, retry },
          )
          .gather("all"),
      ),
    );
    const run = await shared.engine.start(built);
    await shared.engine.settle();
    expect(await payloadsOf(run, "send")).toEqual([1, 2, 3]);
    expect(await run.blockedBy()).toBeNull();
    await shared.engine.advance("3h");
    expect(await payloadsOf(run, "send")).toEqual([1, 2, 3, 0]);
    expect(await run.result()).toEqual(range(4));
    expect([...keys.values()].map(({ size }) => size)).toEqual([1, 1, 1, 1]);
  });

  test("with ordered: false every message waits at once, and each leaves with its answer", async () => {
    const built = await shared.add(
      workflow({ id: "approvals", signals: { ok: null } }, (start) =>
        start.split("each", () => range(3)).waitForSignal("manager", "ok", { ordered: false }),
      ),
    );
    const run = await shared.engine.start(built);
    await shared.engine.settle();
    const waits = await run.waits();
    for (const index of [2, 0, 1]) {
      await run.signal("ok", { waitId: waits[index]?.id });
      await shared.engine.settle();
    }
    expect(await run.results()).toEqual([2, 0, 1]);
  });

  test("with ordered: false children and loops leave when they are done, and a child keeps its slot", async () => {
    const child = workflow({ id: "child", input: z.number() }, (start) =>
      start.loop("count", (n) => n - 1, { until: (n) => n <= 0, maxIterations: 9, interval: "1h" }),
    );
    const built = await shared.add(
      workflow({ id: "parent" }, (start) =>
        start
          .split("each", () => [5, 2, 2])
          .subWorkflow("children", child, { ordered: false, concurrency: 2 })
          .map("index", (_, { sequenceNumber = 0 }) => ({ n: sequenceNumber, left: 9 - 3 * sequenceNumber }))
          .loop("poll", ({ n, left }) => ({ n, left: left - 1 }), {
            until: ({ left }) => left <= 0,
            maxIterations: 9,
            interval: "10h",
            ordered: false,
          })
          .map("number", ({ n }) => n),
      ),
    );
    const run = await shared.engine.start(built);
    await shared.engine.settle();
    expect(await shared.engine.operations.countExecutions({ parentId: run.id })).toBe(2);
    await shared.engine.advance("100h");
    expect((await payloadsOf(run, "index")).map((each) => (each as { n: number }).n)).toEqual([2, 3, 1]);
    expect(await run.results()).toEqual([3, 2, 1]);
  });

  test("output that waited in the journal goes out before a later message fails the node", async () => {
    const released = gate();
    let calls = 0;
    const built = await shared.add(
      workflow({ id: "fails-late" }, (start) =>
        start
          .split("each", () => range(2500))
          .step(
            "send",
            async (n) => {
              calls++;
              if (n === 0 || n === 2400) await released.opened;
              if (n === 2400) throw new Error("Full");
              return n;
            },
            { concurrency: 64 },
          ),
      ),
    );
    const run = await shared.engine.start(built);
    await eventually(() => expect(calls).toBe(2500));
    released.open();
    await run.awaitEnd();
    expect(await payloadsOf(run, "send")).toEqual(range(2400));
    expect(await statusesOf(run)).toMatchObject({ send: "FAILURE" });
  });

  test("random pauses, failures and retries lose and repeat nothing, in either order", async () => {
    const cases = fc.record({
      count: fc.integer({ min: 1100, max: 2600 }),
      ordered: fc.boolean(),
      pauses: fc.uniqueArray(fc.nat(1099), { minLength: 1, maxLength: 6 }),
      failures: fc.uniqueArray(fc.nat(1099), { maxLength: 4 }),
      padding: fc.constantFrom(0, 2000),
    });
    const numRuns = IS_LONG ? 40 : 5;
    for (const [index, { count, ordered, pauses, failures, padding }] of fc
      .sample(cases, { seed: 14, numRuns })
      .entries()) {
      const calls: number[] = [];
      let isFixed = false;
      const built = await shared.add(
        workflow({ id: `random-${index}` }, (start) =>
          start
            .split("each", () => range(count))
            .step(
              "send",
              (n, { attempt }) => {
                if ((pauses.includes(n) && attempt === 1) || (failures.includes(n) && !isFixed))
                  throw new Error("No");
                calls.push(n);
                return [n, "x".repeat(padding)] as const;
              },
              { concurrency: 64, ordered, retry, onError: "CONTINUE", failureBudget: { maxFailures: 1 } },
            )
            .map("number", ([n]) => n)
            .gather("all"),
        ),
      );
      let run = await shared.engine.start(built);
      await shared.engine.advance("3h");
      if (failures.length > 1) {
        isFixed = true;
        run = await run.retryNode("send");
        await shared.engine.advance("3h");
      }
      const expected = range(count).filter((n) => isFixed || !failures.includes(n));
      expect(await run.result(), `case ${index}`).toEqual(expected);
      expect(calls.toSorted((a, b) => a - b)).toEqual(expected);
    }
  });
});

withPostgres((database) => {
  const shared = sharedEngine(database);

  test("one retry is enough, however much the node wrote between its waiting output and its failure", async () => {
    let isBroken = true;
    const built = await shared.add(
      workflow({ id: "fails-behind", input: z.number() }, (start) =>
        start
          .split("each", () => range(45))
          .step(
            "send",
            (n, { attempt, input, progress }) => {
              if (isBroken && n === 0 && attempt === 1) throw new Error("Full");
              if (!isBroken || n < 44) return "y".repeat(700);
              progress("p".repeat(input));
              throw new NonRetryableError("Broken");
            },
            { concurrency: 2, retry },
          ),
      ),
    );
    // The sizes close in on the point at which the node writes its notes again.
    let [low, high] = [0, 400_000];
    while (high - low > 16) {
      const size = (low + high) >> 1;
      isBroken = true;
      const run = await shared.engine.start(built, size);
      await run.awaitEnd();
      const [{ bytes }] = (await query(
        shared.location.databaseUrl as string,
        `select sum(length(entries))::int as bytes from millrace.journal where execution_id = '${run.id}' and node = 2`,
      )) as unknown as [{ bytes: number }];
      if (bytes - size > 2 * 43 * 700) high = size;
      else low = size;
      isBroken = false;
      const retried = await run.retryNode("send");
      await shared.engine.advance("3h");
      expect(await retried.status(), `after ${size} bytes`).toBe("SUCCESS");
    }
    expect([low > 0, high < 400_000]).toEqual([true, true]);
  });
});
