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
import { useRead } from "../app/use-read.js";
import { Checkbox } from "../ui/checkbox.js";
import { JsonView } from "../ui/json-view.js";
import { FailureText } from "../ui/notice.js";
import { formatCount } from "../ui/numbers.js";
import { isFull, Paged } from "../ui/paged.js";
import { Loaded } from "../ui/states.js";
import { Moment } from "../ui/time.js";
import { LogLines } from "./log-lines.js";
import { readMatching } from "./read-matching.js";
import { findLastRedone } from "./redone-attempts.js";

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

interface FailedItemsProps {
  execution: ExecutionState;
  run: NodeRun;
}

/** A node's failed attempts, each with its message. Those that were retried or redone are left out if there are others. */
export function FailedItems({ execution, run }: FailedItemsProps): ReactNode {
  const { id, version, nodes, originId } = execution;
  const { nodeId, status, replayed, dropped, setAside } = run;
  const [showsRetried, setShowsRetried] = useKept(["shows retried", id, nodeId], !hasFailedItems(run));
  const mayHaveRedone = originId !== null && !showsRetried;
  const redone = useRead(["last redone", id, version, nodeId], (signal) => findLastRedone(id, run, signal), {
    isOff: !mayHaveRedone,
    revision: `${status} ${dropped + setAside}`,
  });
  // What failed the node in an origin has been retried, unless the node was kept as it was.
  const isLast = ({ outcome, inherited }: FailedAttempt): boolean =>
    outcome === "FAILED" ? !inherited || (replayed && isFailure(status)) : outcome !== "RETRIED";
  const read = (page: PageRequest): Promise<Page<FailedAttempt>> => client.get(id).attempts(nodeId, page);
  return (
    <>
      <Checkbox
        label="Include attempts that were retried"
        isChecked={showsRetried}
        onChange={setShowsRetried}
      />
      <Loaded reading={mayHaveRedone ? redone : { value: null, error: null }}>
        {(lastRedone) => (
          <Paged
            name={["attempts", id, version, nodeId, showsRetried, lastRedone]}
            read={({ first, after = lastRedone ?? undefined }, signal) =>
              showsRetried ? read({ first, after }) : readMatching(read, isLast, { first, after }, signal)
            }
            size={10}
            revision={nodes}
            isFinal={isFull}
            empty={showsRetried ? "No attempt has failed." : "No message has failed its last attempt."}
          >
            {(attempt) => <FailedItem attempt={attempt} />}
          </Paged>
        )}
      </Loaded>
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
