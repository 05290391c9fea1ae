import { workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";
import { eachDatabase, withPostgres } from "../support/databases.js";
import { engineWith, range, refusal, sharedEngine } from "../support/engines.js";
import { unique } from "../support/ledger.js";

const Change = z.object({ tenant: z.string().default("a"), n: z.number().transform((n) => n * 10) });

const syncing = (
  options: { key?: (change: { tenant: string }) => string; deadline?: "10s"; id?: string } = {},
  label = "",
) =>
  workflow(
    {
      id: unique("sync"),
      input: Change,
      signals: { ok: null },
      debounce: { key: ({ tenant }) => tenant, period: "30s", maxWait: "2m" },
      tags: ({ n }) => ({ n }),
      ...options,
    },
    (start) =>
      start.map(`began${label}`, ({ n }, ctx) => ({ n, label, at: ctx.now.getTime() })).sleep("work", "5s"),
  );

eachDatabase((database) => {
  const shared = sharedEngine(database);
  const now = () => shared.engine.now().getTime();

  test("starts with one key make one execution, with the last input, after a quiet period", async () => {
    const [built, began, { engine }] = [await shared.add(syncing({ deadline: "10s" })), now(), shared];
    const first = await engine.start(built, { n: 1 });
    const other = await engine.start(built, { n: 5, tenant: "b" });
    await engine.advance("20s");
    const second = await engine.start(built, { n: 2 });
    expect(await second.summary()).toMatchObject({ id: first.id, status: "QUEUED", tags: { n: "20" } });
    await engine.advance("1h");

    expect(await first.result()).toMatchObject({ n: 20, at: began + 50_000 });
    expect(await first.input()).toEqual({ n: 2 });
    expect(await other.result()).toMatchObject({ n: 50, at: began + 30_000 });
    const count = (n: number) => engine.operations.countExecutions({ workflowId: built.id, tags: { n } });
    expect([await count(10), await count(20)]).toEqual([0, 1]);
  });

  test("it begins at `maxWait` at the latest, and a start after that makes the next", async () => {
    const [built, began] = [await shared.add(syncing()), now()];
    const runs = [];
    for (const n of range(6)) {
      runs.push(await shared.engine.start(built, { n }));
      await shared.engine.advance("25s");
    }
    await shared.engine.advance("1h");
    expect(new Set(runs.map(({ id }) => id)).size).toBe(2);
    expect(await runs[0]?.result()).toMatchObject({ n: 40, at: began + 120_000 });
    expect(await runs[5]?.result()).toMatchObject({ n: 50, at: began + 155_000 });
  });

  test("a repeated start neither undoes a later one nor makes the next", async () => {
    const built = await shared.add(syncing());
    const start = (n: number) => shared.engine.start(built, { n }, { idempotencyKey: `request-${n}` });
    const first = await start(1);
    for (const n of [2, 3, 2, 1]) await start(n);
    await shared.engine.advance("1h");
    expect(await first.result()).toMatchObject({ n: 30 });
    expect((await start(2)).id).toBe(first.id);
  });

  test("a start that is refused changes nothing, and one after a cancel makes the next", async () => {
    const built = await shared.add(syncing());
    const first = await shared.engine.start(built, { n: 1 });
    await expect(shared.engine.start(built, { n: "2" as never })).rejects.toEqual(refusal("BAD_INPUT"));
    await expect(shared.engine.start(built, { n: 2 }, { startAt: "2999-01-01" })).rejects.toEqual(
      refusal("BAD_INPUT", "debounce"),
    );
    await expect(shared.engine.start(built, { n: 2, tenant: "" })).rejects.toEqual(
      refusal("BAD_INPUT", "debounce key"),
    );
    expect(await first.input()).toEqual({ n: 1 });
    await first.cancel();
    expect((await shared.engine.start(built, { n: 3 })).id).not.toBe(first.id);
  });

  test("with a key too, starts join until it has begun, and then meet its holder", async () => {
    const built = await shared.add(syncing({ key: ({ tenant }) => tenant }));
    const runs = await Promise.all(range(8).map((n) => shared.engine.start(built, { n })));
    expect(new Set(runs.map(({ id }) => id)).size).toBe(1);
    await shared.engine.advance("31s");
    await expect(shared.engine.start(built, { n: 9 })).rejects.toEqual(refusal("ALREADY_RUNNING"));
    const next = await shared.engine.start(built, { n: 9 }, { ifRunning: "replace" });
    expect((await shared.engine.start(built, { n: 10 }, { ifRunning: "replace" })).id).toBe(next.id);
    await shared.engine.advance("1h");
    expect(await next.result()).toMatchObject({ n: 100 });
  });

  test("starts also join one that waits for a slot, so no stale ones pile up", async () => {
    const [built, { engine }] = [await shared.add(syncing()), shared];
    await engine.operations.setLimits({ maxConcurrent: 0 });
    const first = await engine.start(built, { n: 1 });
    await engine.advance("1h");
    expect((await engine.start(built, { n: 2 })).id).toBe(first.id);
    await engine.operations.setLimits({ maxConcurrent: null });
    await engine.advance("1h");
    expect(await first.result()).toMatchObject({ n: 20 });
  });

  test("the last start's version runs", async () => {
    const built = await shared.add(syncing());
    const run = await shared.engine.start(built, { n: 1 });
    await shared.engine.start(await shared.add(syncing({ id: built.id }, "-new")), { n: 2 });
    await shared.engine.advance("1h");
    expect(await run.result()).toMatchObject({ n: 20, label: "-new" });
  });

  test("a `maxWait` below the period is invalid", () => {
    expect(() =>
      workflow({ id: "short", debounce: { period: "1m", maxWait: "1s" } }, (start) => start),
    ).toThrow("below the period");
  });
});

withPostgres((database) => {
  test("starts on two servers at once make one execution for each key", async () => {
    const built = syncing();
    const options = { ...(await database.create()), workflows: [built] };
    const engines = [await engineWith(options), await engineWith(options)];
    const runs = await Promise.all(
      engines.flatMap((engine) => range(30).map((n) => engine.start(built, { n, tenant: `${n % 5}` }))),
    );
    expect(new Set(runs.map(({ id }) => id)).size).toBe(5);
  });
});
