// What callers do with the business workflows, and what they must be told whichever servers crash meanwhile.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import type { Workflow } from "millrace";
import type { ExecutionSummary, StartOptions } from "millrace/client";
import type { Engine } from "millrace/server";
import {
  auction,
  MONTHS,
  NAP_MS,
  type Order,
  reminder,
  subscription,
  tour,
  trip,
} from "./business-workflows.js";
import { gatePath } from "./ledger.js";

// Servers estimate the database's clock separately.
const CLOCK_SLACK_MS = 50;
const PAYMENTS = Array.from({ length: MONTHS }, (_, month) => `month ${month}`);

export interface Caller extends Pick<Engine, "start" | "get" | "byKey"> {
  /** The key of the story's executions, which no other story has. */
  orderNo: string;
  ledger: string;
  /** Makes a request unless it was acknowledged before a crash, and returns its first answer. */
  once<Answer>(name: string, request: () => Promise<Answer>): Promise<Answer>;
  /** Waits between two looks at an execution. */
  pause(): Promise<void>;
}

/** Returns the ids that its starts were given. */
export type Story = (caller: Caller) => Promise<string[]>;

/** Repeats `look` until it returns something. */
export async function until<Found>({ pause }: Caller, look: () => Promise<Found | false | undefined>) {
  for (;;) {
    const found = await look();
    if (found) return found;
    await pause();
  }
}

function requestsTo(workflow: Workflow, caller: Caller) {
  const { orderNo, once } = caller;
  const latest = caller.byKey(workflow, orderNo);
  const send = (name: string, options?: StartOptions, order?: Partial<Order>) =>
    caller.start(workflow, { ...order, orderNo }, { ...options, idempotencyKey: `${orderNo} ${name}` });

  /** The last of the executions that continued this one, once it has finished and its undo is over. */
  const endOf = (id: string) =>
    until(caller, async () => {
      let execution: ExecutionSummary = await caller.get(workflow, id).awaitEnd();
      while (execution.continuedAsId)
        execution = await caller.get(workflow, execution.continuedAsId).awaitEnd();
      return execution.status !== "ABORTED" && execution;
    });

  return {
    latest,
    endOf,
    start: (name: string, options?: StartOptions, order?: Partial<Order>) =>
      once(name, async () => (await send(name, options, order)).id),
    isRefused: () => assert.rejects(send("refused"), { code: "ALREADY_RUNNING" }),
    signal: (name: string, data: string, delivery = 1) =>
      once(`${data} ${delivery}`, () => latest.signal(name, { data, idempotencyKey: data, keepFor: "1d" })),
    cancel: () => once("cancel", () => latest.cancel()),
    openWait: () => until(caller, async () => (await latest.waits())[0]),

    async resultOf(id: string) {
      const { id: lastId, status, error } = await endOf(id);
      assert.equal(status, "SUCCESS", `${orderNo} ended with ${status}: ${error?.message}`);
      return caller.get(workflow, lastId).result();
    },

    /** `total` is the number of undos that it must have had. */
    async isUndone(id: string, status: string, total?: number) {
      const execution = await endOf(id);
      assert.equal(execution.status, status, `${orderNo}: ${JSON.stringify(execution)}`);
      if (total) assert.deepEqual(execution.undo, { status: "DONE", total, done: total, failed: 0 });
    },
  };
}

const story =
  (
    workflow: Workflow,
    play: (to: ReturnType<typeof requestsTo>, caller: Caller) => Promise<string[]>,
  ): Story =>
  (caller) =>
    play(requestsTo(workflow, caller), caller);

const succeeding = (workflow: Workflow) =>
  story(workflow, async (to, { once }) => {
    const id = await to.start("start");
    await once("wait", to.openWait);
    await to.signal("paid", "card");
    assert.equal(await to.resultOf(id), "card");
    return [id];
  });

const failing = (workflow: Workflow, order: Partial<Order>, undos?: number) =>
  story(workflow, async (to) => {
    const id = await to.start("start", {}, order);
    await to.isUndone(id, "FAILURE", undos);
    return [id];
  });

/** With a number of `undos` it is cancelled at its wait, and otherwise wherever it is just after its start. */
const cancelled = (workflow: Workflow, order: Partial<Order>, undos?: number) =>
  story(workflow, async (to, { once }) => {
    const id = await to.start("start", {}, order);
    if (undos) await once("wait", to.openWait);
    await to.cancel();
    await to.isUndone(id, "CANCELLED", undos);
    return [id];
  });

