import { join, merge, type Stream, workflow } from "millrace";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { checkWorkflows } from "../../server/engine/moves/check-workflows.js";
import { eitherDatabase } from "../support/databases.js";
import { eventsOf, refusal, sharedEngine } from "../support/engines.js";

let calls: string[] = [];
const act = (name: string) => () => void calls.push(name);
const price = () => ({ total: 250 });

// biome-ignore lint/suspicious/noExplicitAny: these graphs differ in every type
type Build = (start: Stream<any, any, any>) => any;
type Graph = Build | readonly [options: object, build: Build];

const priced: Build = (start) => start.assign("price", price);
const approved: Build = (stream) => stream.waitForSignal("approve", "ok");
const shipped: Build = (stream) => stream.tap("ship", act("ship"));
const order: Build = (start) => shipped(approved(priced(start)));
const routed =
  (cases: string[]): Build =>
  (start) => {
    const ports = start.branch(
      "route",
      Object.fromEntries(cases.map((name) => [name, () => name === "refund"])),
    );
    for (const name of cases) if (name !== "refund") ports[name]?.tap(name, act(name));
    return shipped(approved(ports.refund as never));
  };
const items: Build = (start) => start.split("items", () => [1, 2]);

let workflows = 0;
function versions(...graphs: Graph[]) {
  const id = `changed-${workflows++}`;
  return graphs.map((graph) => {
    const [options, build] = typeof graph === "function" ? [{}, graph] : graph;
    return workflow({ id, namespace: id, signals: { ok: null, later: null }, ...options }, build);
  });
}

const SAFE: Record<string, [before: Graph, after: Graph, calls: string[], behind?: object]> = {
  "a step added ahead": [
    order,
    (s) => shipped(approved(priced(s)).tap("label", act("label"))),
    ["label", "ship"],
  ],
  "a step removed ahead": [order, (s) => approved(priced(s)), []],
  "a declared rename of the open wait and the step before it": [
    order,
    [
      { renamed: { price: "quote", approve: "manager" } },
      (s) => shipped(s.assign("quote", price).waitForSignal("manager", "ok")),
    ],
    ["ship"],
  ],
  "a rename whose former id goes to a new node ahead": [
    order,
    [
      { renamed: { price: "quote" } },
      (s) => shipped(approved(s.assign("quote", price)).tap("price", act("price"))),
    ],
    ["price", "ship"],
  ],
  "two renames of one node": [
    order,
    [{ renamed: { price: "quote", quote: "offer" } }, (s) => shipped(approved(s.assign("offer", price)))],
    ["ship"],
  ],
  "the rollback of a rename": [
    [{ renamed: { price: "quote" } }, (s) => shipped(approved(s.assign("quote", price)))],
    order,
    ["ship"],
  ],
  "retry, time-out and concurrency options behind": [
    order,
    (s) =>
      shipped(
        s
          .assign("price", price, { retry: { maxAttempts: 5 }, timeout: "1m", concurrency: 3 })
          .waitForSignal("approve", "ok", { timeout: "1d" }),
      ),
    ["ship"],
  ],
  "wiring ports that have emitted nothing, which renumbers the discards": [
    (s) => {
      priced(s).tap("audit", act("audit"));
      return shipped(approved(s));
    },
    (s) => {
      const [step, wait] = [priced(s), approved(s)];
      wait.rejected.discard();
      step.errors.tap("alert", act("alert"));
      step.tap("audit", act("audit"));
      return shipped(wait);
    },
    ["ship"],
  ],
  "a tap and a sleep added just before the open wait": [
    order,
    (s) => shipped(approved(priced(s).tap("log", act("log")).sleep("pause", "1d"))),
    ["ship"],
    { addedBehind: ["log", "pause"], removedBehind: [] },
  ],
  "a tap removed just before the open wait": [
    (s) => shipped(approved(priced(s).tap("log", act("log")))),
    order,
    ["ship"],
    { addedBehind: [], removedBehind: ["log"] },
  ],
  "a step added on a branch that was not taken": [
    routed(["refund", "charge"]),
    (s) => {
      const { refund, charge } = s.branch("route", { refund: () => true, charge: () => false });
      charge.step("check", act("check")).tap("charge", act("charge"));
      return shipped(approved(refund));
    },
    ["ship"],
  ],
  "an optional field added to the input": [
    [{ input: z.object({ sku: z.string() }) }, order],
    [{ input: z.object({ sku: z.string(), note: z.string().optional() }) }, (s) => approved(priced(s))],
    [],
  ],
};

