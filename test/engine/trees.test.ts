import { workflow } from "millrace";
import { hang } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import {
  abortedOn,
  collect,
  engineWith,
  eventsOf,
  gate,
  range,
  refusal,
  sharedEngine,
} from "../support/engines.js";
import { unique } from "../support/ledger.js";

const turn = workflow(
  { id: "turn", input: z.number(), signals: { approve: null, say: z.string() }, progress: z.string() },
  (start) =>
    start
      .tap("think", (n, ctx) => ctx.progress(`token ${n}`))
      .waitForSignal("ask", "approve")
      .takeSignals("listen", "say", (_, signals) => signals.map(({ data }) => data)),
);
const middle = workflow({ id: "middle", input: z.number() }, (start) =>
  start.subWorkflow("turn", turn, { singleResult: true }),
);
const agent = (turns: number, concurrency = 1) =>
  workflow({ id: unique("agent") }, (start) =>
    start
      .split("each", () => range(turns))
      .subWorkflow("call", middle, { singleResult: true, concurrency })
      .gather("all"),
  );

eitherDatabase((database) => {
  const shared = sharedEngine(database);

  async function waiting(...shape: Parameters<typeof agent>) {
    const run = await shared.engine.start(await shared.add(agent(...shape)));
    await shared.engine.settle();
    const approve = async () => {
      await run.signal("approve");
      await shared.engine.advance("1m");
    };
    return { run, approve };
  }

  describe("a signal to a parent", () => {
    test("goes to the one descendant that waits, and a second click does not approve the next turn", async () => {
      const { run } = await waiting(2);
      expect(await run.waits()).toEqual([]);
      const [wait] = await run.waits({ descendants: true });
      expect(await run.signal("approve")).toMatchObject({
        outcome: "ACCEPTED",
        executionId: wait?.executionId,
      });
      await shared.engine.settle();
      await expect(run.signal("approve")).rejects.toEqual(refusal("NOT_WAITING"));
      await shared.engine.advance("1m");
      await expect(run.signal("approve", { waitId: wait?.id })).rejects.toEqual(refusal("NOT_WAITING"));
      expect(await run.waits({ descendants: true })).toHaveLength(1);
    });

    test("is a double submit also if the root has continued as new in between", async () => {
      const endless = await shared.add(
        workflow({ id: unique("endless"), input: z.number() }, (start) =>
          start.subWorkflow("call", turn).continueAsNew("again", () => 0),
        ),
      );
      const run = await shared.engine.start(endless, 0);
      for (const _ of range(2)) {
        await shared.engine.advance("1m");
        await run.signal("approve");
        await shared.engine.advance("200ms");
        await expect(run.signal("approve")).rejects.toEqual(refusal("NOT_WAITING"));
      }
    });

    test("counts once whether it is repeated by id or by key, but another execution's id has keys of its own", async () => {
      const { engine } = shared;
      const keyed = await shared.add(
        workflow({ id: unique("keyed"), key: () => "k" }, (start) =>
          start.split("each", () => range(2)).subWorkflow("call", turn, { singleResult: true }),
        ),
      );
      for (const _ of range(2)) {
        const run = await engine.start(keyed);
        for (const handle of [run, engine.byKey(keyed, "k")]) {
          await engine.advance("1m");
          await handle.signal("say", { data: "once", idempotencyKey: "a" });
          await handle.signal("approve", { idempotencyKey: "a" });
        }
        await engine.advance("1m");
        await run.signal("approve");
        expect(await run.results()).toEqual([["once"], []]);
      }
    });

    test("is not kept while no descendant waits", async () => {
      const slow = await shared.add(
        workflow({ id: unique("slow") }, (start) =>
          start
            .sleep("rest", "1s")
            .map("one", () => 1)
            .subWorkflow("call", turn),
        ),
      );
      const run = await shared.engine.start(slow);
      await expect(run.signal("approve")).rejects.toEqual(refusal("NOT_WAITING"));
      await shared.engine.advance("1m");
      expect(await run.waits({ descendants: true })).toHaveLength(1);
    });

    test("needs a waitId if several wait", async () => {
      const { run } = await waiting(2, 2);
      const [first, second] = await run.waits({ descendants: true });
      await expect(run.signal("approve")).rejects.toEqual(refusal("BAD_INPUT", "waitId"));
      await run.signal("approve", { waitId: second?.id });
      await shared.engine.settle();
      expect(await run.waits({ descendants: true })).toEqual([first]);
    });

    test("with an idempotency key counts once, though its child has ended and the next one waits", async () => {
      const { run } = await waiting(2);
      const receipt = await run.signal("approve", { idempotencyKey: "click" });
      await shared.engine.advance("1m");
      expect(await run.signal("approve", { idempotencyKey: "click" })).toMatchObject({
        executionId: receipt.executionId,
      });
      await shared.engine.settle();
      expect(await run.waits({ descendants: true })).toHaveLength(1);
    });
  });

  describe("takeSignals", () => {
    test("gives each follow-up to one turn, in order, and does not wait", async () => {
      const { run, approve } = await waiting(3);
      for (const data of ["a", "b"]) await run.signal("say", { data });
      await approve();
      await approve();
      for (const _ of range(2)) await run.signal("say", { data: "c", idempotencyKey: "c" });
      await approve();
      expect(await run.result()).toEqual([["a", "b"], [], ["c"]]);
    });

    test("gives a follow-up again to the turn that replaces one that was undone", async () => {
      let calls = 0;
      const undone = workflow({ id: unique("undone"), signals: { say: z.string() } }, (start) =>
        start
          .takeSignals("listen", "say", (_, signals) => signals.map(({ data }) => data))
          .tap("call", () => (++calls === 1 ? Promise.reject(new Error("once")) : undefined), {
            undo: () => {},
          }),
      );
      const built = await shared.add(
        workflow({ id: unique("retrying") }, (start) =>
          start.sleep("rest", "1s").subWorkflow("call", undone, { singleResult: true, retry: {} }),
        ),
      );
      const run = await shared.engine.start(built);
      await run.signal("say", { data: "hello" });
      await shared.engine.advance("1m");
      expect(await run.result()).toEqual(["hello"]);
    });

    test("has at most 100 kept, checks their data, and reports those that nobody took", async () => {
      const { run } = await waiting(1);
      await expect(run.signal("say", { data: 1 as never })).rejects.toEqual(refusal("BAD_INPUT"));
      await Promise.all(range(100).map((n) => run.signal("say", { data: `${n}` })));
      await expect(run.signal("say", { data: "more" })).rejects.toThrow(/100/);
      await run.cancel();
      await shared.engine.settle();
      expect(await eventsOf(run, "SignalExpired")).toHaveLength(100);
    });

    test("loses and repeats none when its server stops", async () => {
      let calls = 0;
      const listening = workflow({ id: "listening", signals: { say: z.string() } }, (start) =>
        start
          .tap("work", (_, ctx) => (++calls === 1 ? hang(ctx) : undefined))
          .takeSignals("first", "say", (_, signals) => signals.map(({ data }) => data))
          .takeSignals("second", "say", (first, signals) => [first, signals.length]),
      );
      const options = { ...(await database.create()), workflows: [listening] };
      const id = await abortedOn(options, listening);
      const aborted = (await engineWith(options)).get(listening, id);
      await aborted.signal("say", { data: "hello" });
      expect(await (await aborted.resume()).result()).toEqual([["hello"], 0]);
    });
  });

  test("events cover descendants, live and later, and go on from any cursor with no gap or repeat", async () => {
    const { run } = await waiting(3, 2);
    const live = collect(run.events({ descendants: true }));
    for (const _ of range(3)) {
      await run.signal("approve", { waitId: (await run.waits({ descendants: true })).at(-1)?.id });
      await shared.engine.settle();
    }
    const identify = (events: Awaited<typeof live>) =>
      events.map(({ cursor: _, ...event }) => JSON.stringify(event)).sort();
    const later = await collect(run.events({ descendants: true }));
    const { edges } = await shared.engine.operations.executions({
      createdAfter: (await run.summary()).createdAt,
    });
    const tree = edges.filter(({ node }) => node.id >= run.id);
    expect(tree).toHaveLength(7);
    const separately = await Promise.all(
      tree.map(({ node }) => collect(shared.engine.operations.events(node.id))),
    );
    expect(identify(later)).toEqual(identify(separately.flat() as never));
    expect(later.at(-1)).toMatchObject({ type: "ExecutionEnded", executionId: run.id });

    const seen = await live;
    for (let count = 1; count <= seen.length; count += 3) {
      const rest = await collect(run.events({ descendants: true, after: seen[count - 1]?.cursor }));
      expect(identify([...seen.slice(0, count), ...rest])).toEqual(identify(later));
    }
  });

  test("the live events of a redo have those of the child that it continues", async () => {
    const release = gate();
    let isFixed = false;
    const child = workflow({ id: unique("child") }, (start) =>
      start.tap("write", (_, ctx) => (isFixed ? ctx.progress("again") : Promise.reject(new Error("bad")))),
    );
    const built = await shared.add(
      workflow({ id: unique("dropping") }, (start) =>
        start.subWorkflow("call", child, { onError: "CONTINUE" }),
      ),
    );
    const origin = await shared.engine.start(built);
    await origin.awaitEnd();
    isFixed = true;
    await shared.engine.pause(built);
    const redone = await origin.redoFailed("call");
    const events = collect(redone.events({ descendants: true }), ({ type, inherited }) => {
      if (type === "AttemptFailed" && inherited) release.open();
    });
    await release.opened;
    await shared.engine.unpause(built);
    expect((await events).filter(({ type }) => type === "ProgressReported")).toMatchObject([
      { data: "again" },
    ]);
  });

  test("progress has its attempt, and what the schema refuses fails the attempt", async () => {
    const built = await shared.add(
      workflow({ id: unique("tokens"), progress: z.string() }, (start) =>
        start.tap(
          "write",
          (_, ctx) => {
            ctx.progress(`try ${ctx.attempt}`);
            if (ctx.attempt === 1) throw new Error("once");
            ctx.progress(7 as never);
          },
          { retry: {} },
        ),
      ),
    );
    const run = await shared.engine.start(built);
    await shared.engine.advance("1m");
    const { edges } = await run.history({ types: ["ProgressReported", "AttemptFailed"] });
    expect(edges.map(({ node }) => node)).toMatchObject([
      { data: "try 1", attempt: 1 },
      { type: "AttemptFailed", attempt: 1 },
      { data: "try 2", attempt: 2 },
      { retryAt: null, failure: { message: "The progress does not fit its schema." } },
    ]);
  });
});
