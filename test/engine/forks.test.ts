import { merge, workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import {
  collect,
  eventually,
  gate,
  range,
  reaches,
  refusal,
  sharedEngine,
  statusesOf,
} from "../support/engines.js";

/** Steps that count their calls, and fail while their name is in `broken`. */
function workshop(...broken: string[]) {
  const calls: Record<string, number> = {};
  const keys: Record<string, string[]> = {};
  const shop = {
    broken: new Set(broken),
    calls,
    keys,
    step:
      (name: string) =>
      (_: unknown, { idempotencyKey }: { idempotencyKey: string }) => {
        calls[name] = (calls[name] ?? 0) + 1;
        keys[name] = [...(keys[name] ?? []), idempotencyKey];
        if (shop.broken.has(name)) throw new Error(`${name} is broken`);
        return name;
      },
  };
  return shop;
}

const replayedOf = async (run: { nodes(): Promise<{ nodeId: string; replayed: boolean }[]> }) =>
  (await run.nodes())
    .filter((node) => node.replayed && !node.nodeId.startsWith("$"))
    .map((node) => node.nodeId);

eitherDatabase((database) => {
  const shared = sharedEngine(database, { parkAfterMs: 0 });
  let count = 0;
  const chainOf = (shop: ReturnType<typeof workshop>) =>
    shared.add(
      workflow({ id: `chain-${++count}` }, (start) =>
        start.step("a", shop.step("a")).step("b", shop.step("b")).step("c", shop.step("c")),
      ),
    );

  test("retryNode runs the failed node with the same key and nothing before it", async () => {
    const shop = workshop("b");
    const run = await shared.engine.start(await chainOf(shop));
    await run.awaitEnd();
    await expect(run.retryNode("a")).rejects.toEqual(refusal("NODE_NOT_FAILED", "SUCCESS"));
    await expect(run.retryNode("bb" as "b")).rejects.toEqual(refusal("NOT_FOUND", '"bb"'));
    await expect(run.resume()).rejects.toEqual(refusal("NOT_ABORTED", "FAILURE"));
    shop.broken.clear();
    const outcomes = await Promise.allSettled(range(5).map(() => run.retryNode("b")));
    const [retried, ...others] = outcomes.flatMap((outcome) =>
      outcome.status === "fulfilled" ? [outcome.value] : [],
    );
    expect(others).toEqual([]);
    expect(await run.result()).toBe("c");
    expect(shop.calls).toEqual({ a: 1, b: 2, c: 1 });
    expect(new Set(shop.keys.b).size).toBe(1);
    expect(await replayedOf(retried as typeof run)).toEqual(["a"]);
    expect(await run.summary()).toMatchObject({ status: "FAILURE", continuedAsId: retried?.id });
    await expect(run.retryNode("b")).rejects.toEqual(refusal("ALREADY_RETRIED", retried?.id));
  });

  test("a restart from a node gives it and what follows new keys, and a plain restart runs everything", async () => {
    const shop = workshop();
    const run = await shared.engine.start(await chainOf(shop));
    await run.result();
    const partial = await run.restart("b");
    expect(await partial.result()).toBe("c");
    expect(shop.calls).toEqual({ a: 1, b: 2, c: 2 });
    expect(await replayedOf(partial)).toEqual(["a"]);
    const whole = await run.restart();
    expect(await whole.result()).toBe("c");
    expect(shop.calls).toEqual({ a: 2, b: 3, c: 3 });
    expect(new Set(Object.values(shop.keys).flat()).size).toBe(8);
    expect(await whole.summary()).toMatchObject({ originId: run.id });
    expect(await run.summary()).toMatchObject({ continuedAsId: null });
  });

  test("restarts keep the key of a message that was unfinished, and share none for messages that came later", async () => {
    const shop = workshop("stuck");
    const twoWays = await shared.add(
      workflow({ id: "two-ways" }, (start) =>
        merge(
          start.map("side", () => "side"),
          start.step("stuck", shop.step("stuck")).step("later", shop.step("later")),
        ),
      ),
    );
    const run = await shared.engine.start(twoWays);
    await run.awaitEnd();
    shop.broken.clear();
    for (const _ of range(2)) await (await run.restart("side")).results();
    expect(shop.calls).toEqual({ stuck: 3, later: 2 });
    expect([new Set(shop.keys.stuck).size, new Set(shop.keys.later).size]).toEqual([1, 2]);
  });

  test("a plain restart uses the current revision, and one from a node the original's", async () => {
    const first = await shared.add(workflow({ id: "versions" }, (start) => start.map("one", () => 1)));
    const run = await shared.engine.start(first);
    await run.result();
    await shared.add(
      workflow({ id: "versions", revision: 2 }, (start) => start.map("one", () => 1).map("two", () => 2)),
    );
    expect(await (await run.restart("one")).result()).toBe(1);
    expect(await (await run.restart()).result()).toBe(2);
  });

  test("restarting an execution that is still going cancels it, unless a parent has yet to finish", async () => {
    const [first, second] = [gate(), gate()];
    const going = await shared.add(
      workflow({ id: "going" }, (start) =>
        start
          .step("a", () => first.opened.then(() => 1))
          .step("b", (n, ctx) => hang(ctx, second.opened).then(() => n + 1)),
      ),
    );
    const run = await shared.engine.start(going);
    await expect(run.restart("b")).rejects.toEqual(refusal("PARENT_NOT_FINISHED", '"a"'));
    expect(await run.status()).toBe("RUNNING");
    first.open();
    await eventually(async () => expect(await statusesOf(run)).toMatchObject({ b: "RUNNING" }));
    const again = await run.restart("b");
    expect(await run.status()).toBe("CANCELLED");
    await expect(run.restart()).rejects.toEqual(refusal("RESTART_IN_PROGRESS", again.id));
    second.open();
    expect(await again.result()).toBe(2);
  });

  test("when 7 of 5,000 items fail, retries repeat none that succeeded", async () => {
    const bad = new Set([3, 700, 701, 2500, 4000, 4998, 4999]);
    const done: number[] = [];
    const build = (isFixed: boolean) =>
      workflow({ id: "items" }, (start) =>
        start
          .split("each", () => range(5000))
          .step(
            "work",
            async (n) => {
              // Out of order, so that some are recorded behind a failed one.
              if (n % 3 === 0) await new Promise(setImmediate);
              if (!isFixed && bad.has(n)) throw new Error("bad item");
              done.push(n);
              return n;
            },
            { concurrency: 64 },
          )
          .gather("all"),
      );
    const run = await shared.engine.start(await shared.add(build(false)));
    await run.awaitEnd();
    const unfixed = await run.retryNode("work");
    expect((await unfixed.awaitEnd()).status).toBe("FAILURE");
    await shared.add(build(true));
    await unfixed.retryNode("work");
    expect(await run.result()).toEqual(range(5000));
    expect(done.toSorted((a, b) => a - b)).toEqual(range(5000));
  });

  test("retrying a failure that a join rule absorbed clears what went on past it", async () => {
    const shop = workshop("left", "last");
    const tolerant = await shared.add(
      workflow({ id: "tolerant" }, (start) =>
        merge(
          start.step("left", shop.step("left")).map("after", (x) => x),
          start.step("right", shop.step("right")),
        )
          .step("either", (name) => `${name} ${shop.step("either")(0, { idempotencyKey: "" })}`, {
            trigger: "ALL_DONE",
          })
          .aggregate("both", { size: 2 })
          .tap("last", shop.step("last")),
      ),
    );
    const run = await shared.engine.start(tolerant);
    await run.awaitEnd();
    shop.broken.delete("last");
    const second = await run.retryNode("last");
    expect((await second.result()).items).toEqual(["right either"]);
    expect(await statusesOf(second)).toMatchObject({
      left: "FAILURE",
      after: "UPSTREAM_FAILED",
      either: "SUCCESS",
    });
    shop.broken.clear();
    const third = await second.retryNode("left");
    expect((await third.result()).items).toEqual(["right either", "left either"]);
    expect(shop.calls).toEqual({ left: 2, right: 1, either: 3, last: 3 });
  });

  test("a retried loop goes on from its last iteration", async () => {
    const seen: number[] = [];
    let isBroken = true;
    const looping = await shared.add(
      workflow({ id: "looping", input: z.number() }, (start) =>
        start.loop(
          "count",
          (n) => {
            seen.push(n);
            if (n === 3 && isBroken) throw new Error("stuck at three");
            return n + 1;
          },
          { until: (n) => n >= 5, maxIterations: 10 },
        ),
      ),
    );
    const run = await shared.engine.start(looping, 0);
    await run.awaitEnd();
    isBroken = false;
    await run.retryNode("count");
    expect(await run.result()).toBe(5);
    expect(seen).toEqual([0, 1, 2, 3, 3, 4]);
  });

  test("a retried parent reuses a child that succeeded and continues one that failed or was cancelled", async () => {
    const calls: string[] = [];
    const [mayFail, mayEnd] = [gate(), gate()];
    let isBroken = true;
    const child = workflow({ id: "part", input: z.string() }, (start) =>
      start
        .tap("begin", (name) => void calls.push(`begin ${name}`))
        .step("finish", async (name, ctx) => {
          if (name === "slow") await hang(ctx, mayEnd.opened);
          if (name === "bad" && isBroken)
            await hang(ctx, mayFail.opened).then(() => Promise.reject(new Error("broken")));
          calls.push(`finish ${name}`);
          return name;
        }),
    );
    const parent = await shared.add(
      workflow({ id: "whole" }, (start) =>
        start
          .split("names", () => ["slow", "good", "bad"])
          .subWorkflow("parts", child, { concurrency: 3, singleResult: true })
          .gather("all"),
      ),
    );
    const run = await shared.engine.start(parent);
    await eventually(() => expect(calls).toContain("finish good"));
    await shared.engine.settle();
    mayFail.open();
    expect((await run.awaitEnd()).error?.message).toContain("broken");
    await shared.engine.settle();
    const children = await shared.engine.operations.executions({ parentId: run.id });
    expect(children.edges.map(({ node }) => node.status).sort()).toEqual(["CANCELLED", "FAILURE", "SUCCESS"]);
    isBroken = false;
    await run.retryNode("parts");
    await shared.engine.settle();
    mayEnd.open();
    expect(await run.result()).toEqual(["slow", "good", "bad"]);
    expect(calls.filter((call) => call !== "finish slow").sort()).toEqual([
      "begin bad",
      "begin good",
      "begin slow",
      "finish bad",
      "finish good",
    ]);
  });

  test("a retry keeps an answer and an open wait, and a restart from the wait asks again", async () => {
    const shop = workshop("ship");
    const approving = await shared.add(
      workflow({ id: "approving", signals: { first: null, second: null } }, (start) =>
        merge(
          start.waitForSignal("boss", "first").step("ship", shop.step("ship")),
          start.waitForSignal("audit", "second").discard(),
        ),
      ),
    );
    const run = await shared.engine.start(approving);
    await reaches(run, "WAITING");
    const audit = (await run.waits()).find((wait) => wait.name === "second");
    await run.signal("first");
    await run.awaitEnd();
    expect(await run.waits()).toEqual([]);
    shop.broken.clear();
    const retried = await run.retryNode("ship");
    expect((await retried.waits()).map((wait) => wait.id)).toEqual([audit?.id]);
    expect(await run.signal("second", { waitId: audit?.id })).toMatchObject({
      outcome: "ACCEPTED",
      executionId: retried.id,
    });
    expect(await run.result()).toBe("ship");
    const again = await retried.restart("boss");
    await reaches(again, "WAITING");
    expect((await again.waits()).map((wait) => wait.name)).toEqual(["first"]);
  });

  test("a retry asks again after a rejection that failed the node", async () => {
    const asking = await shared.add(
      workflow({ id: "asking", signals: { go: null } }, (start) => start.waitForSignal("boss", "go")),
    );
    const run = await shared.engine.start(asking);
    await run.signal("go", { decision: "reject" });
    expect((await run.awaitEnd()).status).toBe("FAILURE");
    const retried = await run.retryNode("boss");
    await reaches(retried, "WAITING");
    expect((await retried.signal("go")).outcome).toBe("ACCEPTED");
    expect(await run.result()).toEqual({});
    const events = await collect(retried.events());
    expect(events.filter((event) => event.type === "WaitOpened")).toHaveLength(2);
  });

  test("an execution past its deadline can be retried, and has the whole time again", async () => {
    const late = await shared.add(
      workflow({ id: "late", deadline: "1h", signals: { go: null } }, (start) =>
        start.waitForSignal("boss", "go"),
      ),
    );
    const run = await shared.engine.start(late);
    await shared.engine.advance("61m");
    expect([await run.status(), await statusesOf(run)]).toEqual(["TIMED_OUT", { boss: "TIMED_OUT" }]);
    await run.retryNode("boss");
    await shared.engine.advance("59m");
    await run.signal("go");
    expect(await run.result()).toEqual({});
  });
});
