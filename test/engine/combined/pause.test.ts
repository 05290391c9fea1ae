import { setTimeout } from "node:timers/promises";
import { workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { withPostgres } from "../../support/databases.js";
import { eventually, gate, recordingLogger } from "../../support/engines.js";
import { engineOnOwn, engineWithParts } from "./support.js";

withPostgres((database) => {
  function debounced() {
    const synced: number[] = [];
    const built = workflow(
      { id: "sync", input: z.number(), signals: { ok: null }, debounce: { period: "1s" } },
      (start) => start.tap("sync", (n) => void synced.push(n)).sleep("rest", "1m"),
    );
    return { synced, built };
  }

  test("a start does not join a debounced execution that has run, and is queued again after a pause", async () => {
    const { synced, built } = debounced();
    const engine = await engineOnOwn(database, { workflows: [built] });
    const first = await engine.start(built, 1);
    await engine.advance("2s");
    await first.pause();
    await engine.operations.setLimits({ maxConcurrent: 0 });
    await first.unpause();
    await engine.start(built, 2);
    await engine.operations.setLimits({ maxConcurrent: null });
    await engine.advance("1h");
    expect(synced).toEqual([1, 2]);
  });

  test("two executions of one debounce key are unpaused under a full limit", async () => {
    const { built } = debounced();
    const logger = recordingLogger();
    const engine = await engineOnOwn(database, { workflows: [built], logger });
    const first = await engine.start(built, 1);
    await engine.advance("2s");
    await engine.pause(built);
    await engine.start(built, 2);
    await engine.operations.setLimits({ maxConcurrent: 0 });
    await engine.unpause(built);
    expect(logger.lines.filter(({ level }) => level === "error").map(({ err }) => String(err))).toEqual([]);
    expect((await first.summary()).paused).toBe(false);
  });

  test("a queued parent's deadline waits for a paused descendant", async () => {
    const child = workflow({ id: "child", signals: { ok: null } }, (start) =>
      start.waitForSignal("wait", "ok"),
    );
    const parent = workflow({ id: "parent", deadline: "2m" }, (start) => start.subWorkflow("call", child));
    const engine = await engineOnOwn(database, { workflows: [parent] });
    const run = await engine.start(parent);
    await engine.settle();
    await engine.pause(child);
    await run.pause();
    await engine.operations.setLimits({ maxConcurrent: 0 });
    await run.unpause();
    await engine.advance("5m");
    expect(await run.status()).toBe("QUEUED");
    await engine.unpause(child);
    await engine.advance("2m");
    expect(await run.status()).toBe("TIMED_OUT");
  });

  const listening = (options = {}) =>
    workflow({ id: "listening", signals: { say: z.string() }, ...options }, (start) =>
      start.sleep("rest", "1m").takeSignals("listen", "say", (_, signals) => signals.map(({ data }) => data)),
    );

  test("a signal for takeSignals that came during a pause gives grace", async () => {
    const built = listening({ deadline: "1h" });
    const engine = await engineOnOwn(database, { workflows: [built] });
    const run = await engine.start(built);
    await engine.settle();
    await run.pause();
    await run.signal("say", { data: "a" });
    await engine.advance("2h");
    await run.unpause();
    await engine.settle();
    expect(await run.status()).toBe("SUCCESS");
  });

  test("paused time does not count for an early signal, although an attempt outlasts the pause", async () => {
    const release = gate();
    const built = workflow({ id: "slow", signals: { ok: null } }, (start) =>
      start
        .tap("long", (_, ctx) => hang(ctx, release.opened), { timeout: "1d" })
        .waitForSignal("wait", "ok", { keepEarlySignal: "10m" }),
    );
    const engine = await engineOnOwn(database, { workflows: [built] });
    const run = await engine.start(built);
    await engine.settle();
    await run.signal("ok");
    await run.pause();
    await engine.advance("1h");
    await run.unpause();
    await engine.settle();
    release.open();
    await eventually(async () => expect(await run.status()).not.toBe("RUNNING"));
    await engine.settle();
    expect(await run.status()).toBe("SUCCESS");
  });

  test.each([false, true])("no step begins after the deadline (with a child: %s)", async (hasChild) => {
    const begun: string[] = [];
    const child = workflow({ id: "child" }, (start) => start.map("done", () => 1));
    const built = workflow({ id: "late", deadline: "1h" }, (start) =>
      (hasChild ? start.subWorkflow("call", child).map("one", () => 1) : start.map("one", () => 1))
        .sleep("rest", "2h")
        .tap("send", () => void begun.push("send")),
    );
    const { parts, engine, clock, settle } = await engineWithParts({
      ...(await database.create()),
      workflows: [built],
    });
    const run = await engine.start(built);
    await settle();
    await run.pause();
    await settle();
    while (clock.stepTowards(clock.now() + 3 * 3600_000));
    // The run has time for many turns while it reads whether a descendant is paused.
    const { treePause } = parts.reads;
    Object.assign(parts.reads, { treePause: (id: string) => setTimeout(300).then(() => treePause(id)) });
    await run.unpause();
    await settle();
    expect([await run.status(), begun]).toEqual(["TIMED_OUT", []]);
  });
});
