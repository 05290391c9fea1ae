import fc from "fast-check";
import { join, workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eachDatabase, withPostgres } from "../support/databases.js";
import {
  collect,
  eventually,
  gate,
  range,
  reaches,
  refusal,
  sharedEngine,
  statusesOf,
} from "../support/engines.js";

const echo = workflow({ id: "echo" }, (start) => start.step("echo", (payload) => payload as never));

eachDatabase((database) => {
  const shared = sharedEngine(database);

  test("a chain gives its result, its nodes' statuses and its events in order", async () => {
    const chain = await shared.add(
      workflow({ id: "chain", input: z.object({ n: z.number() }) }, (start) =>
        start.step("add", ({ n }) => n + 1).step("double", async (n) => n * 2),
      ),
    );
    const run = await shared.engine.start(chain, { n: 1 });
    const live = await collect(run.events());
    expect(await run.result()).toBe(4);
    expect(await statusesOf(run)).toEqual({ add: "SUCCESS", double: "SUCCESS" });
    const told = live.map((event) => ("nodeId" in event ? `${event.type} ${event.nodeId}` : event.type));
    expect(told.filter((line) => !line.includes("$"))).toEqual([
      "ExecutionCreated",
      "NodeStarted add",
      "MessageEmitted add",
      "NodeStarted double",
      "NodeEnded add",
      "MessageEmitted double",
      "NodeEnded double",
      "ExecutionEnded",
    ]);
    for (const [index, { cursor }] of live.entries()) {
      expect(await collect(run.events({ after: cursor }))).toEqual(live.slice(index + 1));
    }
  });

  test("a node's history holds all its events, its start included, and none of its neighbours'", async () => {
    const diamond = await shared.add(
      workflow({ id: "diamond" }, (start) =>
        join("both", { left: start.step("left", () => 1), right: start.map("right", () => 2) }),
      ),
    );
    const run = await shared.engine.start(diamond);
    const all = await collect(run.events());
    for (const { nodeId } of await run.nodes()) {
      const { edges } = await shared.engine.operations.history({ executionId: run.id, nodeId });
      expect(edges.map(({ node }) => node)).toEqual(
        all.filter((event) => "nodeId" in event && event.nodeId === nodeId),
      );
    }
  });

  test("any JSON value comes back exactly, as input and as result", async () => {
    await shared.add(echo);
    const awkward = [
      '{"b":1,"a":2,"__proto__":{"x":1}}',
      '"123"',
      '"\\u0000\\ud800\\t\\n\\u001e"',
      "null",
      "[]",
      '"日本語🙂"',
    ];
    const texts = [...awkward, ...fc.sample(fc.json({ stringUnit: "binary" }), { seed: 7, numRuns: 60 })];
    await Promise.all(
      texts.map(async (text) => {
        const value = JSON.parse(text);
        const run = await shared.engine.start(echo, value);
        expect(JSON.stringify(await run.result())).toBe(JSON.stringify(value));
        expect(JSON.stringify(await run.input())).toBe(JSON.stringify(value));
      }),
    );
  });

  test("input that fails the schema is refused with its path, and starts nothing", async () => {
    const strict = await shared.add(
      workflow({ id: "strict", input: z.object({ items: z.array(z.number()) }) }, (start) =>
        start.map("same", (x) => x),
      ),
    );
    await expect(shared.engine.start(strict, { items: [1, "2" as never] })).rejects.toMatchObject({
      code: "BAD_INPUT",
      problems: [{ path: "items[1]" }],
    });
    expect(await shared.engine.operations.countExecutions({ workflowId: "strict" })).toBe(0);
  });

  test("a step starts only once its message and the RUNNING status can be read by others", async () => {
    const { operations } = shared.engine;
    const watched = await shared.add(
      workflow({ id: "watched" }, (start) =>
        start
          .map("first", () => "recorded")
          .step("second", async (_, { executionId }) => ({
            status: (await operations.execution(executionId))?.status,
            seen: (await operations.output({ executionId, nodeId: "first" })).edges[0]?.node
              .payload as string,
          })),
      ),
    );
    expect(await (await shared.engine.start(watched)).result()).toEqual({
      status: "RUNNING",
      seen: "recorded",
    });
  });

  test("a function cannot alter what another node sees", async () => {
    const forked = await shared.add(
      workflow({ id: "forked", input: z.object({ list: z.array(z.number()) }) }, (start) =>
        join("both", {
          spoiled: start.map("spoil", (input, context) => input.list.push(9) + context.input.list.push(9)),
          clean: start.step("read", (input, context) => [input.list, context.input.list]),
        }),
      ),
    );
    expect((await (await shared.engine.start(forked, { list: [1] })).result()).clean).toEqual([[1], [1]]);
  });

  test("a slow branch holds up no other, and reads back what it missed", async () => {
    const slow = gate();
    const wide = await shared.add(
      workflow({ id: "wide" }, (start) => {
        const items = start.split("items", () => range(3000).map((n) => ({ n, padding: "x".repeat(3000) })));
        items.map("quick", ({ n }) => n);
        return items
          .step("slow", async ({ n }) => slow.opened.then(() => n), { concurrency: 64 })
          .gather("all");
      }),
    );
    const run = await shared.engine.start(wide);
    await eventually(async () =>
      expect(await statusesOf(run)).toMatchObject({ quick: "SUCCESS", slow: "RUNNING" }),
    );
    slow.open();
    expect(await run.result()).toEqual(range(3000));
    expect((await collect(run.messages("items"))).map((message) => message.sequenceNumber)).toEqual(
      range(3000).map((n) => n + 1),
    );
  });

  test("a failing step fails the execution with its error, NUL and all", async () => {
    const failing = await shared.add(
      workflow({ id: "failing" }, (start) =>
        start
          .step("boom", (): number => {
            throw new TypeError("bad \0 byte");
          })
          .step("after", (n) => n),
      ),
    );
    const run = await shared.engine.start(failing);
    expect(await run.awaitEnd()).toMatchObject({
      status: "FAILURE",
      error: { name: "TypeError", message: "bad \0 byte", nodeId: "boom" },
    });
    expect(await statusesOf(run)).toEqual({ boom: "FAILURE", after: "UPSTREAM_FAILED" });
  });

  test.each([
    ["limit of 1000000 for one split", 1_000_001, 0],
    ["limit of 384 MiB", 10_000, 50_000],
  ])(
    "output past the %s fails its message, and nothing of it is recorded",
    async (limit, items, itemBytes) => {
      const item = "x".repeat(itemBytes);
      const huge = await shared.add(
        workflow({ id: "huge", input: z.number() }, (start) =>
          start.split("items", (count) => Array(count).fill(item)),
        ),
      );
      const run = await shared.engine.start(huge, items);
      expect((await run.awaitEnd()).error).toMatchObject({
        nodeId: "items",
        message: expect.stringContaining(limit),
      });
      expect((await run.output("items")).edges).toEqual([]);
    },
  );

  test("starts with one idempotency key give one execution", async () => {
    let calls = 0;
    const once = await shared.add(workflow({ id: "once" }, (start) => start.step("count", () => ++calls)));
    const idempotencyKey = `\0${"long".repeat(5000)}`;
    const runs = await Promise.all(range(20).map(() => shared.engine.start(once, {}, { idempotencyKey })));
    expect(new Set(runs.map((run) => run.id)).size).toBe(1);
    expect(await runs[0]?.result()).toBe(1);
    expect((await shared.engine.start(once, {}, { idempotencyKey })).id).toBe(runs[0]?.id);
    expect(calls).toBe(1);
  });

  test("cancel fires the attempt's signal and ends every descendant", async () => {
    const signals: AbortSignal[] = [];
    const leaf = workflow({ id: "leaf" }, (start) =>
      start.step("hang", (_, ctx) => signals.push(ctx.abortSignal) && hang<number>(ctx)),
    );
    const middle = workflow({ id: "middle" }, (start) => start.subWorkflow("leaf", leaf));
    const top = await shared.add(workflow({ id: "top" }, (start) => start.subWorkflow("middle", middle)));
    const run = await shared.engine.start(top);
    await eventually(() => expect(signals).toHaveLength(1));
    expect((await run.cancel()).status).toBe("CANCELLED");
    expect(signals[0]?.aborted).toBe(true);
    const { edges } = await shared.engine.operations.executions({}, { first: 3 });
    expect(edges.map(({ node }) => `${node.workflowId} ${node.status}`)).toEqual([
      "leaf CANCELLED",
      "middle CANCELLED",
      "top CANCELLED",
    ]);
  });

  test("a 400-day sleep ends on time and not before", async () => {
    const patient = await shared.add(workflow({ id: "patient" }, (start) => start.sleep("long", "400d")));
    const run = await shared.engine.start(patient);
    await reaches(run, "WAITING");
    await shared.engine.advance("399d");
    expect(await statusesOf(run)).toEqual({ long: "WAITING" });
    await shared.engine.advance("1d");
    expect(await run.status()).toBe("SUCCESS");
  });

  test("lists page newest first, and any id, name or cursor gets a plain answer", async () => {
    const { operations } = shared.engine;
    const listed = await shared.add(workflow({ id: "listed" }, (start) => start.map("same", () => 1)));
    const ids: string[] = [];
    for (const _ of range(5)) ids.unshift((await shared.engine.start(listed)).id);
    const first = await operations.executions({ workflowId: "listed" }, { first: 3 });
    const rest = await operations.executions({ workflowId: "listed" }, { after: first.edges.at(-1)?.cursor });
    expect([...first.edges, ...rest.edges].map(({ node }) => node.id)).toEqual(ids);
    expect([first.hasNextPage, rest.hasNextPage]).toEqual([true, false]);
    expect(await operations.execution("no\0such")).toBeNull();
    expect((await operations.executions({ namespace: "\0" })).edges).toEqual([]);
    await expect(operations.executions({}, { after: "x" })).rejects.toEqual(refusal("BAD_INPUT", "cursor"));
    await expect(operations.executions({}, { first: 1001 })).rejects.toEqual(refusal("BAD_INPUT", "1000"));
    await expect(operations.start({ workflowId: "listd" })).rejects.toEqual(
      refusal("NOT_FOUND", 'did you mean "listed"'),
    );
  });

  test("the feed of executions shows each as it starts or changes status", async () => {
    const fed = await shared.add(
      workflow({ id: "fed", signals: { go: null } }, (start) => start.waitForSignal("hold", "go")),
    );
    const stop = new AbortController();
    const feed = shared.engine.operations.watchExecutions({ workflowId: "fed" }, stop.signal);
    const first = feed.next();
    await shared.engine.settle();
    const run = await shared.engine.start(fed);
    expect((await first).value).toMatchObject({ id: run.id, status: "WAITING" });
    await run.signal("go");
    expect((await feed.next()).value).toMatchObject({ id: run.id, status: "SUCCESS" });
    const last = feed.next();
    stop.abort();
    expect((await last).done).toBe(true);
  });
});

