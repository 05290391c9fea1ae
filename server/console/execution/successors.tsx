import type { ExecutionState } from "millrace/client";
import type { ReactNode } from "react";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { ExecutionLink } from "../executions/execution-link.js";
import { Notice } from "../ui/notice.js";

const RESTARTS = "query ($id: ID!) { execution(id: $id) { restarts(first: 10) { nodes { id } } } }";

async function readRestartIds(id: string): Promise<string[]> {
  const { execution } = await client.request<{ execution: { restarts: { nodes: { id: string }[] } } | null }>(
    RESTARTS,
    { id },
  );
  return execution?.restarts.nodes.map((restart) => restart.id) ?? [];
}

/** Links to the executions that went on from this one. */
export function Successors({ execution }: { execution: ExecutionState }): ReactNode {
  const { id, status, continuedAsId, endedAt } = execution;
  const { value: restartIds = [] } = useRead(["restarts", id], () => readRestartIds(id), {
    isOff: endedAt === null,
    revision: status,
    everyMs: 5000,
  });
  if (!continuedAsId && restartIds.length === 0) return null;
  return (
    <Notice tone="running">
      {continuedAsId && (
        <p>
          This execution was continued as <ExecutionLink id={continuedAsId} />.
        </p>
      )}
      {restartIds.map((restartId) => (
        <p key={restartId}>
          This execution was restarted as <ExecutionLink id={restartId} />.
        </p>
      ))}
    </Notice>
  );
}
