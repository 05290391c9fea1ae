import fc from "fast-check";
import { join, type Stream, workflow } from "millrace";
import { createClient } from "millrace/client";
import { type ExecutionHandle, serve } from "millrace/server";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { anyEdit, applyEdit, type Edit, largeValue, noise, textsAfter } from "../payloads/edits.js";
import { eitherDatabase, query, withPostgres } from "../support/databases.js";
import { collect, engineWith, eventually, range, recordingLogger } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";

const texts = (values: readonly unknown[]) => values.map((value) => JSON.stringify(value));
const payloadsOf = async (run: Pick<ExecutionHandle, "output">, nodeId: string) =>
  (await run.output(nodeId, { first: 1000 })).edges.map(({ node }) => node.payload);

eitherDatabase((database) => {
  test("random payloads and edits come back exactly: live, after a restart, in a fork and through the API", async () => {
    const EDITS = 9;
    const samples = fc.sample(
      fc.tuple(largeValue, fc.array(anyEdit, { minLength: EDITS, maxLength: EDITS })),
      {
        seed: 15,
        numRuns: IS_LONG ? 300 : 25,
      },
    );
    const cases = samples.map(([first, edits]) => ({ first, edits, expected: textsAfter(first, edits) }));
    let isBroken = true;
    const workflows = cases.map(({ edits }, index) => {
      const edit = (number: number) => (value: unknown) => applyEdit(value, edits[number] as Edit) ?? null;
      const child = workflow({ id: `child-${index}`, input: z.unknown() }, (start) =>
        start.step("edit", edit(3)),
      );
      return workflow({ id: `edits-${index}`, input: z.unknown(), signals: { go: null } }, (start) =>
        start
          .step("1", edit(0))
          .map("2", edit(1))
          .tap("spoil", (value) => void applyEdit(value, { ...(edits[0] as Edit), inPlace: true }))
          .step("3", edit(2))
          .subWorkflow("4", child, { singleResult: true })
          .waitForSignal("hold", "go")
          .step("5", edit(4))
          .loop("8", (value, { idempotencyKey }) => edit(4 + Number(idempotencyKey.split(".")[1]))(value), {
            until: (_, { iterationCount }) => iterationCount === 3,
            maxIterations: 3,
          })
          .step("9", (value) => (isBroken ? Promise.reject(new Error("Broken")) : edit(8)(value))),
      );
    });
    const options = { ...(await database.create()), workflows, logger: recordingLogger() };
    const first = await engineWith(options);
    const ids = await Promise.all(
      workflows.map(async (built, index) => (await first.start(built, cases[index]?.first)).id),
    );
    await first.settle();
    await first.close();

    const server = await serve({ ...options, port: 0 });
    onTestFinished(() => server.close());
    const client = createClient({ url: `${server.url}/graphql` });
    const origins = ids.map((id) => client.get(id));
    for (const [index, origin] of origins.entries()) {
      const [wait] = await server.engine.operations.waits(origin.id);
      const held = await server.engine.operations.heldMessage(wait as never);
      expect(JSON.stringify(held.payload)).toBe(cases[index]?.expected[4]);
      await origin.signal("go");
    }
    await Promise.all(origins.map((origin) => origin.awaitEnd()));
    isBroken = false;
    const check = async (origin: ExecutionHandle, index: number) => {
      const retry = await origin.retryNode("9");
      const result = await retry.result();
      const numbers = [1, 2, 3, 4, 5, 8];
      const outputs = await Promise.all(numbers.map((number) => payloadsOf(retry, String(number))));
      const seen = texts([await retry.input(), ...outputs.flat(), result]);
      expect(seen).toEqual([0, ...numbers, 9].map((number) => cases[index]?.expected[number]));
    };
    await Promise.all(origins.map(check));
  });

  test("large metadata reaches every item, function and reader, and none can change it for another", async () => {
    const data = { text: noise(5000), tags: ["a"] };
    const built = workflow({ id: "meta", signals: { go: z.custom<typeof data>() } }, (start) =>
      start
        .waitForSignal("hold", "go")
        .split("each", () => range(3))
        .tap("spoil", (_, { metadata }) => void metadata["signal.data"].tags.push("spoiled"), {
          retry: { maxAttempts: 2 },
        })
        .sleep("nap", "1h")
        .map("read", (_, { metadata }) => [metadata.note, metadata["signal.data"]]),
    );
    const options = { ...(await database.create()), workflows: [built], parkAfterMs: 0 };
    const engine = await engineWith(options);
    const note = noise(3000, "note");
    const run = await engine.start(built, undefined, { metadata: { note } });
    await run.signal("go", { data });
    await engine.advance("4h");
    expect(await run.results()).toEqual(Array(3).fill([note, data]));
    for (const _ of range(2)) {
      const messages = (await run.output("nap")).edges.map(
        ({ node }) => node.metadata["signal.data"] as typeof data,
      );
      expect(messages).toEqual(Array(3).fill(data));
      messages[0]?.tags.push("spoiled");
    }
  });
});

