import assert from "node:assert/strict";
import { NonRetryableError, workflow } from "millrace";
import { hang } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eachDatabase, eitherDatabase, withPostgres } from "../support/databases.js";
import { abortedOn, engineWith, range, refusal, sharedEngine } from "../support/engines.js";

const Order = z.object({
  no: z.union([z.string(), z.number()]).nullish(),
  customer: z.string().optional(),
  fails: z.boolean().optional(),
});

let count = 0;

/** Reserves, waits for "paid", and then fails if its input says so. Its undo fails while `log.stuck` is above 0. */
function order(options: { undo?: "manual"; concurrency?: { limit: number } } = {}) {
  const log = Object.assign([] as string[], { stuck: 0 });
  const built = workflow(
    {
      id: `order-${++count}`,
      input: Order,
      signals: { paid: z.number().optional() },
      key: ({ no }) => no as string,
      tags: ({ customer }) => ({ customer }),
      ...options,
    },
    (start) =>
      start
        .tap("reserve", ({ customer }) => void log.push(`reserve ${customer}`), {
          undo: ({ input }) => {
            if (log.stuck-- > 0) throw new Error("Try later");
            log.push(`release ${input.customer}`);
          },
        })
        .waitForSignal("payment", "paid")
        .step("ship", ({ fails }, ctx) => {
          if (fails) throw new NonRetryableError("No stock");
          return ctx.metadata["signal.data"] ?? null;
        }),
  );
  return { built, log };
}

const heldBy = ({ id }: { id: string }) =>
  expect.objectContaining({ code: "ALREADY_RUNNING", holderId: id, message: expect.stringContaining(id) });

