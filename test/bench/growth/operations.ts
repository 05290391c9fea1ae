import assert from "node:assert/strict";
import { merge, validateWorkflow, workflow } from "millrace";
import { z } from "zod";
import { addOne, payload, STEPS } from "../contender.js";
import { range, repeat, timed } from "../measuring.js";
import { chain, chainOf, fanOut, itemsOf } from "../workflows.js";
import { checkResult } from "../workloads/compared.js";
import { allOf, type Case, type Surroundings } from "./case.js";

const each = payload();

const chainOfPayload = (what: string, usual: number, executions: number): Case => ({
  what,
  unit: "kB",
  usual,
  async run(kilobytes, { engine }) {
    const input = payload(0, kilobytes * 1000);
    const run = async () => checkResult(await (await engine.start(chain, input)).result(), STEPS, input);
    return (await timed(() => repeat(executions, 4, run))) / executions;
  },
});

let stop: "fail" | "hang" | undefined;
let onHang = () => {};

/** Stops at its last item while `stop` says so. */
export const stopping = workflow({ id: "stopping", input: z.number() }, (start) =>
  start
    .split("items", (count) => itemsOf(count, each))
    .step(
      "step",
      async (item, { input }) => {
        if (stop && item.count === input - 1)
          await new Promise((_, reject) => (stop === "fail" ? reject(new Error("Stop")) : onHang()));
        return addOne(item);
      },
      { concurrency: 256 },
    ),
);

async function ended(size: number, { engine }: Surroundings, how: typeof stop = undefined) {
  stop = how;
  const run = await engine.start(stopping, size);
  assert.equal((await run.awaitEnd()).status, how ? "FAILURE" : "SUCCESS");
  stop = undefined;
  return run;
}

type Run = Awaited<ReturnType<typeof ended>>;

const afterRun = (what: string, how: typeof stop, work: (run: Run) => Promise<number>): Case => ({
  what,
  unit: "message",
  usual: 10_000,
  async run(size, surroundings) {
    const run = await ended(size, surroundings, how);
    return timed(async () => assert.equal(await work(run), size));
  },
});

async function emittedAtEnd(run: Run) {
  await run.awaitEnd();
  return (await run.nodes()).find((node) => node.nodeId === "step")?.emitted ?? 0;
}

async function count<Item>(items: AsyncIterable<Item>, counts: (item: Item) => boolean = () => true) {
  let total = 0;
  for await (const item of items) if (counts(item)) total++;
  return total;
}

export const keyed = workflow(
  { id: "keyed", input: z.string(), concurrency: { limit: 20, key: (key) => key } },
  (start) => start.step("step", () => 1),
);

