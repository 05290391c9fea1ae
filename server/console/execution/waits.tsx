import type { ExecutionState } from "millrace/client";
import { type ReactNode, useState } from "react";
import { ApprovalList } from "../approvals/approval-list.js";

/** The waits of an execution, or of one node. Once there has been one the list stays, with how each closed. */
export function Waits({ execution, nodeId }: { execution: ExecutionState; nodeId?: string }): ReactNode {
  const [hasWaited, setHasWaited] = useState(false);
  if (!hasWaited && execution.waits.some((wait) => wait.nodeId === (nodeId ?? wait.nodeId)))
    setHasWaited(true);
  return hasWaited && <ApprovalList filter={{ executionId: execution.id, nodeId }} size={3} />;
}
