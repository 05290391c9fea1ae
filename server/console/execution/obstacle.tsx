import { type ExecutionState, hasEnded, isFailure } from "millrace/client";
import type { ReactNode } from "react";
import { client } from "../app/server.js";
import { useNodeLink } from "../app/use-node-link.js";
import { useRead } from "../app/use-read.js";
import { LinkedText } from "../ui/linked-text.js";
import { FailureText, Notice } from "../ui/notice.js";
import { HELD_TONE, STATUSES } from "../ui/status.js";
import { AlikeFailures } from "./alike-failures.js";

/** Why an execution failed, or why it is not moving. An open wait speaks for itself. */
export function Obstacle({ execution }: { execution: ExecutionState }): ReactNode {
  const { id, status, held, paused, error, continuedAsId, nodes, waits, undo } = execution;
  const { linkTo } = useNodeLink();
  const { value: blockedBy } = useRead(["blocked by", id], () => client.get(id).blockedBy(), {
    revision: `${status} ${held} ${paused} ${continuedAsId} ${undo?.status}`,
    everyMs: hasEnded(status) ? undefined : 2000,
  });
  const { label, tone } = STATUSES[status];

  const blockage = blockedBy && (
    <Notice tone={held || paused ? HELD_TONE : status === "ABORTED" ? tone : "waiting"}>
      <strong>{undo ? "Its undo is blocked" : "It is blocked"}</strong>
      <p>
        <LinkedText text={blockedBy} />
      </p>
    </Notice>
  );
  if (blockage && !(undo && error)) return blockage;
  if (error) {
    return (
      <>
        <Notice tone={tone}>
          {error.nodeId ? (
            <strong>
              {label} at <a href={linkTo(error.nodeId)}>{error.nodeId}</a>
            </strong>
          ) : (
            <strong>{label}</strong>
          )}
          <FailureText failure={error} />
          <div className="actions">
            {error.nodeId && isFailure(status) && (
              <a className="button" href={linkTo(error.nodeId, "failures")}>
                Show the failed item
              </a>
            )}
            <AlikeFailures execution={execution} />
          </div>
        </Notice>
        {blockage}
      </>
    );
  }
  const sleeper = status === "WAITING" && waits.length === 0 && nodes.find((run) => run.status === "WAITING");
  return (
    sleeper && (
      <div className="if-lasting">
        <Notice tone={tone}>
          <p>
            <a href={linkTo(sleeper.nodeId)}>{sleeper.nodeId}</a> is waiting for a timer or a child execution.
          </p>
        </Notice>
      </div>
    )
  );
}
