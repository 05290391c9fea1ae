import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type LimitOptions, RetryAfterError, validateWorkflow, workflow } from "millrace";
import { hang } from "millrace/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eachDatabase, eitherDatabase, query, withPostgres } from "../support/databases.js";
import { engineWith, eventsOf, eventually, gate, range, refusal, sharedEngine } from "../support/engines.js";
import { unique } from "../support/ledger.js";

const Job = z.object({ n: z.number(), tenant: z.string().optional() });
type Job = z.output<typeof Job>;
type Limit = Omit<LimitOptions<Job>, "name"> & { name?: string };
type Context = Parameters<typeof hang>[0] & { attempt: number; now: Date };

const perMinute = (max: number) => ({ rate: { max, per: "1m" } }) as const;

/** One limited step. `calls` has each attempt's `n`, and the seconds from the first attempt to it. */
function limited(
  limit: Limit,
  work: (job: Job, ctx: Context) => unknown = () => null,
  options: { id?: string; revision?: number; retry?: { maxAttempts: number; backoff?: "1s" | "1h" } } = {},
) {
  const { retry, id = unique("limited"), revision } = options;
  const calls: [n: number, seconds: number][] = [];
  let first: number | undefined;
  const built = workflow({ id, revision, input: Job }, (start) =>
    start.tap(
      "call",
      (job, ctx) => {
        first ??= ctx.now.getTime();
        calls.push([job.n, (ctx.now.getTime() - first) / 1000]);
        return work(job, ctx);
      },
      { limit: { name: id, ...limit }, retry, timeout: "1d" },
    ),
  );
  return { built, calls, seconds: () => calls.map(([, seconds]) => seconds) };
}

