import { join, merge, type Stream, type Workflow, type WorkflowTypes, workflow } from "millrace";
import { createTestEngine } from "millrace/testing";
import * as v from "valibot";
import { afterAll, expect, test } from "vitest";
import { z } from "zod";
import { anyDatabase } from "../support/databases.js";

const engine = await createTestEngine({ ...(await anyDatabase.create()), workflows: [] });
afterAll(() => engine.close());

async function start<Types extends WorkflowTypes>(built: Workflow<Types>, input: Types["input"]) {
  await engine.operations.load([built]);
  return engine.start(built as Workflow, input);
}

async function resultsOf<Types extends WorkflowTypes>(built: Workflow<Types>, input: Types["input"]) {
  return (await start(built, input)).results();
}

const numbers = (id: string) => ({
  id,
  input: z.array(z.number()),
  signals: { go: z.object({ by: z.string() }) },
});
const labelled = <Payload>(stream: Stream<Payload>, label: string) =>
  stream.map(`as-${label}`, (payload) => `${label} ${JSON.stringify(payload)}`);

test("tap passes its input on untouched, assign adds to it, and a Date arrives as the string that its type says", async () => {
  const built = workflow(
    { id: "steps", input: v.object({ n: v.pipe(v.string(), v.transform(Number)) }) },
    (s) =>
      s
        .tap("meddle", (payload) => {
          payload.n = -1;
        })
        .assign("stamp", () => ({ at: new Date(0) }))
        .step("read", ({ n, at }, { input, attempt }) => [n, at.slice(0, 4), input.n, attempt]),
  );
  expect(await resultsOf(built, { n: "7" })).toEqual([[7, "1970", 7, 1]]);
  await expect(engine.start(built, { n: 7 as never })).rejects.toMatchObject({
    code: "BAD_INPUT",
    problems: [{ path: "n" }],
  });
});

test("partition, branch and recipients send each message where their functions say", async () => {
  const built = workflow(numbers("routes"), (s) => {
    const { matched, rest } = s.split("each", (all) => all).partition("sign", (n) => n > 0);
    const { huge, big, small } = matched.branch(
      "size",
      { huge: (n) => n > 99, big: (n) => n > 9 },
      { otherwise: "small" },
    );
    const { a, b } = rest.recipients("copies", ["a", "b"], (n) =>
      n === 0 ? ["a", "b"] : n === -1 ? "b" : null,
    );
    const { x, y } = huge.recipients("all", ["x", "y"]);
    return merge(
      ...Object.entries({ big, small, a, b, x, y }).map(([label, stream]) => labelled(stream, label)),
    ).gather("out");
  });
  const [routed] = await resultsOf(built, [100, 10, 1, 0, -1, -2]);
  expect((routed as string[]).toSorted()).toEqual([
    "a 0",
    "b -1",
    "b 0",
    "big 10",
    "small 1",
    "x 100",
    "y 100",
  ]);
});

test("a recipient that is not listed fails the message instead of losing it", async () => {
  const built = workflow(
    { id: "stray" },
    (s) => s.recipients("copies", ["mail"], () => "mial" as never).mail,
  );
  await expect(resultsOf(built, {})).rejects.toThrow(
    'A recipient is not one of this node\'s ports; expected "mail"',
  );
});

test("switch takes any field name, and values that are numbers, booleans or the names of special ports", async () => {
  const input = z.array(z.object({ "it's": z.union([z.string(), z.number(), z.boolean()]).optional() }));
  const built = workflow({ id: "switch", input }, (s) => {
    const ports = s
      .split("each", (all) => all)
      .switch("which", "it's", ["error", "default", 3, true], { otherwise: "other" });
    return merge(
      ...Object.entries(ports).map(([label, stream]) => (stream as Stream).map(label, () => label)),
    ).gather("out");
  });
  const values = [true, "default", 3, "error", "else", undefined];
  expect(
    await resultsOf(
      built,
      values.map((value) => ({ "it's": value })),
    ),
  ).toEqual([["true", "default", "3", "error", "other", "other"]]);
});

test("a join takes merged streams, and two ports of one node", async () => {
  const built = workflow(numbers("joins"), (s) => {
    const { matched, rest } = s.split("each", (all) => all).partition("sign", (n) => n > 0);
    const size = merge(
      matched,
      rest.map("negate", (n) => -n),
    );
    return join("parts", { positive: matched, negative: rest, size }, { partial: true }).gather("out");
  });
  expect(await resultsOf(built, [2, -3])).toEqual([
    [
      { positive: 2, size: 2 },
      { negative: -3, size: 3 },
    ],
  ]);
});

