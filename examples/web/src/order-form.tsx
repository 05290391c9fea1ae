import { MillraceError } from "millrace/client";
import { useCommand } from "millrace/react";
import type { FormEvent } from "react";
import { orders } from "./client.js";

export function OrderForm({ onPlaced }: { onPlaced(id: string): void }) {
  // A double click, or a second try after a lost answer, places one order.
  const { send, status, error } = useCommand(orders.start);

  async function place(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    const fields = new FormData(event.currentTarget);
    const order = await send({ sku: String(fields.get("sku")), quantity: Number(fields.get("quantity")) });
    if (order) onPlaced(order.id);
  }

  return (
    <section aria-label="New order">
      <h2>New order</h2>
      <form onSubmit={place}>
        <fieldset disabled={status === "sending"}>
          <label>
            Item
            <select name="sku">
              <option value="LAMP">Desk lamp</option>
              <option value="FLAKY">Chair (payment needs retries)</option>
              <option value="DAMAGED">Vase (is refunded)</option>
            </select>
          </label>
          <label>
            Quantity
            <input name="quantity" type="number" defaultValue={10} />
          </label>
          <button type="submit" className="primary">
            Place order
          </button>
        </fieldset>
        {status === "refused" && <p role="alert">{describeRefusal(error)}</p>}
        {status === "unconfirmed" && (
          <p role="alert">The order was not confirmed. Place it again: it will not be placed twice.</p>
        )}
      </form>
    </section>
  );
}

function describeRefusal(error: Error | undefined) {
  const problems = error instanceof MillraceError ? error.problems : [];
  const isQuantity = problems.some(({ path }) => path === "quantity");
  return isQuantity ? "The quantity must be a whole number, 1 or more." : error?.message;
}
