import { merge, NonRetryableError, workflow } from "millrace";
import { z } from "zod";

/** What the undo of an order waits for. If that rejects, the undo fails. */
export const beforeRelease = new Map<string, () => Promise<void>>();
/** The orders that have been undone. */
export const released: string[] = [];

export function failRelease(orderNo: string) {
  beforeRelease.set(orderNo, () => Promise.reject(new NonRetryableError("The desk is closed")));
}

const bookingIn = (namespace: string) =>
  workflow(
    {
      id: "booking",
      namespace,
      input: z.object({ orderNo: z.string(), customer: z.string().default("kim") }),
      signals: { paid: null },
      key: ({ orderNo }) => orderNo,
      tags: ({ customer }) => ({ customer }),
    },
    (start) =>
      start
        .step("reserve", ({ orderNo }) => orderNo, {
          async undo({ input: { orderNo } }) {
            await beforeRelease.get(orderNo)?.();
            released.push(orderNo);
          },
        })
        .waitForSignal("payment", "paid"),
  );

/** Reserves, and waits for the payment. Rejecting that fails it. */
export const booking = bookingIn("default");
export const shopBooking = bookingIn("shop");

/** Continues as new with each change of plan, and ends with the last plan when it is cancelled. */
export const membership = workflow(
  {
    id: "membership",
    input: z.object({ member: z.string(), plan: z.string().default("basic") }),
    signals: { changed: z.object({ plan: z.string() }), cancelled: null },
    key: ({ member }) => member,
  },
  (start) => {
    const { changed, cancelled } = start.waitForAny("month", ["changed", "cancelled"]);
    return merge(
      changed.continueAsNew("go-on", ({ member }, { metadata }) => ({ member, ...metadata["signal.data"] })),
      cancelled.map("goodbye", ({ plan }) => plan),
    );
  },
);

export const keyedWorkflows = [booking, shopBooking, membership];
