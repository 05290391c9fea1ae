import { workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";
import { withPostgres } from "../../support/databases.js";
import { engineOnOwn, signals } from "./support.js";

withPostgres((database) => {
  test("an early signal does not expire while the successor waits for a slot", async () => {
    const built = workflow({ id: "line", input: z.number(), signals: { add: null } }, (start) =>
      start
        .waitForSignal("wait", "add")
        .sleep("rest", "1m")
        .continueAsNew("again", (n) => n + 1),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    const run = await engine.start(built, 0);
    await engine.settle();
    await run.signal("add");
    await engine.advance("30s");
    expect(await run.signal("add")).toMatchObject({ outcome: "QUEUED" });
    await engine.operations.setLimits({ maxConcurrent: 0 });
    await engine.advance("1h");
    await engine.operations.setLimits({ maxConcurrent: null });
    await engine.advance("5m");
    // Each of the two signals has ended one execution.
    expect(await engine.operations.countExecutions({ workflowId: "line" })).toBe(3);
  });

  test("a debounced start does not give the input of one revision to the code of another", async () => {
    const options = { id: "sync", signals: { ok: null }, debounce: { period: "1m" } } as const;
    const one = workflow({ ...options, input: z.object({ euros: z.number() }) }, (start) =>
      start.waitForSignal("wait", "ok").map("charge", ({ euros }) => `${euros * 100} cents`),
    );
    const two = workflow({ ...options, revision: 2, input: z.object({ cents: z.number() }) }, (start) =>
      start.waitForSignal("wait", "ok").map("charge", ({ cents }) => `${cents} cents`),
    );
    const engine = await engineOnOwn(database, { workflows: [one] });
    await (await engine.start(one, { euros: 1 })).signal("ok");
    await engine.operations.load([two]);
    const run = await engine.start(two, { cents: 200 });
    await engine.advance("2m");
    await run.signal("ok");
    expect(await run.result()).toBe("200 cents");
  });

  test("a signal that is kept for a key reaches a restart that is the first execution to have that key", async () => {
    const order = (options: { key?: () => string }) =>
      workflow({ id: "order", signals, ...options }, (start) => start.waitForSignal("wait", "ok"));
    const keyed = order({ key: () => "k" });
    const engine = await engineOnOwn(database, { workflows: [order({})] });
    const origin = await engine.start(order({}));
    await engine.settle();
    await engine.operations.load([keyed]);
    await engine.byKey(keyed, "k").signal("ok", { keepFor: "1d" });
    const restart = await origin.restart();
    await engine.settle();
    expect(await restart.summary()).toMatchObject({ key: "k", status: "SUCCESS" });
  });
});