eachDatabase((database) => {
  describe.each(
    database.name === "embedded"
      ? [["parked", 0] as const]
      : ([
          ["parked", 0],
          ["in memory", 60_000],
        ] as const),
  )("while %s", (_, parkAfterMs) => {
    const shared = sharedEngine(database, { parkAfterMs });

    async function started(jobs: Job[], ...given: Parameters<typeof limited>) {
      const made = limited(...given);
      await shared.add(made.built);
      const runs = [];
      for (const job of jobs) {
        runs.push(await shared.engine.start(made.built, job));
        await shared.engine.settle();
      }
      return { ...made, runs };
    }
    const jobs = (count: number) => range(count).map((n) => ({ n }));

    test("a rate holds across executions, which wait in order and use no attempt", async () => {
      const { built, runs, calls } = await started(jobs(5), perMinute(2));
      expect(await runs[4]?.status()).toBe("WAITING");
      expect(await runs[4]?.blockedBy()).toBe(
        `Node "call" waits for its turn under the limit "${built.id}".`,
      );
      expect(await shared.engine.metrics()).toContain(`millrace_limit_queue_depth{limit="${built.id}"} 3`);

      await shared.engine.advance("1h");
      expect(Object.fromEntries(calls)).toEqual({ 0: 0, 1: 0, 2: 60, 3: 60, 4: 120 });
      expect(await Promise.all(runs.map((run) => run.status()))).toEqual(Array(5).fill("SUCCESS"));
      expect(await shared.engine.metrics()).toContain(`millrace_limit_queue_depth{limit="${built.id}"} 0`);
    });

    test("the window slides", async () => {
      const { built, seconds } = await started(jobs(1), perMinute(2));
      await shared.engine.advance("50s");
      for (const n of range(3)) await shared.engine.start(built, { n });
      await shared.engine.advance("1h");
      expect(seconds()).toEqual([0, 50, 60, 110]);
    });

    test("a higher priority goes first, and one that is cancelled keeps nobody waiting", async () => {
      const { built, runs, calls } = await started(jobs(4), perMinute(1));
      await shared.engine.start(built, { n: 9 }, { priority: 1 });
      await runs[1]?.cancel();
      await shared.engine.advance("1h");
      expect(calls).toEqual([
        [0, 0],
        [9, 60],
        [2, 120],
        [3, 180],
      ]);
    });

    test("each key has a limit of its own, and a message without one fails", async () => {
      const given = [{ n: 0, tenant: "a" }, { n: 1, tenant: "a" }, { n: 2, tenant: "b" }, { n: 3 }];
      const { calls, runs } = await started(given, {
        ...perMinute(1),
        key: ({ tenant }) => tenant as string,
      });
      expect(calls).toEqual([
        [0, 0],
        [2, 0],
      ]);
      expect((await runs[3]?.summary())?.error?.message).toMatch(/limit.*key must be text/);
    });

    test("every attempt counts", async () => {
      const { seconds } = await started(jobs(1), perMinute(1), () => Promise.reject(new Error("No")), {
        retry: { maxAttempts: 3, backoff: "1s" },
      });
      await shared.engine.advance("1h");
      expect(seconds()).toEqual([0, 60, 120]);
    });

    test("a concurrency is freed by an attempt that returns, is cancelled or times out", async () => {
      const first = gate();
      const { calls, runs } = await started(jobs(4), { concurrency: 1 }, ({ n }, ctx) =>
        n === 0 ? Promise.race([first.opened, hang(ctx)]) : hang(ctx),
      );
      expect(calls).toHaveLength(1);
      first.open();
      await eventually(() => expect(calls).toHaveLength(2));
      await runs[1]?.cancel();
      await shared.engine.advance("25h");
      expect(calls).toEqual([
        [0, 0],
        [1, 0],
        [2, 0],
        [3, 86_400],
      ]);
      await runs[3]?.cancel();
    });

    test("RetryAfterError sets the pause, gives a step its default attempts, and holds only its key", async () => {
      const { built, calls, runs } = await started(
        [{ n: 0, tenant: "a" }],
        { concurrency: 1000, key: ({ tenant }) => tenant as string },
        ({ n }) => n === 0 && Promise.reject(new RetryAfterError("Slow down", { after: "30m" })),
      );
      await shared.engine.start(built, { n: 1, tenant: "a" });
      await shared.engine.start(built, { n: 2, tenant: "b" });
      await shared.engine.advance("1d");
      expect(calls.filter(([n]) => n === 0).map(([, seconds]) => seconds)).toEqual([0, 1800, 3600]);
      expect(Object.fromEntries(calls)).toMatchObject({
        1: expect.toSatisfy((seconds) => seconds >= 1800),
        2: 0,
      });
      expect((await runs[0]?.summary())?.error?.name).toBe("RetryAfterError");
    });

    test("it wins over a longer backoff too", async () => {
      const throwing = (_: Job, ctx: Context) =>
        ctx.attempt === 1 && Promise.reject(new RetryAfterError("No", { after: "2s" }));
      const { seconds } = await started(jobs(1), perMinute(9), throwing, {
        retry: { maxAttempts: 2, backoff: "1h" },
      });
      await shared.engine.advance("1d");
      expect(seconds()).toEqual([0, 2]);
    });

    test("steps and loops of several workflows share one name", async () => {
      const { built, calls } = await started(jobs(1), perMinute(2));
      const times: number[] = [];
      const looping = await shared.add(
        workflow({ id: unique("looping"), input: z.number() }, (start) =>
          start.loop("pages", (page, ctx) => times.push(ctx.now.getTime()) && page + 1, {
            until: (page) => page === 4,
            maxIterations: 9,
            limit: { name: built.id, ...perMinute(2) },
          }),
        ),
      );
      const began = shared.engine.now().getTime();
      const run = await shared.engine.start(looping, 0);
      await shared.engine.advance("1h");
      expect([await run.result(), calls.length]).toEqual([4, 1]);
      expect(times.map((time) => (time - began) / 1000)).toEqual([0, 60, 60, 120]);
    });

    test("with `ordered: false`, a busy key delays no other in the same split", async () => {
      const name = unique("split");
      const built = await shared.add(
        workflow({ id: name }, (start) =>
          start
            .split("each", () => [..."aaaab"])
            .step("call", (tenant, ctx) => [tenant, ctx.now.getTime()] as const, {
              ordered: false,
              limit: { name, key: (tenant) => tenant, ...perMinute(1) },
            }),
        ),
      );
      const began = shared.engine.now().getTime();
      const run = await shared.engine.start(built);
      await shared.engine.advance("1h");
      const results = (await run.results()).map(([tenant, time]) => `${tenant}${(time - began) / 60_000}`);
      expect(results).toEqual(["a0", "b0", "a1", "a2", "a3"]);
    });

    test("a step that still waits has nothing to undo", async () => {
      const name = unique("undone");
      const undone: unknown[] = [];
      const built = await shared.add(
        workflow({ id: name }, (start) =>
          start
            .split("each", () => [1, 2])
            .tap("call", () => {}, {
              limit: { name, ...perMinute(1) },
              undo: ({ input }) => undone.push(input),
            }),
        ),
      );
      const run = await shared.engine.start(built);
      await shared.engine.settle();
      await run.cancel();
      await run.awaitEnd();
      expect(undone).toEqual([1]);
    });
  });
});