test("a failure ends the execution unless its errors are wired or discarded", async () => {
  const build = (id: "unwired" | "wired" | "discarded") =>
    workflow(numbers(id), (s) => {
      const checked = s
        .split("each", (all) => all)
        .tap("check", (n) => {
          if (n < 0) throw new RangeError("negative");
        });
      if (id === "discarded") checked.errors.discard();
      const handled =
        id === "wired" ? [checked.errors.map("why", (_, ctx) => ctx.metadata["failure.exception"])] : [];
      return merge(checked, ...handled).gather("out");
    });
  await expect(resultsOf(build("unwired"), [1, -1])).rejects.toThrow("negative");
  expect(await resultsOf(build("wired"), [1, -1])).toEqual([[1, "RangeError"]]);
  expect(await resultsOf(build("discarded"), [1, -1])).toEqual([[1]]);
});

test("a wait has no time limit, hands its signal's data on, and fails on a rejection that nothing handles", async () => {
  const built = workflow(numbers("wait"), (s) =>
    join("both", { s, wait: s.waitForSignal("wait", "go") }).map(
      "who",
      (_, ctx) => ctx.metadata["signal.data"].by,
    ),
  );
  const [approved, rejected] = [await start(built, []), await start(built, [])];
  await engine.advance("400d");
  await approved.signal("go", { data: { by: "Kim" } });
  await rejected.signal("go", { decision: "reject", data: { by: "Kim" } });
  expect(await approved.result()).toBe("Kim");
  await expect(rejected.result()).rejects.toThrow("rejected");
});

test("delay paces messages, and sleep holds each for itself", async () => {
  const build = (method: "delay" | "sleep") =>
    workflow(numbers(method), (s) => s.split("each", (all) => all)[method]("hold", "1h"));
  const runs = [await start(build("delay"), [1, 2, 3]), await start(build("sleep"), [1, 2, 3])];
  const statuses = () => Promise.all(runs.map((run) => run.status()));
  await engine.advance("1h");
  expect(await statuses()).toEqual(["WAITING", "SUCCESS"]);
  await engine.advance("2h");
  expect(await statuses()).toEqual(["SUCCESS", "SUCCESS"]);
});

test("a loop feeds a function or a workflow its own result, and fails at its limit unless told otherwise", async () => {
  const double = workflow({ id: "double", input: z.number() }, (s) => s.map("twice", (n) => n * 2));
  const limits = { until: (n: number) => n > 10, maxIterations: 3 };
  const build = (id: string, loop: (s: Stream<number>) => Stream<number>) =>
    workflow({ id, input: z.number() }, loop);

  const strict = build("strict", (s) => s.loop("loop", (n) => n * 2, limits));
  expect(await resultsOf(strict, 2)).toEqual([16]);
  await expect(resultsOf(strict, 1)).rejects.toThrow("limit of 3 iterations");
  expect(
    await resultsOf(
      build("lenient", (s) => s.loop("loop", double, { ...limits, onLimit: "CONTINUE" })),
      1,
    ),
  ).toEqual([8]);
  expect(
    await resultsOf(
      build("streaming", (s) => s.loopStream("loop", double, limits)),
      2,
    ),
  ).toEqual([4, 8, 16]);
});

test("a workflow can be its own child", async () => {
  const factorial = workflow({ id: "factorial", input: z.number() }, (s, self) => {
    const { matched, rest } = s.partition("base", (n) => n <= 1);
    const smaller = rest.map("less", (n) => n - 1).subWorkflow("recurse", self<number>());
    return merge(
      matched,
      smaller.map("times", ({ results: [product = 0] }, { input }) => product * input),
    );
  });
  expect(await resultsOf(factorial, 4)).toEqual([24]);
});

test("node adds any type, with expressions or functions, and reaches its other ports", async () => {
  const built = workflow({ id: "raw", input: z.array(z.object({ name: z.string().optional() })) }, (s) => {
    const checked = s.split("each", (all) => all).node("check", "VALIDATE", { required: ["name"] });
    const mapping = { upper: "payload.name.toUpperCase()", length: ({ name = "" }) => name.length };
    return merge(
      checked.node("shape", "MAPPER", { mode: "PROJECTION", mapping }),
      labelled(checked.port("invalid"), "invalid"),
    ).gather("out");
  });
  expect(await resultsOf(built, [{ name: "kim" }, {}])).toEqual([
    [{ upper: "KIM", length: 3 }, "invalid {}"],
  ]);
});

test("the error for a child's refused input names the fields, and quotes no value or key", async () => {
  const input = v.object({ card: v.number(), limits: v.record(v.string(), v.number()) });
  const child = workflow({ id: "strict-child", input }, (start) => start);
  const parent = workflow({ id: "careless-parent" }, (start) =>
    start.map("unchecked", (payload) => payload as v.InferInput<typeof input>).subWorkflow("child", child),
  );
  await expect(resultsOf(parent, { card: "4111-1111", limits: { "4111-1111": "none" } })).rejects.toThrow(
    /could not be started: The input does not fit its schema at card, limits\[\*\]$/,
  );
});
