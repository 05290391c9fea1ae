import {
  type ExecutionState,
  type FailedAttempt,
  isFailure,
  type NodeRun,
  type Page,
  type PageRequest,
} from "millrace/client";
import type { ReactNode } from "react";
import { useKept } from "../app/kept.js";
import { client } from "../app/server.js";
import { Checkbox } from "../ui/checkbox.js";
import { JsonView } from "../ui/json-view.js";
import { FailureText } from "../ui/notice.js";
import { formatCount } from "../ui/numbers.js";
import { isFull, Paged } from "../ui/paged.js";
import { Moment } from "../ui/time.js";
import { LogLines } from "./log-lines.js";
import { readMatching } from "./read-matching.js";

const OUTCOMES: Readonly<Record<FailedAttempt["outcome"], string>> = {
  RETRIED: "Retried",
  DROPPED: "Dropped",
  SET_ASIDE: "Sent to errors",
  FAILED: "Failed the node",
};

/** Whether a message may have failed its last attempt at this node. */
export function hasFailedItems({ status, dropped, setAside }: NodeRun): boolean {
  return isFailure(status) || dropped + setAside > 0;
}

/** A node's failed attempts, each with its message. Those that were retried are left out if there are others. */
export function FailedItems({
  execution: { id, version, nodes },
  run,
}: {
  execution: ExecutionState;
  run: NodeRun;
}): ReactNode {
  const { nodeId } = run;
  const [showsRetried, setShowsRetried] = useKept(["shows retried", id, nodeId], !hasFailedItems(run));
  const read = (page: PageRequest): Promise<Page<FailedAttempt>> => client.get(id).attempts(nodeId, page);
  return (
    <>
      <Checkbox
        label="Include attempts that were retried"
        isChecked={showsRetried}
        onChange={setShowsRetried}
      />
      <Paged
        name={["attempts", id, version, nodeId, showsRetried]}
        read={(page, signal) =>
          showsRetried ? read(page) : readMatching(read, ({ outcome }) => outcome !== "RETRIED", page, signal)
        }
        size={10}
        revision={nodes}
        isFinal={isFull}
        empty={showsRetried ? "No attempt has failed." : "No message has failed its last attempt."}
      >
        {(attempt) => <FailedItem attempt={attempt} />}
      </Paged>
    </>
  );
}

function FailedItem({
  attempt: { input, attempt, outcome, inherited, at, error, logs },
}: {
  attempt: FailedAttempt;
}): ReactNode {
  const size = input?.sequenceSize ? ` of ${formatCount(input.sequenceSize)}` : "";
  return (
    <li className="failed-item stack">
      <header className="actions">
        <strong>
          {input?.sequenceNumber ? `Item ${formatCount(input.sequenceNumber)}${size}, attempt` : "Attempt"}{" "}
          {attempt}
        </strong>
        <span className="tag">{OUTCOMES[outcome]}</span>
        {inherited && <span className="tag">In the origin</span>}
        <Moment at={at} />
      </header>
      <div className="error">
        <FailureText failure={error} />
      </div>
      {input && <JsonView name="Payload" value={input.payload} />}
      {logs.length > 0 && <LogLines lines={logs} />}
    </li>
  );
}
