import { merge, NonRetryableError, workflow } from "millrace";
import { z } from "zod";

export const MARKUP = `<img src=x onerror="document.title='run'"><b>bold<b>`;

export const echo = workflow({ id: "echo" }, (start) => start.map("same", (input) => input));

export const survey = workflow(
  {
    id: "survey",
    input: z.object({
      name: z.string().min(2),
      plan: z.enum(["free", "team"]).default("team"),
      urgent: z.boolean(),
      budget: z.number().optional(),
      address: z.object({ city: z.string().min(1) }),
    }),
  },
  (start) => start.map("same", (input) => input),
);

export const many = workflow({ id: "many", input: z.object({ count: z.int() }) }, (start) =>
  start
    .split("each", ({ count }) => Array.from({ length: count }, (_, index) => index + 1))
    .step(
      "check",
      (item, { attempt }) => {
        if (item === 4321 && attempt === 1) throw new Error("Item 4321 was busy");
        return { item };
      },
      { concurrency: 256, retry: { maxAttempts: 2, backoff: 1 } },
    ),
);

export const triage = workflow(
  { id: "triage", input: z.array(z.string()), signals: { verdict: null } },
  (start) =>
    start
      .split("each", (tickets) => tickets)
      .waitForSignal("review", "verdict", { decisions: ["close", "escalate"], concurrency: 20 })
      .map("note", (ticket, { metadata }) => [ticket, metadata["signal.decision"], metadata["signal.data"]]),
);

/** Has markup, and characters that mean something in an address, wherever a user's text can stand. */
export const marked = workflow(
  {
    id: `50% off? #1 ${MARKUP}`,
    description: MARKUP,
    input: z.object({ [MARKUP]: z.string().describe(MARKUP).default(MARKUP) }),
    signals: { [MARKUP]: null },
  },
  (start) =>
    start.waitForSignal(`ask&${MARKUP}`, MARKUP).step("__proto__", (): null => {
      throw Object.assign(new Error(MARKUP), { name: MARKUP });
    }),
);

export const stuck = (revision: number, work: () => Promise<string>) =>
  workflow({ id: "stuck", revision }, (start) => start.step("work", work));

export const payout = workflow({ id: "payout", signals: { approval: null } }, (start) =>
  start.waitForSignal("manager", "approval").map("paid", (payee) => payee),
);

export const contract = workflow({ id: "contract", signals: { legal: null, finance: null } }, (start) =>
  merge(
    start.split("clauses", () => [1, 2, 3, 4]).waitForSignal("legal-check", "legal", { concurrency: 4 }),
    start.sleep("later", 1).waitForSignal("finance-check", "finance"),
  ),
);

/** Waits for an approval beside a step, so that a crash aborts it with the wait open. */
export const risky = (work: () => Promise<string>) =>
  workflow({ id: "risky", signals: { approval: null } }, (start) =>
    merge(start.waitForSignal("manager", "approval"), start.step("work", work)),
  );

/** What the steps below fail for, until a test takes it out. */
export const broken = new Set<unknown>();

function unlessBroken<Value>(value: Value) {
  if (broken.has(value)) throw new NonRetryableError(`${value} is broken`);
  return value;
}

export const shipment = workflow({ id: "shipment", undo: "manual" }, (start) =>
  start.step("charge", (parcel) => parcel, { undo: () => unlessBroken("refund") }).step("ship", unlessBroken),
);

/** Goes on waiting after `check` has failed, since `report` absorbs that. */
export const tolerant = workflow({ id: "tolerant", signals: { approval: null } }, (start) =>
  merge(start.step("check", unlessBroken), start.waitForSignal("manager", "approval")).step(
    "report",
    (value) => value,
    { trigger: "ALL_DONE" },
  ),
);

const reminder = workflow({ id: "reminder", input: z.object({ to: z.string() }) }, (start) =>
  start.step("send", ({ to }) => unlessBroken(to)),
);

export const invoices = workflow({ id: "invoices", input: z.array(z.string()) }, (start) =>
  start.split("each", (names) => names.map((to) => ({ to }))).subWorkflow("bill", reminder),
);

export const payment = workflow(
  {
    id: "payment",
    input: z.object({
      memo: z.string().default("Dear Kim,\nthank you."),
      coupon: z.string().nullable(),
      limits: z.object({ amount: z.number() }),
      method: z.discriminatedUnion("kind", [
        z.object({ kind: z.literal("card"), last4: z.string() }),
        z.object({ kind: z.literal("bank"), iban: z.string() }),
      ]),
    }),
  },
  (start) => start.map("same", (input) => input),
);

export const syncIn = (namespace: string) =>
  workflow({ id: "sync", namespace }, (start) => start.map("same", (input) => input));

export const LONG = "reconcile-the-quarterly-supplier-invoices-against-the-general-ledger-for";

export const wordy = workflow({ id: `${LONG}-europe`, signals: { approval: null } }, (start) =>
  start.waitForSignal(`${LONG}-france`, "approval").step(`${LONG}-greece`, (): null => {
    throw new Error("The ledger is closed");
  }),
);

export const checkout = workflow(
  {
    id: "checkout",
    input: z.object({ customer: z.int(), skus: z.array(z.string()) }),
    key: ({ customer }) => `cart-${customer}`,
    tags: ({ customer }) => ({ customer }),
  },
  (start) =>
    start
      .split("lines", ({ skus }) => skus.map((sku) => ({ sku })))
      .step("reserve", ({ sku }, { log }) => {
        log.info("Asking the warehouse", { sku });
        return unlessBroken(sku);
      }),
);

/** Drops the rows that are broken, and has a side effect after it has gathered the rest. */
export const importRows = workflow({ id: "import-rows" }, (start) =>
  start
    .split("rows", () => Array.from({ length: 1000 }, (_, index) => ({ row: index + 1 })))
    .step(
      "store",
      ({ row }) => {
        if (broken.has(`row ${row}`)) throw new Error("The row is invalid");
        return row;
      },
      { concurrency: 100, onError: "CONTINUE", retry: { maxAttempts: 2, backoff: 1 } },
    )
    .gather("stored")
    .step("report", (rows) => rows.length),
);

export const sorter = workflow({ id: "sorter", input: z.array(z.string()) }, (start) => {
  const checked = start.split("each", (words) => words).step("check", unlessBroken);
  return merge(
    checked.map("good", (word) => word),
    checked.errors.map("bad", () => "bad"),
  );
});

export const newsletter = workflow(
  { id: "newsletter", schedules: [{ cron: "0 9 29 2 *", timeZone: "Europe/Oslo" }] },
  (start) =>
    start
      .split("readers", () => [1, 2, 3])
      .step("send", (reader) => reader, {
        concurrency: 3,
        limit: { name: "mail", rate: { max: 1, per: "1h" } },
      }),
);