withPostgres((database) => {
  const shared = sharedEngine(database);
  const [COUNT, BYTES] = [30, 4e6];

  // Enough of it in one commit would pass the longest string that there can be, and fail the execution.
  const expectNoCommitPast100MB = async () => {
    const metrics = await shared.engine.metrics();
    const commitsUpTo = (size: string) =>
      Number(metrics.split(`millrace_commit_size_bytes_bucket{le="${size}"} `)[1]?.split("\n")[0]);
    expect(commitsUpTo("100000000") / commitsUpTo("+Inf")).toBe(1);
  };

  test("pure nodes that run ahead with a large message spread it over several commits", async () => {
    const long = await shared.add(
      workflow({ id: "long" }, (start) =>
        range(COUNT)
          .reduce(
            (stream, index) => stream.filter(`pass-${index}`, () => true) as typeof stream,
            start.map("large", () => "x".repeat(BYTES)),
          )
          .map("size", (text) => text.length),
      ),
    );
    expect(await (await shared.engine.start(long)).result()).toBe(BYTES);
    await expectNoCommitPast100MB();
  });

  test("output that was held behind a slow message goes out over several commits", async () => {
    const others = gate();
    const held = await shared.add(
      workflow({ id: "held" }, (start) =>
        start
          .split("each", () => range(COUNT))
          .step(
            "fetch",
            async (n) => {
              if (n === COUNT - 1) others.open();
              if (n === 0) await others.opened;
              return { n, body: "x".repeat(BYTES) };
            },
            { concurrency: 2 },
          )
          .map("number", ({ n }) => n)
          .gather("all"),
      ),
    );
    expect(await (await shared.engine.start(held)).result()).toEqual(range(COUNT));
    await expectNoCommitPast100MB();
  });
});