const UNSAFE: Record<string, [before: Graph, after: Graph, reason: RegExp]> = {
  "a tap moved from after the wait to before it": [
    order,
    (s) => approved(shipped(priced(s))),
    /"ship" has not run yet/,
  ],
  "a tap moved from before the wait to after it": [
    (s) => approved(shipped(priced(s))),
    order,
    /"(ship|approve)" has been reached/,
  ],
  "a filter added behind": [order, (s) => order(s.filter("valid", () => false)), /"valid" is new/],
  "an approval added behind": [order, (s) => order(s.waitForSignal("legal", "later")), /"legal" is new/],
  "an assign added behind": [
    order,
    (s) => shipped(approved(priced(s).assign("fraud-check", price))),
    /"fraud-check" is new/,
  ],
  "a new branch off a node that has emitted": [
    order,
    (s) => {
      s.step("notify", act("notify"));
      return order(s);
    },
    /"notify" is new/,
  ],
  "a tap turned into an assign": [
    (s) => order(s.tap("a", price)),
    (s) => order(s.assign("a", price)),
    /"a" .* option "output"/,
  ],
  "a step turned into a map": [
    (s) => order(s.step("a", price)),
    (s) => order(s.map("a", price)),
    /"a" was STEP, and is now MAPPER/,
  ],
  "a case added at the front of a branch behind": [
    routed(["refund"]),
    routed(["charge", "refund"]),
    /"route" .* option "cases"/,
  ],
  "two taps behind that swap places": [
    (s) => order(s.tap("a", price).tap("b", price)),
    (s) => order(s.tap("b", price).tap("a", price)),
    /"b" .* incoming edges/,
  ],
  "a rename that is not declared": [
    order,
    (s) => shipped(approved(s.assign("quote", price))),
    /"price" .* option renamed/,
  ],
  "removing the open wait": [order, (s) => shipped(priced(s)), /"approve" has unfinished work/],
  "removing a sleep that is under way": [
    (s) => {
      s.sleep("pause", "300d");
      return order(s);
    },
    order,
    /"pause" has unfinished work/,
  ],
  "another signal for the open wait": [
    order,
    (s) => shipped(priced(s).waitForSignal("approve", "later")),
    /"approve" now waits for another/,
  ],
  "a gather added for items that were split without one": [
    (s) => approved(items(s)),
    (s) => approved(items(s)).gather("all"),
    /"all" would gather items/,
  ],
  "a required field added to the input": [
    [{ input: z.object({ sku: z.string() }) }, order],
    [{ input: z.object({ sku: z.string(), country: z.string() }) }, (s) => approved(priced(s))],
    /input refuses what was sent at country/,
  ],
  "a default added to the input": [
    [{ input: z.object({ sku: z.string() }) }, order],
    [{ input: z.object({ sku: z.string(), country: z.string().default("DE") }) }, (s) => approved(priced(s))],
    /input adds a value at country/,
  ],
  "a change to the input's schema alone": [
    [{ input: z.object({ sku: z.string() }) }, order],
    [{ input: z.object({ sku: z.number() }) }, order],
    /input refuses what was sent at sku/,
  ],
  "a new revision without the old one": [order, [{ revision: 2 }, order], /revision,? 1/],
};

