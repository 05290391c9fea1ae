import { orders } from "./client.js";
import { Form } from "./form.js";

export function OrderForm({ onPlaced }: { onPlaced(id: string): void }) {
  async function place(fields: FormData) {
    const order = await orders.start({
      sku: String(fields.get("sku")),
      quantity: Number(fields.get("quantity")),
    });
    onPlaced(order.id);
  }

  return (
    <section aria-label="New order">
      <h2>New order</h2>
      <Form send={place}>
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
        <button type="submit">Place order</button>
      </Form>
    </section>
  );
}
