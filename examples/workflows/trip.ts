import { join, NonRetryableError, workflow } from "millrace";
import { z } from "zod";

const Trip = z.object({
  orderNo: z.string().default("A-17"),
  customerId: z.string().default("c-4711"),
  city: z.string().default("Lisbon"),
});

export const trip = workflow(
  {
    id: "trip",
    description:
      "Reserve a flight, a hotel and a car, charge for them, and undo it all if anything goes wrong",
    input: Trip,
    // The payment provider's webhook knows only the order number: byKey(trip, orderNo).signal("paid", …).
    signals: { paid: null },
    key: ({ orderNo }) => orderNo,
    tags: ({ customerId }) => ({ customer: customerId }),
    autoResume: true,
    onEnd: ({ status, key }) => notices.push(`${key}: ${status}`),
  },
  (start) => {
    const reservation = <Kind extends string>(kind: Kind) =>
      start.step(kind, ({ city }, ctx) => reserve(kind, city, ctx.idempotencyKey), {
        retry: { maxAttempts: 3 },
        undo: (_, ctx) => release(ctx.undoes),
      });

    return join("reserved", {
      flight: reservation("flight"),
      hotel: reservation("hotel"),
      car: reservation("car"),
    })
      .tap(
        "charge",
        ({ flight, hotel, car }, ctx) => charge(flight.cents + hotel.cents + car.cents, ctx.idempotencyKey),
        {
          undo: (_, ctx) => refund(ctx.undoes),
        },
      )
      .waitForSignal("payment", "paid", { timeout: "1h" })
      .map("confirmation", ({ flight, hotel, car }) => [flight.item, hotel.item, car.item]);
  },
);

// These stand in for other companies' services. Each knows a request by its idempotency key, so an undo can
// name what to take back although the step's answer may have been lost.

export const reservations = new Map<string, string>();
export const charges = new Map<string, number>();
export const notices: string[] = [];

async function reserve(kind: string, city: string, key: string): Promise<{ item: string; cents: number }> {
  if (kind === "car" && city === "Venice") throw new NonRetryableError("There are no cars in Venice");
  reservations.set(key, `${kind} in ${city}`);
  return { item: `${kind} in ${city}`, cents: 20_000 };
}

async function release(key: string): Promise<void> {
  reservations.delete(key);
}

async function charge(cents: number, key: string): Promise<void> {
  charges.set(key, cents);
}

async function refund(key: string): Promise<void> {
  charges.delete(key);
}