eitherDatabase((database) => {
  const shared = sharedEngine(database, {
    logger: { debug() {}, info() {}, warn() {}, error: console.error },
  });

  async function waitingThrough(before: Graph, after: Graph) {
    const [old, next] = versions(before, after) as [ReturnType<typeof workflow>, ReturnType<typeof workflow>];
    const { engine } = shared;
    await engine.operations.load([old], { replaceAll: true });
    const run = await engine.start(old, { sku: "A" });
    await engine.settle();
    const predicted = await checkWorkflows(engine.operations, [next]);
    await engine.operations.load([next], { replaceAll: true });
    await engine.settle();
    calls = [];
    return { run, old, next, predicted };
  }

  describe("an execution moves past", () => {
    test.each(Object.entries(SAFE))("%s", async (_, [before, after, expected, behind]) => {
      const { run, predicted } = await waitingThrough(before, after);
      const { version, held } = await run.summary();
      expect([predicted, held, await eventsOf(run, "ExecutionMoved")]).toMatchObject([
        [{ outcome: "MOVE", count: 1 }],
        false,
        [],
      ]);
      expect(await run.signal("ok")).toMatchObject({ outcome: "ACCEPTED", executionId: run.id });
      expect(await run.result()).toMatchObject({ sku: "A" });
      expect(calls).toEqual(expected);
      const toVersion = (await run.summary()).version;
      expect(await eventsOf(run, "ExecutionMoved")).toMatchObject([
        { fromVersion: version, toVersion, byHand: false, ...behind },
      ]);
    });
  });

  describe("an execution is held, until a rollback, by", () => {
    test.each(Object.entries(UNSAFE))("%s", async (_, [before, after, reason]) => {
      const { run, old, predicted } = await waitingThrough(before, after);
      expect(predicted).toMatchObject([
        { outcome: "HOLD", reason: expect.stringMatching(reason), executionId: run.id },
      ]);
      expect(await run.blockedBy()).toMatch(reason);
      await run.signal("ok");
      await shared.engine.settle();
      expect([await run.summary(), calls]).toMatchObject([{ status: "WAITING", held: true }, []]);

      await shared.add(old);
      await shared.engine.settle();
      expect([(await run.summary()).held, await run.blockedBy()]).toEqual([false, null]);
      expect(await eventsOf(run, "SignalTaken")).toHaveLength(1);
      await run.cancel();
    });
  });

  describe("after a move", () => {
    const merged =
      (log: boolean): Build =>
      (s) => {
        const both = merge(
          s.step("a", () => "a"),
          s.step("b", () => "b"),
        );
        return approved(
          (log ? both.tap("log", () => {}) : both)
            .step("pay", (name) => calls.push(name))
            .aggregate("all", { size: 9 }),
        );
      };

    test.each(["a", "b"])(
      "running again from %s gives each message once, although a tap after the merge is gone",
      async (from) => {
        const { run } = await waitingThrough(merged(true), merged(false));
        await run.upgrade();
        await run.upgrade({ from });
        await shared.engine.settle();
        expect(calls.splice(0).sort()).toEqual(["a", "b"]);
        const again = await run.restart(from);
        await shared.engine.settle();
        expect(calls.sort()).toEqual(["a", "b"]);
        expect(await eventsOf(again, "WaitOpened")).toHaveLength(1);
        await again.cancel();
      },
    );

    test("a node still finds a waiting message from a removed tap, behind one from a link that stayed", async () => {
      const both =
        (more: Build): Build =>
        (s) =>
          merge(
            s.map("a", () => "a"),
            more(s.step("b", () => "b")),
          ).sleep("pause", "1h");
      const { run } = await waitingThrough(
        both((s) => s.tap("log", () => {})),
        both((s) => s),
      );
      await shared.engine.advance("1h");
      expect(await run.results()).toEqual(["a", "b"]);
    });

    test("a tap that had run, and was removed, does not run again when it comes back ahead", async () => {
      const { run, old } = await waitingThrough(
        (s) => approved(shipped(priced(s))),
        (s) => approved(priced(s)),
      );
      await run.upgrade();
      await shared.engine.settle();
      await shared.add(workflow({ id: old.id, namespace: old.id, signals: { ok: null } }, order));
      expect(await run.blockedBy()).toMatch(/"ship" has run in an earlier graph/);
      await run.cancel();
    });

    test("the repeat of a signal that a removed wait took answers no other wait", async () => {
      const last: Build = (s) => s.waitForSignal("last", "ok");
      const { run, old, next } = await waitingThrough((s) => last(approved(s)), last);
      await shared.add(old);
      await run.signal("ok", { idempotencyKey: "click" });
      await shared.engine.settle();
      await shared.add(next);
      await run.upgrade();
      await run.signal("ok", { idempotencyKey: "click" });
      await shared.engine.settle();
      expect(await run.waits()).toMatchObject([{ nodeId: "last" }]);
      await run.cancel();
    });
  });

  describe("an upgrade by hand", () => {
    test("adds a step to the open branch of a join that has half of its message", async () => {
      const joined =
        (more: Build): Build =>
        (s) =>
          join("both", { slow: more(approved(s.map("one", () => 1))), quick: s.map("two", () => 2) });
      const { run } = await waitingThrough(
        joined((s) => s),
        joined((s) => s.map("ten", () => 10)),
      );
      await run.upgrade();
      await run.signal("ok");
      expect(await run.result()).toEqual({ slow: 10, quick: 2 });
    });

    test("past a rewired wait leaves it a message, also when its former parent is restarted", async () => {
      const from =
        (parent: "a" | "b"): Build =>
        (s) =>
          approved({ a: s.map("a", () => "a"), b: s.map("b", () => "b") }[parent]);
      const { run } = await waitingThrough(from("a"), from("b"));
      await run.upgrade();
      const again = await run.restart("a");
      await again.signal("ok");
      expect(await again.result()).toBe("b");
    });

    const checked: Build = (s) =>
      shipped(approved(priced(s).assign("fraud-check", () => ({ checked: calls.push("check") }))));

    test("counts new nodes behind as passed, and keeps the open wait", async () => {
      const { run } = await waitingThrough(order, checked);
      const [wait] = await run.waits();
      expect((await run.upgrade()).id).toBe(run.id);
      await run.signal("ok", { waitId: wait?.id });
      expect([await run.result(), calls]).toEqual([{ sku: "A", total: 250 }, ["ship"]]);
      expect((await run.nodes()).map(({ nodeId, status }) => `${nodeId} ${status}`)).toEqual([
        "$start SUCCESS",
        "price SUCCESS",
        "fraud-check SKIPPED",
        "approve SUCCESS",
        "ship SUCCESS",
        "$result SUCCESS",
      ]);
      const again = await run.restart("fraud-check");
      await again.signal("ok");
      expect([await again.result(), calls]).toEqual([
        { sku: "A", total: 250, checked: 2 },
        ["ship", "check", "ship"],
      ]);
    });

    test("from a node runs that again, in a new revision too, and asks again", async () => {
      const { run } = await waitingThrough(order, [{ revision: 2 }, checked]);
      await run.signal("ok");
      await expect(run.upgrade()).rejects.toEqual(refusal("CANNOT_UPGRADE", "To move it to revision 2"));
      await expect(run.upgrade({ from: "fraud" })).rejects.toEqual(refusal("NOT_FOUND", "fraud-check"));
      await run.upgrade({ from: "fraud-check" });
      await shared.engine.settle();
      expect([await run.waits(), calls]).toMatchObject([[{ nodeId: "approve" }], ["check"]]);
      expect(await eventsOf(run, "SignalExpired")).toMatchObject([{ nodeId: "approve", name: "ok" }]);
      expect((await run.history({ nodeId: "fraud-check" })).edges[0]?.node.type).toBe("NodeStarted");
      await run.signal("ok");
      expect(await run.result()).toEqual({ sku: "A", total: 250, checked: 1 });
      await expect(run.upgrade()).rejects.toEqual(refusal("CANNOT_UPGRADE", "has ended SUCCESS"));
    });

    test("is refused from a node that the unfinished messages of a removed one would not reach", async () => {
      const packed: Build = (s) => shipped(s.map("pack", (n) => n));
      const { run } = await waitingThrough(
        (s) =>
          packed(
            merge(
              s.map("x", () => "x"),
              approved(s.map("y", () => "y")),
            ),
          ),
        (s) =>
          packed(
            merge(
              s.map("x", () => "x"),
              s.map("y", () => "y"),
            ),
          ),
      );
      await expect(run.upgrade({ from: "ship" })).rejects.toEqual(
        refusal("CANNOT_UPGRADE", '"approve" has unfinished'),
      );
      await run.upgrade({ from: "pack" });
      expect(await run.results()).toEqual(["x", "y"]);
    });

    const twice =
      (x: string, y: string): Build =>
      (s) =>
        approved(merge(s.tap(x, act(x)), s.tap(y, act(y))).tap("pay", act("pay")));
    const sides: Build = (s) => {
      const { matched, rest } = s.partition("size", () => true);
      return approved(merge(matched.tap("big", act("big")), rest.tap("small", act("small"))));
    };

    test.each<[string, Build, Build, string, string]>([
      ["two that one message would reach it through", twice("x", "y"), twice("x2", "y2"), "pay", "$start"],
      ["one that has a choice of ports", approved, sides, "approve", "size"],
      ["one whose other port is run again", approved, sides, "big", "size"],
      ["a split that it gathers", approved, (s) => approved(items(s).gather("all")), "all", "items"],
    ])(
      "and a restart do not run a node on the output of passed nodes: %s",
      async (_, before, after, from, earlier) => {
        const { run } = await waitingThrough(before, after);
        await expect(run.upgrade({ from })).rejects.toEqual(refusal("CANNOT_UPGRADE"));
        await run.upgrade();
        await expect(run.restart(from)).rejects.toEqual(refusal("PARENT_NOT_FINISHED", "has not run"));
        const again = await run.restart(earlier);
        await shared.engine.settle();
        expect(await again.waits()).toHaveLength(1);
      },
    );

    test("is refused where work would be lost, unless that runs again", async () => {
      const { run } = await waitingThrough(order, (s) => shipped(priced(s)));
      await expect(run.upgrade()).rejects.toEqual(refusal("CANNOT_UPGRADE", '"approve" has unfinished work'));
      await run.upgrade({ from: "ship" });
      expect([
        await run.result(),
        calls,
        await shared.engine.operations.countApprovals({ executionId: run.id }),
      ]).toEqual([{ sku: "A", total: 250 }, ["ship"], 0]);
    });
  });
});
