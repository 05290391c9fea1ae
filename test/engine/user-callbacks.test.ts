import { merge, workflow } from "millrace";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { anyDatabase, eitherDatabase } from "../support/databases.js";
import { engineWith, recordingLogger, refusal, sharedEngine } from "../support/engines.js";

const host = z.string().transform((text) => new URL(text).host);
const broken = () => {
  throw new Error("broken callback");
};

eitherDatabase((database) => {
  const shared = sharedEngine(database);
  let count = 0;

  test("a schema that throws refuses a start, a signal and a child as bad input", async () => {
    const fetcher = workflow({ id: "fetcher", input: host, signals: { moved: host } }, (start) =>
      start.waitForSignal("hold", "moved"),
    );
    const parent = await shared.add(
      workflow({ id: "parent" }, (start) => {
        const called = start.map("url", () => "no url").subWorkflow("fetch", fetcher);
        return merge(
          called.discard(),
          called.errors.map("why", (_, ctx) => ctx.metadata["failure.message"]),
        );
      }),
    );
    await expect(shared.engine.start(fetcher, "no url")).rejects.toEqual(refusal("BAD_INPUT", "Invalid URL"));
    const run = await shared.engine.start(fetcher, "https://example.com");
    await expect(run.signal("moved", { data: "no url" })).rejects.toEqual(
      refusal("BAD_INPUT", "Invalid URL"),
    );
    expect(await (await shared.engine.start(parent)).result()).toContain("does not fit its schema");
  });

  test("input whose toJSON throws is bad input", async () => {
    const any = await shared.add(workflow({ id: "any" }, (start) => start));
    await expect(shared.engine.start(any, { a: { toJSON: broken } })).rejects.toEqual(
      refusal("BAD_INPUT", "broken callback"),
    );
  });

  test.each([
    ["a BigInt", () => 1n],
    ["NaN", () => Number.NaN],
    ["a Map", () => new Map()],
    ["a Promise", async () => broken()],
  ])("a concurrency key that is %s is refused, rather than shared with others", async (what, key) => {
    const keyed = workflow(
      { id: `keyed-${++count}`, concurrency: { limit: 1, key: key as never } },
      (start) => start,
    );
    await expect(shared.engine.start(await shared.add(keyed))).rejects.toEqual(refusal("BAD_INPUT", what));
  });

  const order = z.object({ n: z.number() });
  test.each([
    ["a default", order.default({ n: 5 }), { n: 5 }],
    ["a default beside optional fields", order.partial().default({ n: 5 }), { n: 5 }],
    ["an optional object", order.optional(), null],
    ["void", z.void(), null],
    ["defaults for its fields", z.object({ n: z.number().default(5) }), { n: 5 }],
    ["no constraint", z.unknown(), {}],
  ])("a start without input, and its restart, work with a schema that has %s", async (_, input, expected) => {
    const built = workflow({ id: `optional-${++count}`, input: input as z.ZodUnknown }, (start) => start);
    const run = await shared.engine.start(await shared.add(built));
    expect(await run.result()).toEqual(expected);
    expect(await (await run.restart()).result()).toEqual(expected);
  });
});

test.each([
  ["throws", broken],
  ["rejects", async () => broken()],
])("a logger that %s stops nothing, and is reported once", async (_, log) => {
  const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const flaky = workflow({ id: "flaky" }, (start) =>
    start.step("work", (_, { attempt }) => (attempt === 1 ? broken() : "done"), { retry: { backoff: 0 } }),
  );
  const logger = { debug: log, info: log, warn: log, error: log };
  const engine = await engineWith({ ...(await anyDatabase.create()), workflows: [flaky], logger });
  for (const _ of [1, 2]) expect(await (await engine.start(flaky)).result()).toBe("done");
  expect(warned.mock.calls).toEqual([[expect.stringContaining("logger"), expect.anything()]]);
  warned.mockRestore();
});

test("a listener for workflows that throws stops no deploy", async () => {
  const engine = await engineWith({ ...(await anyDatabase.create()), logger: recordingLogger() });
  engine.operations.onWorkflowsChange(broken);
  const late = workflow({ id: "late" }, (start) => start.map("one", () => 1));
  await engine.operations.load([late]);
  expect(await (await engine.start(late)).result()).toBe(1);
});
