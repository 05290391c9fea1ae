import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join, merge, type Stream, workflow } from "millrace";
import { z } from "zod";
import { addOne, type Payload, payload } from "../contender.js";
import { range, repeat, timed } from "../measuring.js";
import { itemsOf } from "../workflows.js";
import type { Case, Surroundings } from "./case.js";

const each = payload();
let made = 0;

type Attend = (executionId: string, size: number, surroundings: Surroundings) => Promise<unknown>;

/** Splits into so many messages, sends them through `build`, and checks that as many come out. */
function through(
  what: string,
  usual: number,
  build: (items: Stream<Payload>) => Stream,
  attend?: Attend,
): Case {
  return {
    what,
    unit: "message",
    usual,
    async run(size, surroundings) {
      const { engine } = surroundings;
      const built = workflow({ id: `through-${++made}`, input: z.number(), signals: { go: null } }, (start) =>
        build(start.split("items", (count) => itemsOf(count, each))).map("one", () => 1),
      );
      await engine.operations.load([built]);
      return timed(async () => {
        const run = await engine.start(built, size);
        await attend?.(run.id, size, surroundings);
        assert.equal((await run.awaitEnd()).error, null);
        assert.equal(await engine.operations.countOutput({ executionId: run.id }), size);
      });
    },
  };
}

const echo = createServer((request, response) => request.pipe(response))
  .listen(0, "127.0.0.1")
  .unref();
await once(echo, "listening");
const echoUrl = `http://127.0.0.1:${(echo.address() as AddressInfo).port}/`;

const child = workflow({ id: "child", input: z.custom<Payload>() }, (start) => start.step("step", addOne));
const threeTimes = {
  until: (_: unknown, { iterationCount }: { iterationCount: number }) => iterationCount >= 3,
  maxIterations: 3,
};

const approveAll: Attend = async (executionId, size, { engine: { operations } }) => {
  for (let left = size; left > 0; ) {
    const waits = await operations.waits(executionId);
    await repeat(waits.length, 8, (index) =>
      operations.signal({ executionId, name: "go", waitId: waits[index]?.id }),
    );
    left -= waits.length;
  }
};

export const NODE_TYPES: Record<string, Case> = {
  splitter: through("SPLITTER and RESULT_TERMINAL, which every row below includes", 10_000, (items) => items),
  step: through("STEP, 256 at once", 10_000, (items) => items.step("step", addOne, { concurrency: 256 })),
  "step-serial": through("STEP, one at a time", 500, (items) => items.step("step", addOne)),
  "step-retry": through("STEP that fails once and is retried", 2000, (items) =>
    items.step("step", (item, { attempt }) => (attempt > 1 ? item : assert.fail()), {
      concurrency: 256,
      retry: { backoff: 1 },
    }),
  ),
  mapper: through("MAPPER", 10_000, (items) => items.map("map", (item) => ({ ...item, seen: true }))),
  filter: through("FILTER", 10_000, (items) => items.filter("filter", ({ count }) => count >= 0)),
  validate: through("VALIDATE", 10_000, (items) => {
    const checked = items.node("check", "VALIDATE", { required: ["count"], types: { padding: "string" } });
    checked.port("invalid").discard();
    return checked;
  }),
  branch: through("BRANCH", 10_000, (items) => {
    const { even, odd } = items.branch(
      "parity",
      { even: ({ count }) => count % 2 === 0 },
      { otherwise: "odd" },
    );
    return merge(even, odd);
  }),
  recipients: through("RECIPIENT_LIST", 10_000, (items) => {
    const { left, right } = items.recipients("both", ["left", "right"]);
    return merge(left, right.discard());
  }),
  gather: through("GATHER", 10_000, (items) => items.gather("all").split("again", (all) => all)),
  aggregate: through("AGGREGATE", 10_000, (items) =>
    items.aggregate("batch", { size: 300 }).split("again", (batch) => batch.items),
  ),
  join: through("JOIN of a quick and a slow parent", 10_000, (items) =>
    join("both", {
      quick: items.map("quick", ({ count }) => count),
      slow: items.step("slow", addOne, { concurrency: 256 }),
    }),
  ),
  delay: through("DELAY of 1 ms, one at a time", 200, (items) => items.delay("pace", 1)),
  sleep: through("DELAY of 10 ms, each for itself", 10_000, (items) => items.sleep("hold", 10)),
  "loop-predicate": through("LOOP_PREDICATE of 3 iterations", 3000, (items) =>
    items.loop("loop", addOne, { ...threeTimes, concurrency: 256 }),
  ),
  "loop-stream": through("LOOP_STREAM of 3 iterations", 200, (items) =>
    items
      .loopStream("loop", addOne, threeTimes)
      .filter("last", ({ count }, { sequenceNumber }) => count === (sequenceNumber ?? 0) + 2),
  ),
  children: through("SUB_WORKFLOW, 256 children at once", 1000, (items) =>
    items.subWorkflow("child", child, { concurrency: 256 }),
  ),
  "children-all": through("SUB_WORKFLOW, all children at once", 1000, (items) =>
    items.subWorkflow("child", child, { concurrency: 10_000 }),
  ),
  wait: through(
    "WAIT_FOR_SIGNAL, 50 open",
    200,
    (items) => (items as Stream<Payload, never>).waitForSignal("wait", "go", { concurrency: 50 }),
    approveAll,
  ),
  request: through("HTTP_REQUEST to this process", 500, (items) =>
    items.node("call", "HTTP_REQUEST", { url: echoUrl, method: "POST", body: "${payload}" }),
  ),
  process: through("PROCESS_EXECUTOR of `true`", 30, (items) =>
    items.node("run", "PROCESS_EXECUTOR", { command: ["true"] }),
  ),
  expressions: through("Expressions: 5 filters and 5 mappers, with patterns and selections", 3000, (items) =>
    range(5).reduce<Stream>(
      (stream, n) =>
        stream
          .node(`test-${n}`, "FILTER", {
            condition: "payload.count >= 0 and payload.padding.substring(0, 20) matches '[a-z0-9]+'",
          })
          .node(`shape-${n}`, "MAPPER", {
            mode: "PROJECTION",
            mapping: {
              count: "payload.count * 2 + 1",
              padding: "payload.padding.trim()",
              big: "{1, 2, 3, 4}.?[#this > 2].size()",
            },
          }),
      items,
    ),
  ),
};
