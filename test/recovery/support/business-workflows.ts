// Workflows with keys, undos and an `onEnd`, which record every effect.
import { setTimeout as sleep } from "node:timers/promises";
import { type EndContext, join, merge, type StepContext, type UndoContext, workflow } from "millrace";
import { z } from "zod";
import { record } from "./effects.js";
import { enter, isOpen, passGate } from "./ledger.js";

/** The steps that handle more than one message at a time. */
export const BUSINESS_CONCURRENCY = { seat: 2 };

// Long enough that an undo which did not wait for another is seen to begin before that has ended.
const UNDO_MS = 15;
export const NAP_MS = 200;

const Order = z.object({
  orderNo: z.string(),
  /** This step throws after it has had its effect. */
  failsAt: z.string().optional(),
  /** The undo of this step throws at its first two attempts. */
  undoFailsAt: z.string().optional(),
  /** This step, or `undo <step>`, keeps running until the gate `crash` is open. */
  holdsAt: z.string().optional(),
  /** The idempotency keys of the steps that led to this message. */
  after: z.array(z.string()).default([]),
  /** The data of the signals that earlier executions of a subscription took. */
  payments: z.array(z.string()).default([]),
});
export type Order = z.input<typeof Order>;
type Booking = z.output<typeof Order>;

const common = {
  input: Order,
  onEnd: ({ status }: { status: string }, { executionId, idempotencyKey: key }: EndContext) =>
    record({ kind: "onEnd", executionId, name: status, key }),
};
const keyed = { ...common, key: ({ orderNo }: Booking) => orderNo };

async function book(name: string, order: Booking, ctx: StepContext, iteration?: number): Promise<Booking> {
  const { executionId, idempotencyKey: key } = ctx;
  enter(name, ctx, iteration);
  record({ kind: "done", executionId, name, key, after: order.after });
  if (order.holdsAt === name) await passGate("crash", ctx.abortSignal);
  await sleep(5);
  if (order.failsAt === name) throw new Error(`The step ${name} failed`);
  return { ...order, after: [...order.after, key] };
}

const undoOf = (name: string) => ({
  async undo({ input }: { input: Booking }, { executionId, undoes: key, attempt, abortSignal }: UndoContext) {
    record({ kind: "undoing", executionId, name, key });
    if (input.holdsAt === `undo ${name}`) await passGate("crash", abortSignal);
    if (input.undoFailsAt === name && attempt <= 2) throw new Error(`The undo of ${name} failed`);
    await sleep(UNDO_MS);
    record({ kind: "undone", executionId, name, key });
  },
  undoRetry: { backoff: 20 },
});

/** The arguments of `step` for one that has an effect and an undo. */
const booking = <Id extends string>(id: Id, concurrency = 1) =>
  [id, (order: Booking, ctx: StepContext) => book(id, order, ctx), { ...undoOf(id), concurrency }] as const;

const together = (orders: Booking[]): Booking => ({
  ...(orders[0] as Booking),
  after: [...new Set(orders.flatMap(({ after }) => after))],
});

/** The trip of the examples. Its result is the data of the signal `paid`. */
export const trip = workflow(
  { ...keyed, id: "trip", signals: { paid: z.string() }, tags: ({ orderNo }) => ({ orderNo }) },
  (start) =>
    join("reserved", {
      flight: start.step(...booking("flight")),
      hotel: start.step(...booking("hotel")),
      car: start.step(...booking("car")),
    })
      .map("all", (reserved) => together(Object.values(reserved)))
      .step(...booking("charge"))
      .waitForSignal("payment", "paid")
      .map("receipt", (_, ctx) => ctx.metadata["signal.data"]),
);

const stay = workflow({ ...common, id: "stay" }, (start) =>
  start.step(...booking("room")).step(...booking("breakfast")),
);

/** Has undos before, inside and after a split, in a loop and in children. */
export const tour = workflow({ ...keyed, id: "tour", signals: { paid: z.string() } }, (start) =>
  start
    .step(...booking("deposit"))
    .split("travellers", (order) => [order, order])
    .step(...booking("seat", BUSINESS_CONCURRENCY.seat))
    .subWorkflow("stay", stay, { concurrency: 2, singleResult: true })
    .gather("group")
    .map("all", (orders) => ({ ...together(orders), legs: 0 }))
    .loop(
      "leg",
      async (order, ctx) => ({ ...(await book("leg", order, ctx, order.legs + 1)), legs: order.legs + 1 }),
      { ...undoOf("leg"), until: ({ legs }) => legs === 2, maxIterations: 2 },
    )
    .step(...booking("balance"))
    .waitForSignal("payment", "paid")
    .map("receipt", (_, ctx) => ctx.metadata["signal.data"]),
);

/** Has one race that times out, and two that each take a signal. Its result is the ports that fired, with their data. */
export const auction = workflow(
  { ...keyed, id: "auction", signals: { bid: z.string(), pass: z.string(), veto: null, stop: null } },
  (start) => {
    const notice = start.waitForAny("notice", ["veto", "stop"], { timeout: () => 30 });
    const first = notice.timedOut.waitForAny("first", ["bid", "pass"]);
    const second = merge(
      first.bid.map("first-bid", (_, ctx) => [`bid ${ctx.metadata["signal.data"]}`]),
      first.pass.map("first-pass", (_, ctx) => [`pass ${ctx.metadata["signal.data"]}`]),
    ).waitForAny("second", ["bid", "pass"]);
    return merge(
      second.bid.map("second-bid", (calls, ctx) => [...calls, `bid ${ctx.metadata["signal.data"]}`]),
      second.pass.map("second-pass", (calls, ctx) => [...calls, `pass ${ctx.metadata["signal.data"]}`]),
      merge(notice.veto, notice.stop).map("called-off", () => ["called off"]),
    );
  },
);

const timeIn =
  (ms: number) =>
  ({ orderNo }: Booking, { now }: { now: Date }) => {
    if (isOpen(orderNo)) throw new Error("A recorded time was computed again");
    return now.getTime() + ms;
  };

/** Computes two times in its first turn. It fails if it computes one after the gate of its order number was opened. */
export const reminder = workflow({ ...keyed, id: "reminder", signals: { paid: z.string() } }, (start) =>
  join("both", {
    wokeAt: start.sleepUntil("nap", timeIn(NAP_MS)).step("wake", (_, { now }) => now.getTime()),
    paid: start
      .waitForSignal("payment", "paid", { until: timeIn(86_400_000) })
      .map("receipt", (_, ctx) => ctx.metadata["signal.data"]),
  }),
);

export const MONTHS = 3;

/** Takes one payment and continues as new. After `MONTHS` of them, its result is their data. */
export const subscription = workflow(
  { ...keyed, id: "subscription", signals: { paid: z.string() } },
  (start) => {
    const { over, running } = start
      .step(...booking("bill"))
      .waitForSignal("payment", "paid")
      .map("count", ({ orderNo, payments }, ctx) => ({
        orderNo,
        payments: [...payments, ctx.metadata["signal.data"]],
      }))
      .branch("is-over", { over: ({ payments }) => payments.length >= MONTHS }, { otherwise: "running" });
    return merge(
      over.map("payments", ({ payments }) => payments),
      running.continueAsNew("next-month", (order) => order),
    );
  },
);

export const BUSINESS_WORKFLOWS = [trip, tour, auction, reminder, subscription];
export const BUSINESS_IDS = [...BUSINESS_WORKFLOWS, stay].map(({ id }) => id);