eachDatabase((database) => {
  const shared = sharedEngine(database);
  async function added(options?: Parameters<typeof order>[0]) {
    const { built, log } = order(options);
    return { built: await shared.add(built), log, engine: shared.engine };
  }

  describe("a key", () => {
    test("refuses a second start and names the holder, until that has ended", async () => {
      const { built, engine } = await added();
      const first = await engine.start(built, { no: 17 });
      await expect(engine.start(built, { no: "17" })).rejects.toEqual(heldBy(first));
      await engine.start(built, { no: "18" });
      await engine.start((await added()).built, { no: "17" });

      await first.signal("paid");
      await first.result();
      const second = await engine.start(built, { no: "17" });
      expect(await engine.byKey(built, 17).summary()).toMatchObject({ id: second.id, key: "17" });
    });

    test.each([undefined, null, "", "x".repeat(1001)])(
      "that is missing or too long refuses the start",
      async (no) => {
        const { built, engine } = await added();
        await expect(engine.start(built, { no })).rejects.toEqual(refusal("BAD_INPUT", /key/));
      },
    );

    test("may hold any text", async () => {
      const { built, engine } = await added();
      for (const no of ["a\0b", "a", "'; --", "заказ 🚚", "\ud800", "\ud801", "é".repeat(1000)]) {
        const { id } = await engine.start(built, { no, customer: no });
        expect(await engine.byKey(built, no).summary()).toMatchObject({
          id,
          key: no,
          tags: { customer: no },
        });
        const found = await engine.operations.executions({ workflowId: built.id, tags: { customer: no } });
        expect(found.edges.map(({ node }) => node.id)).toEqual([id]);
      }
    });

    test("goes to one of many starts at once, and `use` gives the others that one", async () => {
      const { built, engine, log } = await added();
      const runs = await Promise.all(
        range(20).map(() => engine.start(built, { no: "A" }, { ifRunning: "use" })),
      );
      await engine.settle();
      expect(new Set(runs.map(({ id }) => id)).size).toBe(1);
      expect(log).toHaveLength(1);
    });

    test("is checked after a repeated idempotency key", async () => {
      const { built, engine } = await added();
      const first = await engine.start(built, { no: "A" }, { idempotencyKey: "request" });
      expect((await engine.start(built, { no: "A" }, { idempotencyKey: "request" })).id).toBe(first.id);
      await first.cancel({ undo: false });
      const second = await engine.start(built, { no: "A" });

      const repeat = await engine.start(
        built,
        { no: "A" },
        { idempotencyKey: "request", ifRunning: "replace" },
      );
      await engine.settle();
      expect([repeat.id, await second.status()]).toEqual([first.id, "WAITING"]);
    });

    test("is held until the undo is over", async () => {
      const { built, engine, log } = await added();
      const first = await engine.start(built, { no: "A" });
      await engine.settle();
      log.stuck = 1;
      await first.cancel();
      await engine.settle();
      await expect(engine.start(built, { no: "A" })).rejects.toEqual(heldBy(first));
      await engine.advance("1m");
      await engine.start(built, { no: "A" });
    });

    test("is held by a manual undo that is pending, and passes to a retry", async () => {
      const { built, engine } = await added({ undo: "manual" });
      const first = await engine.start(built, { no: "A", fails: true });
      await first.signal("paid");
      await first.awaitEnd();
      await expect(engine.start(built, { no: "A" })).rejects.toEqual(heldBy(first));
      const retry = await engine.byKey(built, "A").retryNode("ship");
      await retry.awaitEnd();
      expect((await engine.byKey(built, "A").summary()).id).toBe(retry.id);
      await expect(engine.start(built, { no: "A" })).rejects.toEqual(heldBy(retry));
    });

    test("refuses a restart, retry or undo of another execution that had it", async () => {
      const { built, engine } = await added({ undo: "manual" });
      const first = await engine.start(built, { no: "A", fails: true });
      await first.signal("paid");
      await first.awaitEnd();
      await first.cancel({ undo: false });
      const second = await engine.start(built, { no: "A" });
      await expect(first.restart()).rejects.toEqual(heldBy(second));
      await expect(first.restart("ship")).rejects.toEqual(heldBy(second));
      await expect(first.retryNode("ship")).rejects.toEqual(heldBy(second));
      await expect(first.undo()).rejects.toEqual(heldBy(second));
    });

    test("passes to the restart of its holder", async () => {
      const { built, engine, log } = await added();
      const first = await engine.start(built, { no: "A", customer: "c" });
      await engine.settle();
      const restart = await first.restart();
      await expect(engine.start(built, { no: "A" })).rejects.toEqual(heldBy(restart));
      await engine.settle();
      expect([...log]).toEqual(["reserve c", "release c", "reserve c"]);
    });

    test("of a child fails it while another execution holds it", async () => {
      const { built, engine } = await added();
      const parent = await shared.add(
        workflow({ id: `parent-${count}`, input: Order }, (start) => start.subWorkflow("child", built)),
      );
      const holder = await engine.start(built, { no: "A" });
      const refused = await engine.start(parent, { no: "A" });
      expect((await refused.awaitEnd()).error?.message).toContain(holder.id);
      expect((await engine.byKey(built, "A").summary()).id).toBe(holder.id);

      const run = await engine.start(parent, { no: "B" });
      await engine.settle();
      await engine.byKey(built, "B").signal("paid", { data: 5 });
      expect((await run.result()).results).toEqual([5]);
    });
  });

  test("a child that had succeeded holds its key again while its parent has it undone", async () => {
    const { built, engine, log } = await added();
    const parent = await shared.add(
      workflow({ id: `parent-${count}`, input: Order, signals: { ok: null } }, (start) =>
        start.subWorkflow("child", built).waitForSignal("wait", "ok"),
      ),
    );
    const run = await engine.start(parent, { no: "A" });
    await engine.byKey(built, "A").signal("paid", { keepFor: "1h" });
    await engine.settle();
    const child = await engine.byKey(built, "A").summary();
    await (await engine.start(built, { no: "A" })).cancel({ undo: false });
    log.stuck = 1;
    await run.cancel();
    await engine.settle();
    await expect(engine.start(built, { no: "A" })).rejects.toEqual(heldBy(child));
  });

  describe("`replace`", () => {
    test("cancels the holder, and begins after its undo", async () => {
      const { built, engine, log } = await added();
      const first = await engine.start(built, { no: "A", customer: "old" });
      await engine.settle();
      log.stuck = 1;
      const second = await engine.start(built, { no: "A", customer: "new" }, { ifRunning: "replace" });
      await engine.byKey(built, "A").signal("paid", { data: 2 });
      await engine.settle();
      expect([await first.status(), await second.status()]).toEqual(["CANCELLED", "QUEUED"]);
      expect(await second.blockedBy()).toContain(first.id);

      await engine.advance("1m");
      expect(await second.result()).toBe(2);
      expect([...log]).toEqual(["reserve old", "release old", "reserve new"]);
    });

    test("of one that is itself waiting to replace another still waits for the first undo", async () => {
      const { built, engine, log } = await added();
      await engine.start(built, { no: "A", customer: "1" });
      await engine.settle();
      log.stuck = 1;
      for (const customer of ["2", "3"])
        await engine.start(built, { no: "A", customer }, { ifRunning: "replace" });
      await engine.advance("1m");
      expect([...log]).toEqual(["reserve 1", "release 1", "reserve 3"]);
    });

    test("many times at once leaves one execution, and never two reservations", async () => {
      const { built, engine, log } = await added({ concurrency: { limit: 1 } });
      const runs = await Promise.all(
        range(12).map((index) =>
          engine.start(built, { no: "A", customer: `${index}` }, { ifRunning: "replace" }),
        ),
      );
      await engine.settle();
      const statuses = await Promise.all(runs.map((run) => run.status()));
      expect(statuses.filter((status) => status !== "CANCELLED")).toEqual(["WAITING"]);
      const reserved = new Set<string>();
      for (const [action, customer] of log.map((line) => line.split(" ") as [string, string])) {
        if (action === "reserve") reserved.add(customer);
        else reserved.delete(customer);
        expect(reserved.size).toBeLessThan(2);
      }
      expect(reserved.size).toBe(1);
    });

    test("runs a pending manual undo first", async () => {
      const { built, engine, log } = await added({ undo: "manual" });
      const first = await engine.start(built, { no: "A", customer: "old", fails: true });
      await first.signal("paid");
      await first.awaitEnd();
      await engine.start(built, { no: "A", customer: "new" }, { ifRunning: "replace" });
      await engine.settle();
      expect([...log]).toEqual(["reserve old", "release old", "reserve new"]);
    });
  });

  describe("a signal to a key", () => {
    test("is NOT_FOUND without an execution, and NOT_WAITING after its end", async () => {
      const { built, engine } = await added();
      const byKey = engine.byKey(built, "A");
      await expect(byKey.signal("paid")).rejects.toEqual(refusal("NOT_FOUND", '"A"'));
      await expect(byKey.status()).rejects.toEqual(refusal("NOT_FOUND"));
      await (await engine.start(built, { no: "A" })).cancel();
      await expect(byKey.signal("paid", { keepFor: "1h" })).rejects.toEqual(refusal("NOT_WAITING"));
    });

    test("that is repeated does not pay for the next execution with that key", async () => {
      const { built, engine } = await added();
      const webhook = () => engine.byKey(built, "A").signal("paid", { idempotencyKey: "event" });
      const first = await engine.start(built, { no: "A" });
      await webhook();
      await first.result();
      const second = await engine.start(built, { no: "A" });
      expect(await webhook()).toMatchObject({ executionId: first.id });
      await engine.settle();
      expect(await second.status()).toBe("WAITING");
    });

    test("that a cancelled execution never used counts anew for the next", async () => {
      const { built, engine } = await added();
      const webhook = () => engine.byKey(built, "A").signal("paid", { idempotencyKey: "event", data: 3 });
      const first = await engine.start(built, { no: "A" }, { startAt: engine.now().getTime() + 1000 });
      await webhook();
      await first.cancel();
      await engine.settle();
      const second = await engine.start(built, { no: "A" });
      expect(await webhook()).toMatchObject({ executionId: second.id });
      expect(await second.result()).toBe(3);
    });

    test("that a failed execution left unused is used once, although that is retried later", async () => {
      let [fails, used] = [true, 0];
      const built = await shared.add(
        workflow({ id: `unused-${++count}`, signals: { paid: null }, key: () => "A" }, (start) =>
          start
            .sleep("nap", "1m")
            .tap("check", () => assert(!fails))
            .waitForSignal("payment", "paid")
            .tap("ship", () => used++),
        ),
      );
      const { engine } = shared;
      const webhook = () => engine.byKey(built, "A").signal("paid", { idempotencyKey: "event" });
      const first = await engine.start(built);
      await webhook();
      await engine.advance("1m");
      await expect(webhook()).rejects.toEqual(refusal("NOT_WAITING"));
      fails = false;
      await engine.start(built);
      await webhook();
      await engine.advance("1m");
      const retry = await first.retryNode("check");
      await engine.settle();
      expect([used, await retry.status()]).toEqual([1, "WAITING"]);
    });

    test("with `keepFor` is checked at once, and kept for the first execution", async () => {
      const { built, engine } = await added();
      const byKey = engine.byKey(built, "A");
      await expect(byKey.signal("paid", { keepFor: "1h", data: "7" as never })).rejects.toEqual(
        refusal("BAD_INPUT"),
      );
      await expect(byKey.signal("payed" as never, { keepFor: "1h" } as never)).rejects.toEqual(
        refusal("NOT_WAITING", "payed"),
      );
      await expect(byKey.signal("paid", { keepFor: "soon" as never })).rejects.toEqual(
        refusal("BAD_INPUT", "keepFor"),
      );
      expect(await byKey.signal("paid", { keepFor: "1h", data: 7 })).toMatchObject({
        outcome: "QUEUED",
        executionId: null,
      });
      await engine.advance("59m");
      expect(await (await engine.start(built, { no: "A" })).result()).toBe(7);
    });

    test("that is kept too long is reported, and reaches nobody", async () => {
      const { built, engine } = await added();
      await engine.byKey(built, "A").signal("paid", { keepFor: "1h" });
      await engine.advance("61m");
      const run = await engine.start(built, { no: "A" });
      await engine.settle();
      expect(await run.status()).toBe("WAITING");
      expect(await engine.metrics()).toContain(
        `millrace_signals_expired_total{workflow="${built.id}",signal="paid"} 1`,
      );
    });

    test("that is kept reaches a child with that key", async () => {
      const { built, engine } = await added();
      const parent = await shared.add(
        workflow({ id: `parent-${count}`, input: Order }, (start) => start.subWorkflow("child", built)),
      );
      await engine.byKey(built, "A").signal("paid", { keepFor: "1h", data: 4 });
      expect(await (await engine.start(parent, { no: "A" })).result()).toMatchObject({ results: [4] });
    });
  });

  describe("tags", () => {
    const idsOf = async (filter: object) =>
      (await shared.engine.operations.executions(filter)).edges.map(({ node }) => node.id).sort();

    test("come from the workflow and the start, and a filter needs all that it names", async () => {
      const { built, engine } = await added();
      const customer = `c-${count}`;
      const web = await engine.start(
        built,
        { no: `web-${count}`, customer },
        { tags: { channel: "web", gift: true } },
      );
      const shop = await engine.start(built, { no: "shop", customer }, { tags: { channel: "shop" } });
      const other = await engine.start(built, { no: "other", customer }, { tags: { customer: 5 } });

      expect((await web.summary()).tags).toEqual({ customer, channel: "web", gift: "true" });
      expect((await other.summary()).tags).toEqual({ customer: "5" });
      expect(await idsOf({ tags: { customer } })).toEqual([web.id, shop.id].sort());
      expect(await idsOf({ tags: { customer, channel: "shop" } })).toEqual([shop.id]);
      expect(await idsOf({ key: `web-${count}` })).toEqual([web.id]);
      expect(await idsOf({ key: `web-${count}`, tags: { channel: "shop" } })).toEqual([]);
      await expect(idsOf({ tags: { customer: undefined } })).rejects.toEqual(
        refusal("BAD_INPUT", "customer"),
      );
    });

    test("pass to children and forks", async () => {
      const { built, engine } = await added();
      const parent = await shared.add(
        workflow({ id: `parent-${count}`, input: Order }, (start) => start.subWorkflow("child", built)),
      );
      const tags = { batch: `b-${count}` };
      const run = await engine.start(parent, { no: "A", customer: "c" }, { tags });
      await engine.settle();
      expect((await engine.byKey(built, "A").summary()).tags).toEqual({ ...tags, customer: "c" });
      const restart = await run.restart();
      await engine.settle();
      expect((await restart.summary()).tags).toEqual(tags);
      expect(await idsOf({ tags })).toHaveLength(4);
      expect(await engine.byKey(built, "A").status()).toBe("WAITING");
    });

    test.each([
      [Object.fromEntries(range(21).map((index) => [`t${index}`, "x"])), "limit is 20"],
      [{ customer: { id: 1 } }, "customer"],
      [["a"], "object"],
    ])("that are too many or not text refuse the start", async (tags, cause) => {
      const { built, engine } = await added();
      await expect(engine.start(built, { no: "A" }, { tags: tags as never })).rejects.toEqual(
        refusal("BAD_INPUT", cause),
      );
    });
  });
});

