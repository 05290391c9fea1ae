import { merge, NonRetryableError, workflow } from "millrace";
import { z } from "zod";

const SEAT_CENTS = 1200;

const Account = z.object({ id: z.string(), seats: z.int().nonnegative(), email: z.string().optional() });

export const invoice = workflow({ id: "invoice", description: "Bill one account", input: Account }, (start) =>
  start
    .assign("total", ({ seats }) => ({ cents: seats * SEAT_CENTS }))
    .tap("send", (account) => mailInvoice(account), { retry: { maxAttempts: 5 } })
    .map("receipt", ({ id, cents }) => ({ account: id, cents })),
);

export const billingRun = workflow(
  {
    id: "billing-run",
    description: "Bill each account in a child execution of its own, and sum up",
    input: z.object({
      accounts: z.array(Account).default([
        { id: "north", seats: 12, email: "billing@north.example" },
        { id: "south", seats: 3 },
        { id: "west", seats: 40, email: "billing@west.example" },
      ]),
    }),
    // A second run waits for the first.
    concurrency: { limit: 1 },
  },
  (start) => {
    const billed = start
      .split("accounts", ({ accounts }) => accounts)
      .filter("active", ({ seats }) => seats > 0)
      .subWorkflow("bill", invoice, { concurrency: 10, singleResult: true });
    const failed = billed.errors.map("unbilled", ({ id }) => ({ account: id, cents: null }));

    return merge(billed, failed)
      .gather("outcomes")
      .map("summary", (outcomes) => ({
        billedCents: outcomes.reduce((sum, { cents }) => sum + (cents ?? 0), 0),
        unbilled: outcomes.filter(({ cents }) => cents === null).map(({ account }) => account),
      }));
  },
);

/** Stands in for a mail service. */
async function mailInvoice({ id, email }: z.output<typeof Account>): Promise<void> {
  if (!email) throw new NonRetryableError(`Account ${id} has no billing address`);
}
