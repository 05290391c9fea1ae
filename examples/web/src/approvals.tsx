import { useApprovals } from "millrace/react";
import { orders } from "./client.js";
import { Form } from "./form.js";

export function Approvals() {
  const { approvals, error } = useApprovals(orders);

  return (
    <section aria-label="Awaiting approval">
      <h2>Awaiting approval</h2>
      {error && <p role="alert">{error.message}</p>}
      {approvals?.length === 0 && (
        <p className="hint">Nothing. An order of more than 8 items will appear here.</p>
      )}
      {approvals?.map(({ id, executionId, message, answer }) => (
        <Form
          key={id}
          send={(fields) =>
            answer({
              decision: fields.has("reject") ? "reject" : "approve",
              data: { by: String(fields.get("by")) },
            })
          }
        >
          <a href={`#${executionId}`}>Order for ${message.payload.total}</a>
          <label>
            Your name
            <input name="by" required />
          </label>
          <button type="submit">Approve</button>
          <button type="submit" name="reject">
            Reject
          </button>
        </Form>
      ))}
    </section>
  );
}
