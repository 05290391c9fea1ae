import { merge, workflow } from "millrace";
import { z } from "zod";

const CENTS = { basic: 900, pro: 2900 };
const NOTICE_MS = 3 * 86_400_000;

const Plan = z.enum(["basic", "pro"]);
const Subscription = z.object({
  customerId: z.string().default("c-4711"),
  plan: Plan.default("basic"),
  firstBillAt: z.iso.datetime().default("2030-01-31T09:00:00Z"),
  billsSent: z.int().nonnegative().default(0),
});
type Subscription = z.output<typeof Subscription>;

export const subscription = workflow(
  {
    id: "subscription",
    description: "Bill every month, with a reminder three days before, until the customer cancels",
    input: Subscription,
    signals: { upgraded: z.object({ plan: Plan }), cancelled: null },
    key: ({ customerId }) => customerId,
  },
  (start) => {
    const month = start.waitForAny("month", ["upgraded", "cancelled"], {
      until: (account) => nextBillAt(account).getTime() - NOTICE_MS,
    });
    const lastDays = month.timedOut
      .tap("remind", (account, ctx) => mail(account, "reminder", ctx.now))
      .waitForAny("last-days", ["upgraded", "cancelled"], { until: nextBillAt });

    const billed = lastDays.timedOut
      .tap("bill", (account, ctx) => mail(account, "bill", ctx.now), { retry: { maxAttempts: 5 } })
      .map("next-month", (account) => ({ ...account, billsSent: account.billsSent + 1 }));
    const upgraded = merge(month.upgraded, lastDays.upgraded).map("new-plan", (account, ctx) => ({
      ...account,
      plan: ctx.metadata["signal.data"].plan,
    }));

    return merge(
      merge(billed, upgraded).continueAsNew("go-on", (account) => account),
      merge(month.cancelled, lastDays.cancelled).map("goodbye", ({ billsSent }) => ({ billsSent })),
    );
  },
);

/** The day of the first bill in each month, or that month's last day. */
function nextBillAt({ firstBillAt, billsSent }: Subscription): Date {
  const date = new Date(firstBillAt);
  const month = date.getUTCMonth() + billsSent;
  const lastDay = new Date(Date.UTC(date.getUTCFullYear(), month + 1, 0)).getUTCDate();
  date.setUTCMonth(month, Math.min(date.getUTCDate(), lastDay));
  return date;
}

/** Stands in for a mail service. */
export const outbox: string[] = [];

async function mail({ customerId, plan }: Subscription, kind: string, date: Date): Promise<void> {
  outbox.push(`${date.toISOString().slice(0, 10)} ${customerId}: ${kind} for ${CENTS[plan]}`);
}
