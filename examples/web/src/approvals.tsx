import { type ApprovalItem, useApprovals } from "millrace/react";
import { type FormEvent, useEffect, useState } from "react";
import { orders } from "./client.js";
import type { OrderInput, OrderWorkflow } from "./millrace.gen.js";

type Item = ApprovalItem<OrderWorkflow>;

const PAGE_SIZE = 10;

export function Approvals() {
  const [first, setFirst] = useState(PAGE_SIZE);
  // `items` keeps an answered order in its place, so that a late click cannot land on the next one.
  const { items, clearClosed, hasMore, error } = useApprovals(orders, { first });

  return (
    <section aria-label="Awaiting approval">
      <header>
        <h2>Awaiting approval</h2>
        <button type="button" disabled={!hasMore} onClick={() => setFirst(Math.min(first * 2, 1000))}>
          Show more
        </button>
        <button type="button" disabled={!items?.some(({ outcome }) => outcome)} onClick={clearClosed}>
          Clear answered
        </button>
      </header>
      {items?.length === 0 && (
        <p className="hint">Nothing. An order of more than 8 items will appear here.</p>
      )}
      {items?.map((item) => (
        <Approval key={item.key} item={item} />
      ))}
      {hasMore && <p className="hint">More orders are waiting.</p>}
      {error && <p role="alert">{error.message}</p>}
    </section>
  );
}

function Approval({ item }: { item: Item }) {
  const { executionId, message, since, outcome, sent } = item;
  const [input, setInput] = useState<OrderInput>();
  useEffect(() => {
    orders.get(executionId).input().then(setInput, console.error);
  }, [executionId]);

  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    const fields = new FormData(event.currentTarget, (event.nativeEvent as SubmitEvent).submitter);
    // What becomes of the answer appears in `item.sent`.
    item.answer({
      decision: fields.has("reject") ? "reject" : "approve",
      data: { by: String(fields.get("by")) },
    });
  }

  return (
    <form onSubmit={submit}>
      <a href={`#${executionId}`}>Order for ${message.payload.total}</a>
      <p className="hint">
        {input && `${input.quantity} × ${input.sku}, `}
        {new Date(since).toLocaleString()}
      </p>
      <fieldset disabled={outcome !== undefined || sent?.status === "sending" || sent?.status === "done"}>
        <label>
          Your name
          <input name="by" required />
        </label>
        <button type="submit" className="primary">
          Approve
        </button>
        <button type="submit" name="reject">
          Reject
        </button>
      </fieldset>
      <p className="outcome" aria-live="polite">
        {describeOwn(item)} {describeOutcome(item)}
      </p>
    </form>
  );
}

function describeOwn({ sent, outcome }: Item): string {
  switch (sent?.status) {
    case "done":
      return "Your answer was accepted.";
    case "refused":
      return outcome ? "Your answer came too late." : `Your answer was refused. ${sent.error?.message}`;
    case "unconfirmed":
      return "Your answer was not confirmed.";
    default:
      return "";
  }
}

function describeOutcome({ outcome, awaitsResume }: Item): string {
  if (!outcome) return awaitsResume ? "The order was interrupted, and needs a resume." : "";
  if (outcome.status !== "ANSWERED") return "It closed without an answer.";
  return `${outcome.decision === "approve" ? "Approved" : "Rejected"}${outcome.by ? ` by ${outcome.by}` : ""}.`;
}
