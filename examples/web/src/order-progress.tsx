import { useExecution } from "millrace/react";
import { useState } from "react";
import { orders } from "./client.js";
import type { OrderResult, OrderWorkflow } from "./millrace.gen.js";

const STAGES: Record<string, string> = {
  price: "Price",
  reserve: "Reserve stock",
  manager: "Manager's approval",
  charge: "Charge",
  pack: "Pack",
  ship: "Ship",
} satisfies Partial<Record<keyof OrderWorkflow["nodes"], string>>;

export function OrderProgress({ id }: { id: string }) {
  const [packed, setPacked] = useState(0);
  // A node also succeeds when it sends a message down its `rejected`, `timedOut` or `errors` path.
  const [verdicts, setVerdicts] = useState<Record<string, string>>({});
  const note = (nodeId: string, verdict: string) => setVerdicts((known) => ({ ...known, [nodeId]: verdict }));
  const { execution, result, error } = useExecution(orders, id, {
    onEvent(event) {
      if (event.type === "ProgressReported") setPacked((event.data as { percent: number }).percent);
      if (event.type === "SignalTaken")
        note(event.nodeId, event.decision === "approve" ? "APPROVED" : "REJECTED");
      if (event.type === "WaitTimedOut") note(event.nodeId, "TIMED_OUT");
      if (event.type === "MessageEmitted" && event.message.port === "error") note(event.nodeId, "FAILURE");
    },
  });

  return (
    <section aria-label="Your order">
      <h2>Your order {execution && <Status value={execution.status} />}</h2>
      <ol>
        {Object.entries(STAGES).map(([nodeId, label]) => (
          <li key={nodeId}>
            {label}
            {nodeId === "pack" && packed > 0 && <progress aria-label="Packed" value={packed} max={100} />}
            <Status
              value={
                verdicts[nodeId] ??
                execution?.nodes.find((node) => node.nodeId === nodeId)?.status ??
                "PENDING"
              }
            />
          </li>
        ))}
      </ol>
      {result && <output>{describe(result)}</output>}
      {(error ?? execution?.error) && <p role="alert">{(error ?? execution?.error)?.message}</p>}
    </section>
  );
}

function Status({ value }: { value: string }) {
  return <span data-status={value}>{value.toLowerCase().replace("_", " ")}</span>;
}

function describe(result: OrderResult): string {
  switch (result.status) {
    case "shipped":
      return `Shipped as ${result.tracking}${result.approvedBy ? `, approved by ${result.approvedBy}` : ""}.`;
    case "refunded":
      return `$${result.total} refunded. ${result.reason}.`;
    case "declined":
      return "Declined. Nothing was charged.";
  }
}