eitherDatabase((database) => {
  const now = new Date("2030-01-01");

  test("the queue and the window outlast the server", async () => {
    const { built, calls } = limited(perMinute(1));
    const options = { ...(await database.create()), workflows: [built], now };
    const first = await engineWith(options);
    for (const n of range(3)) await first.start(built, { n }, { priority: n }).then(() => first.settle());
    await first.close();
    await (await engineWith(options)).advance("1h");
    expect(calls).toEqual([
      [0, 0],
      [2, 60],
      [1, 120],
    ]);
  });

  test("between revisions the lowest applies, and a deploy that raises it frees the queue", async () => {
    const revised = (max: number, revision: number) =>
      limited(perMinute(max), undefined, { id: "revised", revision });
    const [low, high] = [revised(1, 1), revised(100, 2)];
    const engine = await engineWith({
      ...(await database.create()),
      workflows: [low.built, high.built],
      parkAfterMs: 0,
    });
    for (const n of range(3)) await engine.start(high.built, { n });
    await engine.settle();
    expect(high.calls).toHaveLength(1);
    await engine.operations.load([high.built], { replaceAll: true });
    await engine.settle();
    expect(high.seconds()).toEqual([0, 0, 0]);
  });

  test("a deploy that takes a limit away lets its queue go on", async () => {
    const { built } = limited(perMinute(1), undefined, { id: "freed" });
    const engine = await engineWith({ ...(await database.create()), workflows: [built], parkAfterMs: 0 });
    const runs = await Promise.all(range(3).map((n) => engine.start(built, { n })));
    await engine.advance("10s");
    await engine.operations.load([
      workflow({ id: "freed", input: Job }, (start) => start.tap("call", () => {})),
    ]);
    await engine.settle();
    expect(await Promise.all(runs.map((run) => run.status()))).toEqual(Array(3).fill("SUCCESS"));
  });

  test("different declarations of one name are refused", async () => {
    const engine = await engineWith({
      ...(await database.create()),
      workflows: [limited({ name: "crm", concurrency: 4 }).built],
    });
    await expect(engine.operations.load([limited({ name: "crm", concurrency: 5 }).built])).rejects.toEqual(
      refusal("INVALID_WORKFLOW", /"crm" is 5 at once.*but 4 at once/),
    );
    expect(() =>
      workflow({ id: "both" }, (start) =>
        start
          .tap("a", () => {}, { limit: { name: "crm", concurrency: 1 } })
          .tap("b", () => {}, { limit: { name: "crm", ...perMinute(1) } }),
      ),
    ).toThrow(/"crm" is 1 in 60000 ms/);
    expect(() => limited({})).toThrow("needs a rate, a concurrency or both");
  });

  test("HTTP_REQUEST obeys a limit in JSON, a Retry-After holds its key, and a deploy raises it", async () => {
    const seen: string[] = [];
    const server = createServer(({ url }, response) => {
      seen.push(`${url} ${(engine.now().getTime() - now.getTime()) / 1000}`);
      response.writeHead(seen.length === 1 ? 429 : 200, { "retry-after": "600" }).end();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const limit = { name: "api", key: "payload.tenant", rate: { max: 1, perMs: 60_000 } };
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/\${payload.tenant}`;
    const definition = {
      workflowId: "requests",
      nodes: [
        { nodeId: "in", type: "API_TRIGGER" },
        { nodeId: "get", type: "HTTP_REQUEST", config: { url, limit } },
        { nodeId: "out", type: "RESULT_TERMINAL" },
      ],
      edges: [
        { source: "in", target: "get" },
        { source: "get", target: "out" },
      ],
    };
    const engine = await engineWith({ ...(await database.create()), now, parkAfterMs: 0 });
    await engine.operations.deploy(definition);
    for (const tenant of "aabb") await engine.start(definition, { tenant }).then(() => engine.settle());
    await engine.advance("1h");
    expect(seen).toEqual(["/a 0", "/b 0", "/b 60", "/a 600"]);

    for (const tenant of "cccc") await engine.start(definition, { tenant }).then(() => engine.settle());
    limit.rate.max = 3;
    await engine.operations.deploy(definition);
    await engine.advance("1h");
    expect(seen.slice(4)).toEqual(["/c 3600", "/c 3600", "/c 3600", "/c 3660"]);
    expect(
      validateWorkflow({ ...definition, onEnd: { type: "HTTP_REQUEST", config: { url, limit } } }),
    ).toMatchObject([{ path: "onEnd.config.limit", message: "has no effect here" }]);
  });
});

withPostgres((database) => {
  test("three servers keep a concurrency together, and leave no row behind", async () => {
    let [running, most] = [0, 0];
    const name = "together";
    const built = workflow({ id: name }, (start) =>
      start
        .split("each", () => range(8))
        .tap(
          "call",
          async () => {
            most = Math.max(most, ++running);
            await new Promise((resolve) => setTimeout(resolve, 2));
            running--;
          },
          { concurrency: 4, limit: { name, concurrency: 3 } },
        ),
    );
    const { databaseUrl } = await database.create();
    const engines = await Promise.all(
      [0, 0, 1000].map((parkAfterMs) => engineWith({ databaseUrl, workflows: [built], parkAfterMs })),
    );
    const runs = await Promise.all(engines.flatMap((engine) => range(3).map(() => engine.start(built))));
    for (const run of runs) expect(await run.results()).toEqual(range(8));
    expect(most).toBeLessThanOrEqual(3);
    expect(await eventsOf(runs[0] as (typeof runs)[0], "AttemptFailed")).toEqual([]);
    await eventually(async () =>
      expect([
        ...(await query(
          databaseUrl,
          "select id from millrace.limit_keys union all select limit_id from millrace.permit_requests",
        )),
      ]).toEqual([]),
    );
  });

  test("requests whose executions cannot come for their turn do not hold up the queue one by one", async () => {
    const [gone, present] = [
      limited({ name: "shared", ...perMinute(1) }),
      limited({ name: "shared", ...perMinute(1) }),
    ];
    const options = { ...(await database.create()), now: new Date("2030-01-01"), parkAfterMs: 0 };
    const first = await engineWith({ ...options, workflows: [gone.built] });
    await Promise.all(range(40).map((n) => first.start(gone.built, { n })));
    await first.settle();
    // No server has the memory to claim these.
    await query(
      options.databaseUrl,
      "update millrace.executions set pending_bytes = 1e15 where status = 'WAITING'",
    );
    const second = await engineWith({ ...options, workflows: [present.built] });
    await second.start(present.built, { n: 0 });
    await second.advance("65s");
    expect([gone.calls.length, present.calls.length]).toEqual([1, 1]);
  });

  test("a limit that is far from reached still counts every attempt", async () => {
    const name = "large";
    let calls = 0;
    const built = workflow({ id: name }, (start) =>
      start
        .split("each", () => range(700))
        .tap("call", () => calls++, { concurrency: 8, limit: { name, ...perMinute(1000) } }),
    );
    const options = { ...(await database.create()), workflows: [built], now: new Date("2030-01-01") };
    const engines = [await engineWith(options), await engineWith(options)];
    await Promise.all(engines.map((engine) => engine.start(built)));
    await eventually(() => expect(calls).toBeGreaterThanOrEqual(1000));
    await Promise.all(engines.map((engine) => engine.settle()));
    expect(calls).toBe(1000);
  });
});