withPostgres((database) => {
  const DOCUMENT = 100_000;
  const document = { id: 1, text: noise(DOCUMENT) };
  const input = z.custom<typeof document>();
  const counted = (given: typeof document) => ({ ...given, id: given.id + 1 });
  const counter = workflow(
    { id: "counter", input: z.object({ text: z.string(), id: z.number() }) },
    (start) => start.step("count", counted),
  );

  async function storedChars(databaseUrl: string) {
    const columns = {
      executions: "length(input) + coalesce(length(parsed_input), 0)",
      journal: "length(entries) + length(head)",
      shared_values: "length(content)",
      waits: "length(message)",
    };
    const sums = Object.entries(columns).map(
      ([table, size]) => `(select coalesce(sum(${size}), 0) from millrace.${table})`,
    );
    return (await query(databaseUrl, `select (${sums.join(" + ")})::int as chars`))[0]?.chars as number;
  }

  const twenty = (start: Stream<typeof document>, add: (stream: typeof start, id: string) => typeof start) =>
    range(20).reduce((stream, index) => add(stream, `n${index}`), start);

  test.for<[string, (start: Stream<typeof document>) => Stream<unknown>]>([
    ["steps", (start) => twenty(start, (stream, id) => stream.step(id, counted))],
    [
      "items take from the input, and a gather",
      (start) =>
        start
          .split("each", () => range(20))
          .step("add", (n, ctx) => ({ n, input: ctx.input }))
          .gather("all"),
    ],
    [
      "results of children",
      (start) => start.split("each", (given) => Array(20).fill(given)).subWorkflow("child", counter),
    ],
    [
      "iterations",
      (start) => start.loop("count", counted, { until: ({ id }) => id > 20, maxIterations: 20 }),
    ],
    [
      "children",
      (start) => twenty(start, (stream, id) => stream.subWorkflow(id, counter, { singleResult: true })),
    ],
    [
      "waits, between which it parks",
      (start) =>
        twenty(start, (stream, id) =>
          stream
            .waitForSignal(`wait-${id}`, "go" as never, { timeout: "1h", onTimeout: "CONTINUE" })
            .step(id, counted),
        ),
    ],
    [
      "items",
      (start) =>
        start.split("each", (given) => range(20).map((index) => ({ index, given }))).tap("tap", () => {}),
    ],
    [
      "joined branches",
      (start) =>
        join("all", Object.fromEntries(range(20).map((n) => [`n${n}`, start.step(`n${n}`, counted)]))),
    ],
  ])("a document that 20 %s carry is stored once", async ([, build]) => {
    const { databaseUrl } = await database.create();
    const built = workflow({ id: "carry", input, signals: { go: null } }, (start) => build(start as never));
    const engine = await engineWith({ databaseUrl, workflows: [built], parkAfterMs: 0 });
    const run = await engine.start(built, document);
    await engine.advance("21h");
    expect(JSON.stringify(await run.results())).toContain(document.text);
    expect(await storedChars(databaseUrl)).toBeLessThan(1.6 * DOCUMENT);
  });

  test("retries store no second journal, and each keeps all of it when retention deletes those before it", async () => {
    const { databaseUrl } = await database.create();
    const failsAt = [700, 1400];
    const built = workflow({ id: "import", input }, (start) =>
      start
        .assign("more", () => ({ more: noise(5000) }))
        .split("each", () => range(2000).map((index) => ({ index, text: noise(100, index) })))
        .step("save", ({ index }, ctx) => {
          if (index === failsAt[0]) throw new Error(`Broken at ${failsAt.shift()}`);
          return index + ctx.input.id;
        }),
    );
    const options = { databaseUrl, workflows: [built], logger: recordingLogger() };
    const engine = await engineWith(options);
    const origin = await engine.start(built, document);
    await origin.awaitEnd();
    const before = await storedChars(databaseUrl);
    const middle = await origin.retryNode("save");
    await middle.awaitEnd();
    const last = await middle.retryNode("save");
    expect(await last.results()).toEqual(range(2000).map((index) => index + 1));
    const own = `select sum(length(entries))::int as chars from millrace.journal where node < 3 and execution_id <> '${origin.id}'`;
    expect((await query(databaseUrl, own))[0]?.chars).toBeLessThan(before / 10);
    const events = await collect(last.events());
    await engine.close();

    const count = async (table: string) => (await query(databaseUrl, `select from millrace.${table}`)).length;
    for (const maxRuns of [2, 1]) {
      const keeping = await engineWith({ ...options, retention: { maxRuns } });
      await keeping.advance("1h");
      const kept = keeping.get(built, last.id);
      expect([await kept.input(), await collect(kept.events())]).toEqual([document, events]);
      await keeping.close();
    }
    expect([await count("executions"), await count("journal_links")]).toEqual([1, 0]);

    await (await engineWith({ ...options, retention: { maxAgeMs: 1000 } })).advance("1d");
    await eventually(async () =>
      expect(await Promise.all(["executions", "journal", "shared_values"].map(count))).toEqual([0, 0, 0]),
    );
  });

  test("a parent keeps the result of a child that was restarted from its beginning, and then deleted", async () => {
    const { databaseUrl } = await database.create();
    const child = workflow({ id: "child", input, signals: { go: null } }, (start) =>
      start.waitForSignal("hold", "go").step("count", counted),
    );
    const parent = workflow({ id: "parent" }, (start) =>
      start.map("make", () => document).subWorkflow("child", child, { singleResult: true }),
    );
    const first = await engineWith({ databaseUrl, workflows: [parent] });
    const run = await first.start(parent, { other: noise(500) });
    await first.settle();
    const [{ node: started }] = (await first.operations.executions({ parentId: run.id })).edges as [never];
    await (await first.get(child, (started as { id: string }).id).restart()).signal("go");
    await run.awaitEnd();
    await first.close();
    await query(databaseUrl, "delete from millrace.executions where parent_id is not null");
    expect(await (await engineWith({ databaseUrl })).get(parent, run.id).result()).toEqual(counted(document));
  });
});
