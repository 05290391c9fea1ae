import type { StandardSchemaV1 as Schema } from "@standard-schema/spec";
import { workflow } from "millrace";
import { createTestEngine, hang } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { engineOn } from "../../server/engine/create-engine.js";
import { startParts } from "../../server/engine/start-stop.js";
import { eitherDatabase, withPostgres } from "../support/databases.js";
import {
  abortedOn,
  collect,
  engineWith,
  eventsOf,
  eventually,
  gate,
  range,
  recordingLogger,
  refusal,
  sharedEngine,
} from "../support/engines.js";

const signals = { ok: null };

/** A workflow that waits, and then gives the name of its last step. */
const ending = (id: string, last: string, options = {}) =>
  workflow({ id, signals, ...options }, (start) =>
    start.waitForSignal("approve", "ok").step(last, () => last),
  );

const unsafely = (id: string, options = {}) =>
  workflow({ id, signals, ...options }, (start) =>
    start.filter("valid", () => true).waitForSignal("approve", "ok"),
  );

const nightly = (workflowId: string) => ({
  workflowId,
  schedules: [{ cron: "0 2 * * *" }],
  nodes: [
    { nodeId: "in", type: "API_TRIGGER" },
    { nodeId: "out", type: "RESULT_TERMINAL" },
  ],
  edges: [{ source: "in", target: "out" }],
});