export const OPERATIONS: Record<string, Case> = {
  "payload-small": chainOfPayload("The chain with a payload of 100 B and 1 kB", 0.1, 400),
  "payload-medium": chainOfPayload("The chain with a payload of 10 kB and 100 kB", 10, 100),
  "payload-large": chainOfPayload("The chain with a payload of 500 kB and 5 MB", 500, 4),
  "fan-out": {
    what: "Split, step and gather in one execution",
    unit: "item",
    usual: 10_000,
    run: allOf(async (items, { engine }) => {
      const results = await (await engine.start(fanOut, { items, each })).result();
      assert.equal(results.length, items);
      for (const [index, result] of results.entries()) checkResult(result, index + 1, each);
    }),
  },
  graph: {
    what: "A chain of 49 and of 490 steps, 16 in flight",
    unit: "step",
    usual: 49,
    async run(steps, { engine }) {
      const long = chainOf(`long-${steps}`, steps);
      await engine.operations.load([long]);
      const run = async () => checkResult(await (await engine.start(long, each)).result(), steps, each);
      return (await timed(() => repeat(32, 16, run))) / 32;
    },
  },
  builder: {
    what: "Building and validating a chain",
    unit: "node",
    usual: 49,
    run: async (steps) =>
      (await timed(async () =>
        range(20).map(() => assert.deepEqual(validateWorkflow(chainOf("built", steps).definition), [])),
      )) / 20,
  },
  retry: afterRun("`retryNode` of the last item, to the end", "fail", async (run) =>
    emittedAtEnd(await run.retryNode("step")),
  ),
  restart: afterRun("`restart` from the step, to the end", undefined, async (run) =>
    emittedAtEnd(await run.restart("step")),
  ),
  resume: {
    what: "`resume` at the last item, to the end",
    unit: "message",
    usual: 10_000,
    async run(size, { engine, anotherEngine }) {
      const doomed = await anotherEngine({ workflows: [stopping], graceMs: 500 });
      stop = "hang";
      const hung = new Promise<void>((resolve) => {
        onHang = resolve;
      });
      const { id } = await doomed.start(stopping, size);
      await hung;
      await doomed.close();
      stop = undefined;
      return timed(async () =>
        assert.equal(await emittedAtEnd(await engine.get(stopping, id).resume()), size),
      );
    },
  },
  output: afterRun("Paging to the end of a node's output", undefined, (run) => count(run.messages("step"))),
  events: afterRun("Reading every event", undefined, (run) =>
    count(run.events(), (event) => event.type === "MessageEmitted" && event.nodeId === "step"),
  ),
  queue: {
    what: "A queue under a limit, nine in ten on one hot key",
    unit: "execution",
    usual: 10_000,
    run: allOf(async (size, { engine }) => {
      const { operations } = engine;
      await operations.setLimits({ maxConcurrent: 0 });
      const ids: string[] = [];
      await repeat(size, 256, async (n) =>
        ids.push((await engine.start(keyed, n % 10 ? "hot" : `cold ${n}`)).id),
      );
      await operations.setLimits({ maxConcurrent: 50 });
      await operations.awaitEnd(ids.at(-1) as string);
      await repeat(size, 256, async (n) =>
        assert.equal((await operations.awaitEnd(ids[n] as string)).status, "SUCCESS"),
      );
    }),
  },
  undo: {
    what: "Two steps in a split, and then their undo",
    unit: "item",
    usual: 10_000,
    async run(size, { engine }) {
      let undone = 0;
      const options = { concurrency: 256, undo: () => void undone++ };
      const built = workflow({ id: "undone", input: z.number(), undo: "manual" }, (start) =>
        start
          .split("items", (count) => itemsOf(count, each))
          .step("first", addOne, options)
          .step("second", addOne, options)
          .map("count", ({ count }) => count)
          .gather("all")
          .step("fail", () => assert.fail("Stop")),
      );
      await engine.operations.load([built]);
      const milliseconds = await timed(async () => {
        const run = await engine.start(built, size);
        await run.awaitEnd();
        await run.undo();
        await run.awaitEnd();
      });
      assert.equal(undone, 2 * size);
      return milliseconds;
    },
  },
  continuing: {
    what: "`continueAsNew` with a key, again and again",
    unit: "execution",
    usual: 100,
    run: allOf(async (size, { engine }) => {
      const built = workflow({ id: "continuing", input: z.number(), key: () => "only" }, (start) => {
        const { done, more } = start.branch("left", { more: (left) => left > 1 }, { otherwise: "done" });
        return merge(
          done,
          more.continueAsNew("again", (left) => left - 1),
        );
      });
      await engine.operations.load([built]);
      assert.equal(await (await engine.start(built, size)).result(), 1);
    }),
  },
  cancel: {
    what: "`cancel` of a parent with waiting children",
    unit: "child",
    usual: 300,
    async run(size, { engine }) {
      const child = workflow({ id: "idle-child", signals: { go: null } }, (start) =>
        start.waitForSignal("wait", "go"),
      );
      const parent = workflow({ id: "parent" }, (start) =>
        start.split("each", () => range(size)).subWorkflow("child", child, { concurrency: 10_000 }),
      );
      await engine.operations.load([parent]);
      const run = await engine.start(parent);
      const counted = (status: "WAITING" | "CANCELLED") =>
        engine.operations.countExecutions({ parentId: run.id, status: [status] });
      while ((await counted("WAITING")) < size) await new Promise((resolve) => setTimeout(resolve, 50));
      const milliseconds = await timed(() => run.cancel());
      assert.equal(await counted("CANCELLED"), size);
      return milliseconds;
    },
  },
};
