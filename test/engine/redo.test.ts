import { merge, type StepContext, workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";
import { diceOf } from "../chaos/dice.js";
import { eitherDatabase } from "../support/databases.js";
import { range, refusal, sharedEngine } from "../support/engines.js";
import { ledger, unique } from "../support/ledger.js";
import { IS_LONG } from "../support/mode.js";

/** A step that throws for the numbers in `bad`, and notes each call's idempotency key. */
function importer(...numbers: number[]) {
  const [bad, calls, succeeded] = [new Set(numbers), [] as [number, string][], [] as number[]];
  const run = (n: number, { idempotencyKey }: StepContext) => {
    calls.push([n, idempotencyKey]);
    if (bad.has(n)) throw new Error(`record ${n} is bad`);
    succeeded.push(n);
    return n;
  };
  return { bad, calls, succeeded, run };
}

eitherDatabase((database) => {
  const shared = sharedEngine(database);

  test.each([
    { concurrency: 1, ordered: true },
    { concurrency: 16, ordered: false },
  ])("only the failed messages run, with their keys, and a gather has the whole: %o", async (options) => {
    const { bad, calls, run } = importer(3, 700, 1999);
    const book = ledger();
    const built = await shared.add(
      workflow({ id: unique("import") }, (start) =>
        start
          .split("each", () => range(2000))
          .step("load", run, { onError: "CONTINUE", ...options })
          .tap("index", book.step("index")[0])
          .gather("all"),
      ),
    );
    const origin = await shared.engine.start(built);
    expect(await origin.result()).toHaveLength(1997);
    const loadOf = async (of: typeof origin) => (await of.nodes()).find(({ nodeId }) => nodeId === "load");
    expect(await loadOf(origin)).toMatchObject({ received: 2000, dropped: 3, setAside: 0 });
    const failedCalls = calls.splice(0).filter(([n]) => bad.has(n));

    bad.delete(3);
    bad.delete(1999);
    const partly = await origin.redoFailed("load");
    expect(await partly.result()).toEqual(range(2000).filter((n) => n !== 700));
    expect(calls.splice(0)).toEqual(failedCalls);
    expect(await loadOf(partly)).toMatchObject({ received: 2000, emitted: 1999, dropped: 1 });
    expect((await origin.summary()).continuedAsId).toBe(partly.id);
    await expect(origin.redoFailed("load")).rejects.toEqual(refusal("ALREADY_RETRIED"));

    bad.clear();
    const whole = await partly.redoFailed("load");
    expect(await whole.result()).toEqual(range(2000));
    expect(calls).toEqual([failedCalls[1]]);
    expect(book.log.toSorted()).toEqual(
      range(2000)
        .map((n) => `index ${n}`)
        .sort(),
    );
    await expect(whole.redoFailed("load")).rejects.toEqual(refusal("NODE_NOT_FAILED"));
  });

  test("a node with side effects after a gather is named, and runs again only if the caller says so", async () => {
    const { bad, run } = importer(1);
    const reports: number[][] = [];
    const built = await shared.add(
      workflow({ id: unique("report") }, (start) =>
        start
          .split("each", () => range(3))
          .step("load", run, { onError: "CONTINUE" })
          .gather("all")
          .tap("report", (all) => void reports.push(all)),
      ),
    );
    const origin = await shared.engine.start(built);
    await origin.result();
    bad.clear();
    await expect(origin.redoFailed("load")).rejects.toEqual(refusal("WOULD_REPEAT", '"report"'));
    await (await origin.redoFailed("load", { runAgain: ["report"] })).result();
    expect(reports).toEqual([[0, 2], range(3)]);
  });

  test.each(["tap", "map"] as const)("what went to errors is taken back from a %s there", async (kind) => {
    const { bad, run } = importer(1, 2);
    const built = await shared.add(
      workflow({ id: unique("routed") }, (start) => {
        const loaded = start.split("each", () => range(4)).step("load", run);
        const failed =
          kind === "tap" ? loaded.errors.step("alert", (n) => -n) : loaded.errors.map("alert", (n) => -n);
        return merge(loaded, failed).gather("all");
      }),
    );
    const origin = await shared.engine.start(built);
    expect(await origin.result()).toEqual([0, -1, -2, 3]);
    expect((await origin.nodes()).find(({ nodeId }) => nodeId === "load")).toMatchObject({ setAside: 2 });
    bad.delete(1);
    if (kind === "tap")
      await expect(origin.redoFailed("load")).rejects.toEqual(refusal("WOULD_REPEAT", '"alert"'));
    const redone = await origin.redoFailed("load", { runAgain: kind === "tap" ? ["alert"] : [] });
    expect(await redone.result()).toEqual([0, 1, -2, 3]);
  });

  test("a failed child is run again, and the others are not", async () => {
    const { bad, calls, run } = importer(1);
    const child = workflow({ id: unique("child"), input: z.number() }, (start) => start.step("load", run));
    const built = await shared.add(
      workflow({ id: unique("parent") }, (start) =>
        start
          .split("each", () => range(3))
          .subWorkflow("call", child, { singleResult: true, onError: "CONTINUE" })
          .gather("all"),
      ),
    );
    const origin = await shared.engine.start(built);
    expect(await origin.result()).toEqual([0, 2]);
    const [, failedCall] = calls.splice(0);
    bad.clear();
    expect(await (await origin.redoFailed("call")).result()).toEqual(range(3));
    expect(calls).toEqual([failedCall]);
  });

  test.each(range(IS_LONG ? 200 : 12))(
    "redoing random failures ends as if nothing had failed, and no success is repeated (seed %i)",
    async (seed) => {
      const dice = diceOf(`redo ${seed}`);
      const [rows, columns] = [dice.pick([1, 3, 8]), dice.pick([1, 4, 30])];
      const numbers = range(rows * columns);
      const steps = ["a", "b"].map((id) => ({
        id,
        isRouted: dice.pick([true, false]),
        options: { concurrency: dice.pick([1, 5]), ordered: dice.pick([true, false]) },
        ...importer(...numbers.filter(() => dice.between(0, 1) < dice.pick([0.1, 0.9]))),
      }));
      const built = await shared.add(
        workflow({ id: unique("random") }, (start) => {
          let items = start
            .split("rows", () => range(rows))
            .split("cells", (row) => range(columns).map((column) => row * columns + column));
          const failed = steps.flatMap(({ id, run, options, isRouted }) => {
            const step = items.step(id, run, isRouted ? options : { ...options, onError: "CONTINUE" });
            items = step as never;
            return isRouted ? step.errors.map(`${id}-failed`, () => -1) : [];
          });
          return merge(items, ...failed)
            .gather("row")
            .gather("all");
        }),
      );
      let run = await shared.engine.start(built);
      for (;;) {
        await run.result();
        const counts = new Map(
          (await run.nodes()).map((node) => [node.nodeId, node.dropped + node.setAside]),
        );
        const step = dice.pick(steps.filter(({ id }) => counts.get(id)));
        if (!step) break;
        for (const n of step.bad) if (dice.between(0, 1) < 0.7) step.bad.delete(n);
        run = await run.redoFailed(step.id);
      }
      expect((await run.result()).flat()).toEqual(numbers);
      for (const { calls, succeeded } of steps) {
        expect(succeeded.toSorted((a, b) => a - b)).toEqual(numbers);
        expect(new Set(calls.map(([, key]) => key)).size).toBe(numbers.length);
      }
    },
  );

  test("a loop's maxDuration begins anew", async () => {
    const { bad, run } = importer(1);
    const built = await shared.add(
      workflow({ id: unique("loop") }, (start) =>
        start
          .map("zero", () => 0)
          .loop("count", (n, ctx) => run(n, ctx) + 1, {
            until: (n) => n === 3,
            maxIterations: 5,
            maxDuration: "1h",
            onError: "CONTINUE",
          }),
      ),
    );
    const origin = await shared.engine.start(built);
    await shared.engine.advance("1d");
    bad.clear();
    expect(await (await origin.redoFailed("count")).results()).toEqual([3]);
  });

  test("it is refused for an execution that has not ended, and for an unknown node", async () => {
    const { run } = importer(0);
    const built = await shared.add(
      workflow({ id: unique("open") }, (start) =>
        start
          .split("each", () => range(2))
          .step("load", run, { onError: "CONTINUE" })
          .sleep("rest", "1h"),
      ),
    );
    const live = await shared.engine.start(built);
    await shared.engine.settle();
    await expect(live.redoFailed("load")).rejects.toEqual(refusal("NODE_NOT_FAILED", "WAITING"));
    await expect(live.redoFailed("lod" as never)).rejects.toThrow(/"load"/);
  });
});