export const STORIES = {
  "a trip that succeeds": succeeding(trip),
  "a trip whose hotel fails": failing(trip, { failsAt: "hotel" }),
  "a trip whose charge fails": failing(trip, { failsAt: "charge", undoFailsAt: "charge" }, 4),
  "a trip that is cancelled at once": cancelled(trip, {}),
  "a trip that is cancelled at its wait": cancelled(trip, {}, 4),
  "a tour that succeeds": succeeding(tour),
  "a tour whose child fails": failing(tour, { failsAt: "breakfast" }),
  "a tour whose last step fails": failing(tour, { failsAt: "balance", undoFailsAt: "seat" }, 8),
  "a tour that is cancelled at its wait": cancelled(tour, { undoFailsAt: "breakfast" }, 8),

  "a signal that is kept for its key": story(trip, async (to) => {
    assert.equal((await to.signal("paid", "early")).executionId, null);
    const id = await to.start("start");
    assert.equal(await to.resultOf(id), "early");
    // A new signal would be refused now, so this shows that the repeat is recognised.
    await to.signal("paid", "early", 2);
    return [id];
  }),

  "a trip that is replaced": story(trip, async (to, { once }) => {
    const first = await to.start("first", {}, { undoFailsAt: "car" });
    await once("wait", to.openWait);
    await once("refusal", to.isRefused);
    const used = await to.start("use", { ifRunning: "use" });
    const second = await to.start("second", { ifRunning: "replace" });
    await to.signal("paid", "card");
    for (const id of [first, used]) await to.isUndone(id, "CANCELLED", 4);
    assert.equal(await to.resultOf(second), "card");
    return [first, second];
  }),

  "starts that compete for a key": story(trip, async (to) => {
    const choices = ["use", "replace", "use", "replace"] as const;
    const ids = await Promise.all(choices.map((ifRunning, index) => to.start(`${index}`, { ifRunning })));
    await to.signal("paid", "card");
    const ends = new Map((await Promise.all(ids.map(to.endOf))).map(({ id, status }) => [id, status]));
    assert.deepEqual([...ends.values()].sort(), [...Array(ends.size - 1).fill("CANCELLED"), "SUCCESS"]);
    return ids;
  }),

  "races in turn": story(auction, async (to) => {
    const id = await to.start("start");
    await Promise.all([to.signal("bid", "a"), to.signal("bid", "a", 2), to.signal("pass", "b")]);
    assert.deepEqual(((await to.resultOf(id)) as string[]).sort(), ["bid a", "pass b"]);
    return [id];
  }),

  "a delayed start with computed times": story(reminder, async (to, { once, ledger, orderNo }) => {
    const startAt = await once("startAt", async () => Date.now() + NAP_MS);
    const id = await to.start("start", { startAt });
    await once("wait", to.openWait);
    writeFileSync(gatePath(ledger, orderNo), "");
    await to.signal("paid", "card");
    const { wokeAt, paid } = (await to.resultOf(id)) as { wokeAt: number; paid: string };
    assert.equal(paid, "card");
    assert(
      wokeAt >= startAt + NAP_MS - CLOCK_SLACK_MS,
      `${orderNo} woke ${wokeAt - startAt} ms after startAt`,
    );
    return [id];
  }),

  "a subscription that continues as new": story(subscription, async (to, caller) => {
    // The first execution gets both, and must pass the second on.
    for (const data of PAYMENTS.slice(0, -1)) await to.signal("paid", data);
    const id = await to.start("start");
    await caller.once("last month", () =>
      until(caller, async () => {
        await to.isRefused();
        return ((await to.latest.input()) as Order).payments?.length === MONTHS - 1;
      }),
    );
    for (const data of PAYMENTS) await to.signal("paid", data, 2);
    assert.deepEqual(await to.resultOf(id), PAYMENTS);
    return [id];
  }),

  "signals that arrive while a subscription continues as new": story(subscription, async (to, { once }) => {
    const id = await to.start("start");
    await once("wait", to.openWait);
    for (const data of PAYMENTS) await to.signal("paid", data);
    assert.deepEqual(await to.resultOf(id), PAYMENTS);
    return [id];
  }),
} satisfies Record<string, Story>;

export type StoryName = keyof typeof STORIES;
export const STORY_NAMES = Object.keys(STORIES) as StoryName[];
