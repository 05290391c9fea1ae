import fc from "fast-check";
import { join, merge, type Stream, validateWorkflow, type Workflow, workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";

const options = { id: "w", input: z.number(), signals: { go: null } };
const same = (value: number) => value;
const positive = (value: number) => value > 0;

const configOf = ({ definition }: Workflow, id: string) =>
  definition.nodes.find(({ nodeId }) => nodeId === id)?.config;
const edgesOf = ({ definition }: Workflow) =>
  definition.edges.map(({ source, sourcePort, target }) => `${source}:${sourcePort} > ${target}`);

test("a workflow compiles to the DAG format, with its functions beside it by name", () => {
  const key = (input: number) => input;
  const built = workflow(
    {
      ...options,
      namespace: "shop",
      description: "An example",
      revision: 2,
      autoResume: true,
      deadline: "1h",
      concurrency: { limit: 3, key },
      schedules: [{ cron: "0 6 * * *", timeZone: "Europe/Berlin", input: 1 }],
    },
    (start) => start.step("a", same),
  );
  expect(built.definition).toStrictEqual({
    workflowId: "w",
    description: "An example",
    revision: 2,
    autoResume: true,
    deadlineMs: 3_600_000,
    concurrency: { limit: 3, key: { $fn: "w/2/$workflow/concurrency/key" } },
    schedules: [{ cron: "0 6 * * *", timeZone: "Europe/Berlin", input: 1 }],
    nodes: [
      { nodeId: "$start", type: "API_TRIGGER" },
      { nodeId: "a", type: "STEP", config: { function: { $fn: "w/2/a/function" } } },
      { nodeId: "$result", type: "RESULT_TERMINAL" },
    ],
    edges: [
      { source: "$start", target: "a", sourcePort: "default" },
      { source: "a", target: "$result", sourcePort: "default" },
    ],
  });
  expect(Object.fromEntries(built.functions)).toEqual({
    "w/2/a/function": same,
    "w/2/$workflow/concurrency/key": key,
  });
  expect(built).toMatchObject({ id: "w", namespace: "shop", inputSchema: options.input });
});

test("changing a function's body leaves the definition as it was", () => {
  const build = (run: (value: number) => number) =>
    workflow(options, (start) => start.step("a", run)).definition;
  expect(build(same)).toEqual(build((value) => value + 1));
});

test("a step's options become engine options, with durations in milliseconds", () => {
  const built = workflow(options, (start) =>
    start.step("a", same, {
      concurrency: 8,
      timeout: "30s",
      idleTimeout: 500,
      deadline: "1d",
      retry: { maxAttempts: 5, backoff: "1s", maxBackoff: "1m", noRetryOn: ["Declined"] },
      onError: "CONTINUE",
      failureBudget: { maxFailures: 2, window: "5m" },
      trigger: "ALL_DONE",
    }),
  );
  expect(configOf(built, "a")).toStrictEqual({
    function: { $fn: "w/1/a/function" },
    concurrency: 8,
    timeoutSeconds: 0.5,
    engine: {
      elementTimeoutMs: 30_000,
      deadlineMs: 86_400_000,
      retry: { maxAttempts: 5, backoffMs: 1000, maxBackoffMs: 60_000, noRetryOn: ["Declined"] },
      onError: "CONTINUE",
      failureBudget: { maxFailures: 2, windowMs: 300_000 },
      trigger: "ALL_DONE",
    },
  });
});

test("errors, rejections and time-outs are routed only when something is wired to them", () => {
  const build = (wired: boolean) =>
    workflow(options, (start) => {
      const step = start.step("a", same);
      const wait = step.waitForSignal("b", "go");
      const unhappy = merge(step.errors, wait.rejected, wait.timedOut);
      return wired ? merge(wait, unhappy) : wait;
    });
  expect(JSON.stringify(build(false).definition)).not.toContain("ROUTE");
  expect(configOf(build(true), "a")).toMatchObject({ engine: { onError: "ROUTE" } });
  expect(configOf(build(true), "b")).toMatchObject({ onReject: "ROUTE", onTimeout: "ROUTE" });
});

test("waits, children and loops have no time limit unless asked", () => {
  const child = workflow({ ...options, id: "child" }, (start) => start);
  const build = (limit?: "2m") =>
    workflow(options, (start) =>
      start
        .waitForSignal("wait", "go", { timeout: limit })
        .subWorkflow("child", child, { singleResult: true, timeout: limit })
        .loop("loop", child, { until: positive, maxIterations: 3, maxDuration: limit, timeout: limit }),
    );
  for (const [built, timeoutSeconds, maxDuration] of [
    [build(), null, null],
    [build("2m"), 120, "PT120S"],
  ] as const) {
    expect(configOf(built, "wait")).toMatchObject({ timeoutSeconds, decisions: ["approve", "reject"] });
    expect(configOf(built, "child")).toMatchObject({ timeoutSeconds });
    expect(configOf(built, "loop")).toMatchObject({
      maxDuration,
      onLimit: "FAIL",
      targetConfig: { timeoutSeconds },
    });
    expect(built.children).toEqual([child]);
  }
});

test("loose ends are discarded, and a branch port may be discarded on purpose", () => {
  const built = workflow(options, (start) => {
    start.step("side", same);
    start.recipients("copies", ["mail", "sms"], () => "mail");
    const { high, low } = start.branch("size", { high: positive }, { otherwise: "low" });
    low.discard();
    return high;
  });
  expect(edgesOf(built).filter((edge) => edge.includes("> $"))).toEqual([
    "size:low > $discard-1",
    "size:high > $result",
    "side:default > $discard-2",
    "copies:mail > $discard-3",
  ]);
});

test("any graph that the builder's methods make is valid JSON, and the same each time", () => {
  type Move = (from: Stream<number>, other: Stream<number>, id: string) => Stream<number>[];
  const moves: Move[] = [
    (from, _, id) => [from.step(id, same)],
    (from, _, id) => [from.tap(id, same).errors],
    (from, _, id) => Object.values(from.partition(id, positive)),
    (from, _, id) => [
      merge(...Object.values(from.branch(id, { error: positive }, { otherwise: "default" }))).sleep(
        `${id}+`,
        1,
      ),
    ],
    (from, _, id) => [from.loop(id, same, { until: positive, maxIterations: 2 })],
    (from, _, id) => [
      from
        .split(id, (n) => [n])
        .gather(`${id}+`)
        .map(`${id}++`, (all) => all.length),
    ],
    (from, other, id) => [join(id, { from, other }).map(`${id}+`, (both) => both.from)],
    (from, other, id) => [merge(from.delay(id, 1), other).delay(`${id}+`, 1)],
  ];
  const script = fc.array(fc.tuple(fc.constantFrom(...moves), fc.nat(), fc.nat()), { maxLength: 15 });
  const build = (steps: [Move, number, number][]) =>
    workflow(options, (start) => {
      const streams: Stream<number>[] = [start];
      const pick = (place: number) => streams[place % streams.length] ?? start;
      for (const [index, [move, from, other]] of steps.entries())
        streams.push(...move(pick(from), pick(other), `n${index}`));
      return pick(streams.length - 1);
    }).definition;
  fc.assert(
    fc.property(script, (steps) => {
      const stored = JSON.parse(JSON.stringify(build(steps)));
      expect(validateWorkflow(stored)).toEqual([]);
      expect(build(steps)).toStrictEqual(stored);
    }),
    { seed: 7, numRuns: 60 },
  );
});

test("a limit that JavaScript passes by its name in the format is not dropped", () => {
  const { definition } = workflow({ id: "limits", deadlineMs: 5 } as { id: string }, (start) =>
    start.aggregate("batch", { size: 2, timeoutMs: 7 } as { size: number }),
  );
  expect(definition.deadlineMs).toBe(5);
  expect(definition.nodes[1]?.config).toEqual({ size: 2, timeoutMs: 7 });
});