eitherDatabase((database) => {
  const logger = recordingLogger();
  const shared = sharedEngine(database, { logger });

  test("50 waiting orders follow a deploy that adds a step, renames one and removes one", async () => {
    const location = await database.create();
    const keys: string[] = [];
    const input = z.object({ n: z.number() });
    const noted = (name: string) => (_: unknown, ctx: { idempotencyKey: string }) => {
      keys.push(ctx.idempotencyKey);
      return { [name]: true };
    };
    const before = workflow({ id: "order", input, signals }, (start) =>
      start
        .assign("price", noted("priced"))
        .waitForSignal("approve", "ok")
        .assign("fax", noted("faxed"))
        .assign("ship", noted("shipped")),
    );
    const after = workflow({ id: "order", input, signals, renamed: { price: "quote" } }, (start) =>
      start
        .assign("quote", noted("quoted"))
        .waitForSignal("approve", "ok")
        .assign("ship", noted("shipped"))
        .assign("mail", noted("mailed")),
    );
    const old = await createTestEngine({ ...location, workflows: [before] });
    const started = await Promise.all(range(50).map((n) => old.start(before, { n })));
    await old.settle();
    await old.close();

    const engine = await engineWith({ ...location, workflows: [after] });
    const runs = started.map(({ id }) => engine.get(after, id));
    const [first] = runs as [(typeof runs)[number]];
    expect((await first.output("quote")).edges).toHaveLength(1);
    const followed = collect(first.events());
    await Promise.all(runs.map((run) => run.signal("ok")));
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual(
      range(50).map((n) => ({ n, priced: true, shipped: true, mailed: true })),
    );
    expect([keys.length, new Set(keys).size]).toEqual([150, 150]);
    const cursors = (await first.history({ first: 1000 })).edges.map(({ cursor }) => cursor);
    expect((await followed).map(({ cursor }) => cursor)).toEqual(cursors);
    expect(await engine.metrics()).toContain('millrace_executions_moved_total{workflow="order"} 50');
  });

  test("a step that is fixed and given a retry option is retried under its key, also by its new name", async () => {
    const keys: string[] = [];
    const charge = (_: unknown, ctx: { idempotencyKey: string }) => {
      if (keys.push(ctx.idempotencyKey) < 3) throw new Error("down");
      return "paid";
    };
    const run = await shared.engine.start(
      await shared.add(workflow({ id: "fixed" }, (start) => start.step("charge", charge))),
    );
    await run.awaitEnd();
    const fixed = await shared.add(
      workflow({ id: "fixed", renamed: { charge: "pay" } }, (start) =>
        start.tap("log", () => {}).step("pay", charge, { retry: {} }),
      ),
    );
    const retried = await shared.engine.get(fixed, run.id).retryNode("pay");
    await shared.engine.advance("1s");
    expect([await retried.result(), keys.length, new Set(keys).size]).toEqual(["paid", 3, 1]);
  });

  test("a held execution is shown, keeps its early signals past their time, and goes on after a safe deploy", async () => {
    const twice = (behind: "tap" | "assign", last: string) =>
      workflow({ id: "kept", signals: { ok: null, go: null } }, (start) =>
        (start[behind]("first", () => ({})) as typeof start)
          .waitForSignal("approve", "ok")
          .waitForSignal("release", "go", { keepEarlySignal: "1m" })
          .step(last, () => last),
      );
    const { engine } = shared;
    const run = await engine.start(await shared.add(twice("tap", "old")));
    await engine.settle();
    await run.signal("go");
    await engine.settle();
    await shared.add(twice("assign", "old"));
    expect(await engine.operations.countHeld()).toBe(1);
    expect(await engine.metrics()).toContain("millrace_executions_held 1");
    expect((await engine.operations.executions({ held: true })).edges).toMatchObject([
      { node: { id: run.id } },
    ]);
    expect(logger.lines).toContainEqual(
      expect.objectContaining({
        level: "warn",
        executionId: run.id,
        message: expect.stringMatching(/held.*"first"/),
      }),
    );
    await run.signal("ok");
    await engine.advance("1h");
    await shared.add(twice("tap", "new"));
    expect(await run.result()).toBe("new");
  });

  test("the feed of executions shows a hold and a move", async () => {
    const { engine } = shared;
    const feed = engine.operations.watchExecutions({ workflowId: "fed" });
    const until = (wanted: (execution: { status: string; held: boolean }) => boolean) =>
      eventually(async () => {
        const { value } = await feed.next();
        expect(value && wanted(value)).toBe(true);
      });
    const waiting = until(({ status }) => status === "WAITING");
    const run = await engine.start(await shared.add(ending("fed", "a")));
    await waiting;
    await engine.settle();
    await shared.add(unsafely("fed"));
    await until(({ held }) => held);
    await run.upgrade();
    await until(({ held }) => !held);
    await feed.return();
    await run.cancel();
  });

  test("a held execution ends at its deadline, and frees its slot", async () => {
    const options = { deadline: "1d", concurrency: { limit: 1 } };
    const run = await shared.engine.start(await shared.add(ending("late", "a", options)));
    await shared.engine.advance("1h");
    const next = await shared.engine.start(await shared.add(unsafely("late", options)));
    await shared.engine.advance("23h");
    expect(await run.summary()).toMatchObject({
      status: "TIMED_OUT",
      held: false,
      error: { message: expect.stringContaining("still held") },
    });
    expect([await next.status(), await run.waits()]).toEqual(["WAITING", []]);
    await next.cancel();
  });

  test("a signal that only the new graph knows is taken, and checked by its schema", async () => {
    const run = await shared.engine.start(await shared.add(ending("asks", "a")));
    await shared.engine.settle();
    const next = await shared.add(
      workflow({ id: "asks", signals: { ...signals, size: z.string().transform(Number) } }, (start) =>
        start
          .waitForSignal("approve", "ok")
          .waitForSignal("measure", "size")
          .step("a", (_, ctx) => ctx.metadata["signal.data"]),
      ),
    );
    await shared.engine.get(next, run.id).signal("size", { data: "7" });
    await run.signal("ok");
    expect(await run.result()).toBe(7);
  });

  test("a signal that the new schema refuses holds the execution, whether it was taken or is early", async () => {
    const asking = (size: z.ZodType, last: string) =>
      workflow({ id: "sized", signals: { ...signals, size } }, (start) =>
        start
          .waitForSignal("first", "ok")
          .waitForSignal("measure", "size")
          .sleep("pause", "1d")
          .step(last, () => last),
      );
    const old = await shared.add(asking(z.string(), "a"));
    const [taken, early] = [await shared.engine.start(old), await shared.engine.start(old)];
    for (const run of [taken, early]) await run.signal("size", { data: "secret" });
    await taken.signal("ok");
    await shared.engine.settle();
    await shared.add(asking(z.number(), "b"));
    await shared.engine.settle();
    for (const run of [taken, early])
      expect(await run.blockedBy()).toMatch(/signal "size" of node "measure" refuses/);
    for (const run of [taken, early])
      expect(await run.cancel()).toMatchObject({ status: "CANCELLED", held: false });
  });

  test("a held execution takes a signal whose schema no server has, and that schema parses it later", async () => {
    const size = z
      .string()
      .refine((text) => text !== "0")
      .transform(Number);
    const measuring = (revision: number) =>
      workflow({ id: "late-schema", revision, signals: { size: revision === 1 ? size : null } }, (start) =>
        start.waitForSignal("measure", "size").step("read", (_, ctx) => ctx.metadata["signal.data"]),
      );
    const { engine } = shared;
    const old = await shared.add(measuring(1));
    const [good, bad] = [await engine.start(old), await engine.start(old)];
    await engine.settle();
    await engine.operations.load([measuring(2)], { replaceAll: true });
    await expect(good.signal("size", { data: 7 })).rejects.toEqual(refusal("BAD_INPUT"));
    await good.signal("size", { data: "7" });
    await bad.signal("size", { data: "0" });
    await shared.add(old);
    await engine.settle();
    expect(await eventsOf(bad, "SignalExpired")).toHaveLength(1);
    await bad.signal("size", { data: "1", idempotencyKey: "corrected" });
    expect([await good.result(), await bad.result()]).toEqual([7, 1]);
    expect(await eventsOf(good, "SignalTaken")).toEqual([expect.not.objectContaining({ sent: "7" })]);
  });

  const paying = (id: string, pay: Schema, options = {}) =>
    workflow({ id, signals: { ok: null, pay }, ...options }, (start) =>
      start
        .waitForSignal("approve", "ok")
        .waitForSignal("payment", "pay")
        .step("read", (_, ctx) => ctx.metadata["signal.data"]),
    );

  test.each<[string, Schema, unknown, unknown]>([
    ["coerced", z.coerce.number(), "5", 5],
    ["any-case", z.string().regex(/^[a-z]+$/i), "ABC", "ABC"],
    [
      "letters",
      z
        .string()
        .regex(/^\p{L}+$/u)
        .nullable(),
      "Zoë",
      "Zoë",
    ],
    ["trimmed", z.string().trim().max(3), " ABC ", "ABC"],
    ["caught", z.object({ n: z.number().catch(0) }), { n: "x" }, { n: 0 }],
  ])(
    "a held execution takes a signal that its schema takes and its JSON Schema does not: %s",
    async (id, schema, data, parsed) => {
      const old = await shared.add(paying(id, schema));
      const run = await shared.engine.start(old);
      await shared.engine.settle();
      await shared.engine.operations.load([paying(id, schema, { revision: 2 })], { replaceAll: true });
      await run.signal("pay", { data });
      await shared.add(old);
      await run.signal("ok");
      expect(await run.result()).toEqual(parsed);
    },
  );

  test("a schema that gives no JSON Schema does not stand in for another", async () => {
    const needing = (key: string) => ({
      "~standard": {
        version: 1 as const,
        vendor: "test",
        validate: (value: unknown) =>
          key in Object(value) ? { value } : { issues: [{ message: `Needs ${key}` }] },
      },
    });
    const old = await shared.add(paying("opaque", needing("n")));
    const run = await shared.engine.start(old);
    await shared.engine.settle();
    await shared.add(
      workflow({ id: "opaque", signals: { pay: needing("iban") } }, (start) =>
        start.waitForSignal("other", "pay").step("read", () => 0),
      ),
    );
    await run.signal("pay", { data: { iban: "x" }, idempotencyKey: "wrong" });
    await run.signal("pay", { data: { n: 1 }, idempotencyKey: "right" });
    await shared.add(old);
    await run.signal("ok");
    expect(await run.result()).toEqual({ n: 1 });
  });

  test("a schema that now converts a stored value holds the execution, and an upgrade parses its kept signals anew", async () => {
    const { engine } = shared;
    const [text, cents] = [
      z.object({ n: z.string() }),
      z.object({ n: z.coerce.number().transform((n) => n * 100) }),
    ];
    const [byInput, bySignal] = [
      await engine.start(await shared.add(paying("converted-input", text, { input: text })), {
        n: "5",
      } as never),
      await engine.start(await shared.add(paying("converted-signal", text))),
    ];
    await bySignal.signal("pay", { data: { n: "5" } });
    await engine.settle();
    await engine.operations.load([
      paying("converted-input", text, { input: cents }),
      paying("converted-signal", cents),
    ]);
    await engine.settle();
    for (const run of [byInput, bySignal]) expect(await run.blockedBy()).toContain("changes the value at n");
    await bySignal.upgrade();
    await bySignal.signal("ok");
    expect(await bySignal.result()).toEqual({ n: 500 });
  });

  test("a changed schema is run on a signal as it was sent, and a computed default is no change", async () => {
    const counting = (more: object) =>
      workflow(
        {
          id: "as-sent",
          input: z.object({ id: z.number().default(Math.random) }),
          signals: { size: z.object({ n: z.string().transform(Number), ...more }) },
        },
        (start) =>
          start
            .waitForSignal("measure", "size")
            .sleep("pause", "1h")
            .step("done", () => "done"),
      );
    const [stays, moves] = [
      await shared.engine.start(await shared.add(counting({}))),
      await shared.engine.start(counting({})),
    ];
    await stays.signal("size", { data: { n: "7" } });
    await shared.engine.settle();
    await shared.add(counting({}));
    await shared.engine.advance("1h");
    await moves.signal("size", { data: { n: "7" } });
    await shared.engine.settle();
    await shared.add(counting({ note: z.string().optional() }));
    await shared.engine.advance("1h");
    for (const [count, run] of [stays, moves].entries())
      expect([await run.status(), (await eventsOf(run, "ExecutionMoved")).length]).toEqual([
        "SUCCESS",
        count,
      ]);
  });

  test("a held execution in the queue is passed over", async () => {
    const { engine } = shared;
    const limited = (revision: number) => ending("passed-over", "a", { revision, concurrency: { limit: 1 } });
    const [first, held] = [await engine.start(await shared.add(limited(1))), await engine.start(limited(1))];
    await engine.settle();
    await engine.operations.load([limited(2)], { replaceAll: true });
    const next = await engine.start(limited(2));
    expect(await next.blockedBy()).toContain(`The held execution ${first.id}`);
    await first.cancel();
    await engine.settle();
    expect([await held.status(), await next.status()]).toEqual(["QUEUED", "WAITING"]);
    await Promise.all([held.cancel(), next.cancel()]);
  });

  test("a parent starts the revision of its child that it was built with, and a JSON parent the current one", async () => {
    const child = (revision: number) =>
      workflow({ id: "child", revision }, (start) => start.map("which", () => revision));
    const parent = workflow({ id: "parent" }, (start) =>
      start.subWorkflow("call", child(1), { singleResult: true }),
    );
    const nodes = parent.definition.nodes.map((node) =>
      node.config ? { ...node, config: { workflowId: "child", singleResult: true } } : node,
    );
    const json = { ...parent.definition, workflowId: "json-parent", nodes };
    await shared.engine.operations.load([parent, child(2)]);
    await shared.engine.operations.deploy(json);
    expect(await (await shared.engine.start(parent)).result()).toBe(1);
    expect(await (await shared.engine.start(json)).result()).toBe(2);
  });

  test("a parent from before parents named a revision is not held by its unchanged source", async () => {
    const child = workflow({ id: "second", revision: 2, signals }, (start) =>
      start.waitForSignal("approve", "ok"),
    );
    const parent = workflow({ id: "early" }, (start) =>
      start.subWorkflow("call", child).step("done", () => "done"),
    );
    const nodes = parent.definition.nodes.map((node) =>
      node.nodeId === "call" ? { ...node, config: { workflowId: "second", timeoutSeconds: null } } : node,
    );
    const run = await shared.engine.start(
      await shared.add({ ...parent, definition: { ...parent.definition, nodes } }),
    );
    await shared.engine.settle();
    await shared.add(parent);
    const [started] = (await shared.engine.operations.executions({ parentId: run.id })).edges;
    await shared.engine.get(child, started?.node.id as string).signal("ok");
    expect([await run.result(), (await eventsOf(run, "ExecutionMoved")).length]).toEqual(["done", 1]);
  });

  test("a parent names a held child, keeps its child through a move, and cancels it when that node runs again", async () => {
    const parent = (child: ReturnType<typeof ending>, last: string) =>
      workflow({ id: "outer" }, (start) => start.subWorkflow("call", child).step(last, () => last));
    const { engine } = shared;
    const run = await engine.start(await shared.add(parent(ending("inner", "a"), "old")));
    await engine.settle();
    await shared.add(parent(unsafely("inner") as never, "new"));
    await engine.settle();
    expect(await run.blockedBy()).toMatch(/Its child .* is held/);
    await run.upgrade();
    await run.upgrade({ from: "call" });
    await engine.settle();
    const children = (await engine.operations.executions({ parentId: run.id })).edges.map(({ node }) => node);
    expect(children.map(({ status }) => status)).toEqual(["WAITING", "CANCELLED"]);
    await engine.operations.signal({ executionId: children[0]?.id as string, name: "ok" });
    expect(await run.result()).toBe("new");
  });

  test("removing a workflow is refused while executions are unfinished, unless it may cancel them, and keeps the history", async () => {
    const { operations } = shared.engine;
    const removed = await shared.add(ending("removed", "a"));
    const run = await shared.engine.start(removed);
    await expect(operations.removeWorkflow("removed")).rejects.toEqual(refusal("HAS_UNFINISHED", run.id));
    expect(await operations.removeWorkflow("removed", { cancel: true })).toMatchObject({ cancelled: 1 });
    expect([await run.status(), await operations.workflow("removed")]).toEqual(["CANCELLED", null]);
    for (const refused of [
      () => shared.engine.start(removed),
      () => run.restart("a"),
      () => operations.removeWorkflow("removed"),
    ])
      await expect(refused()).rejects.toEqual(refusal("NOT_FOUND"));
    await shared.add(removed);
    expect(await operations.workflow("removed")).not.toBeNull();
  });

  test("the schedules of a file that is gone stop, and those deployed through the API go on until they are removed", async () => {
    const engine = await engineWith({ ...(await database.create()), workflows: [nightly("file")] });
    await engine.operations.deploy(nightly("api"));
    await engine.operations.load([], { replaceAll: true });
    await engine.advance("2d");
    await engine.operations.removeWorkflow("api");
    await engine.advance("2d");
    const counts = ["file", "api"].map((workflowId) => engine.operations.countExecutions({ workflowId }));
    expect(await Promise.all(counts)).toEqual([0, 2]);
  });
});