eitherDatabase((database) => {
  test("an aborted execution holds its key, and passes it to its resume", async () => {
    let hangs = true;
    const built = workflow({ id: "aborts", input: z.string(), key: (no) => no }, (start) =>
      start.step("work", (no, ctx) => (hangs ? hang(ctx) : no)),
    );
    const options = { ...(await database.create()), workflows: [built] };
    const id = await abortedOn(options, built, "A");
    hangs = false;
    const engine = await engineWith(options);
    await expect(engine.start(built, "A")).rejects.toEqual(heldBy({ id }));
    const resumed = await engine.get(built, id).resume();
    expect(await engine.byKey(built, "A").result()).toBe("A");
    expect((await engine.byKey(built, "A").summary()).id).toBe(resumed.id);
  });

  test("retention frees the key and the search of what it deletes", async () => {
    const { built } = order();
    const engine = await engineWith({
      ...(await database.create()),
      workflows: [built],
      retention: { maxAgeMs: 86_400_000 },
    });
    await (await engine.start(built, { no: "A", customer: "c" })).signal("paid");
    await engine.advance("2d");
    expect((await engine.operations.executions({ tags: { customer: "c" } })).edges).toEqual([]);
    await engine.byKey(built, "A").signal("paid", { keepFor: "1h", data: 1 });
    expect(await (await engine.start(built, { no: "A" })).result()).toBe(1);
  });
});

withPostgres((database) => {
  test("on two servers, one start gets each key, and a signal that races with it is never lost", async () => {
    const { built } = order();
    const options = { ...(await database.create()), workflows: [built] };
    const [one, two] = [await engineWith(options), await engineWith(options)];
    const results = await Promise.all(
      range(40).map(async (no) => {
        const [first, second] = await Promise.all([
          one.start(built, { no }, { ifRunning: "use" }),
          two.start(built, { no }, { ifRunning: "use" }),
          (no % 2 ? one : two)
            .byKey(built, no)
            .signal("paid", { keepFor: "1h", data: no, idempotencyKey: "event" }),
        ]);
        return [await first.result(), await second.result()];
      }),
    );
    expect(results).toEqual(range(40).map((no) => [no, no]));
  });
});