withPostgres((database) => {
  const currentOn = async (engine: Awaited<ReturnType<typeof engineWith>>, id: string) =>
    (await engine.operations.workflow(id))?.definition.nodes.at(-2)?.nodeId;

  test("an execution stays on its graph while any worker has it, and a rollback takes effect once the newer servers are gone", async () => {
    const location = { ...(await database.create()), parkAfterMs: 0 };
    const [old, next] = [ending("rolling", "old"), ending("rolling", "new")];
    const observer = await engineWith({ ...location, worker: false });
    const first = await engineWith({ ...location, workflows: [old] });
    const [stays, moves] = [await first.start(old), await first.start(old)];
    const second = await engineWith({ ...location, workflows: [next] });
    await second.get(next, stays.id).signal("ok");
    expect(await stays.result()).toBe("old");

    await first.close();
    await (await createTestEngine({ ...location, workflows: [old] })).close();
    await second.get(next, moves.id).signal("ok");
    expect(await second.get(next, moves.id).result()).toBe("new");
    await eventually(async () => expect(await currentOn(observer, "rolling")).toBe("new"));

    const back = await second.start(next);
    await engineWith({ ...location, workflows: [old] });
    await second.close();
    await eventually(async () => expect(await currentOn(observer, "rolling")).toBe("old"));
    await observer.get(old, back.id).signal("ok");
    expect(await observer.get(old, back.id).result()).toBe("old");
  });

  test("a version from the API stays current when a replica restarts, and until a worker loads a newer one", async () => {
    const location = await database.create();
    const file = (id: string) => ({ ...nightly("both"), schedules: undefined, deadlineMs: id.length * 1000 });
    const deadlineOn = async (workflows: ReturnType<typeof file>[]) =>
      (await (await engineWith({ ...location, workflows })).operations.workflow("both"))?.definition
        .deadlineMs;
    const engine = await engineWith({ ...location, workflows: [file("a")] });
    await engine.operations.deploy(file("bb"));
    expect([await deadlineOn([file("a")]), await deadlineOn([file("ccc")])]).toEqual([2000, 3000]);
  });

  test("a temporary server runs only its own executions, and does not make its graph older", async () => {
    const location = { ...(await database.create()), logger: recordingLogger() };
    const [old, next] = [ending("beside", "old"), ending("beside", "new")];
    const temporary = await engineOn(
      await startParts({ ...location, workflows: [next] }, { role: "temporary" }),
    );
    onTestFinished(() => temporary.close());
    const worker = await engineWith({ ...location, workflows: [old] });
    await worker.operations.load([next]);
    const { id } = await worker.start(next);
    await worker.settle();
    await worker.operations.load([ending("beside", "newest")]);
    const own = await temporary.start(next);
    for (const each of [id, own.id]) await temporary.get(next, each).signal("ok");
    expect([await worker.get(next, id).result(), await own.result()]).toEqual(["newest", "new"]);
  });

  test("an upgrade through one server has another park the execution", async () => {
    const location = await database.create();
    const owner = await engineWith({ ...location, workflows: [ending("idle", "a")], parkAfterMs: 3_600_000 });
    const api = await engineWith({ ...location, worker: false });
    const run = await owner.start(ending("idle", "a"));
    await owner.settle();
    await api.operations.upgrade(run.id, "approve");
    expect(await eventsOf(run, "ExecutionMoved")).toMatchObject([{ byHand: true, fromNodeId: "approve" }]);
  });

  test("a hold is lifted although the graph that caused it came and went during a review", async () => {
    const location = { ...(await database.create()), logger: recordingLogger(), parkAfterMs: 0 };
    const slow = gate();
    const old = ending("brief", "old", { input: z.number() });
    const first = await createTestEngine({ ...location, workflows: [old] });
    const [{ id }] = [await first.start(old, 1), await first.start(old, 2)];
    await first.settle();
    await first.close();
    const input = z
      .number()
      .min(0)
      .refine(async (n) => n === 1 || slow.opened.then(() => true));
    const engine = await engineWith({ ...location, workflows: [ending("brief", "new", { input })] });
    const unsafe = await createTestEngine({ ...location, workflows: [unsafely("brief")] });
    expect(await unsafe.operations.countHeld()).toBe(2);
    await unsafe.close();
    slow.open();
    expect([await engine.operations.countHeld(), await engine.operations.blockedBy(id)]).toEqual([0, null]);
  });

  test("an aborted execution is resumed on its own graph only when asked, and then moves", async () => {
    const location = await database.create();
    const before = workflow({ id: "cut" }, (start) => start.step("charge", (_, ctx) => hang(ctx)));
    const after = workflow({ id: "cut" }, (start) =>
      start.step("charge", (_, ctx) => ctx.idempotencyKey).map("receipt", (key) => ({ key })),
    );
    const id = await abortedOn({ ...location, workflows: [before] }, before);
    const run = (await engineWith({ ...location, workflows: [after] })).get(after, id);
    await expect(run.resume()).rejects.toEqual(refusal("DEFINITION_CHANGED"));
    await expect(run.upgrade()).rejects.toEqual(refusal("CANNOT_UPGRADE", "Resume it"));
    const resumed = await run.resume({ onStartedVersion: true });
    expect(await resumed.result()).toEqual({ key: `${id}-1-2` });
    expect(await eventsOf(resumed, "ExecutionMoved")).toHaveLength(1);
  });

  test("one application's retention and auto-resume leave another's namespace alone", async () => {
    const location = await database.create();
    const pay = workflow({ id: "pay", namespace: "shop" }, (start) =>
      start.step("charge", (input, ctx) => (input === "hang" ? hang(ctx) : 1)),
    );
    const aborted = await abortedOn({ ...location, workflows: [pay] }, pay, "hang");
    const shop = await engineWith({ ...location, workflows: [pay] });
    const paid = await shop.start(pay);
    const post = workflow({ id: "post", namespace: "blog" }, (start) => start);
    const blog = await engineWith({
      ...location,
      workflows: [post],
      autoResume: true,
      retention: { maxAgeMs: 1 },
    });
    const posted = await blog.start(post);
    await Promise.all([paid.result(), posted.result()]);
    await blog.advance("1h");
    expect(await blog.operations.execution(posted.id)).toBeNull();
    expect([await paid.status(), await shop.operations.execution(aborted)]).toMatchObject([
      "SUCCESS",
      { continuedAsId: null },
    ]);
  });
});
