import type { ExecutionSummary } from "millrace/client";
import type { ReactNode } from "react";
import { clip } from "../ui/clip.js";
import { ExecutionBadge } from "../ui/status.js";
import { Elapsed, Moment } from "../ui/time.js";
import { nameOf } from "../workflows/use-workflows.js";
import { ExecutionLink, shortId } from "./execution-link.js";
import { ExecutionRows, type SteadyExecutions } from "./execution-rows.js";

function noteOn({ error, originId, parentId }: ExecutionSummary): string | null {
  if (error) return clip(error.nodeId ? `${clip(error.nodeId, 24)}: ${error.message}` : error.message, 200);
  if (parentId) return `Child of ${shortId(parentId)}`;
  return originId && `From ${shortId(originId)}`;
}

export function ExecutionsTable({ list }: { list: SteadyExecutions }): ReactNode {
  return (
    <table className="executions card">
      <thead>
        <tr>
          <th>Status</th>
          <th>Workflow</th>
          <th>Execution</th>
          <th>Note</th>
          <th>Started</th>
          <th>Duration</th>
        </tr>
      </thead>
      <tbody>
        <ExecutionRows list={list}>
          {(execution) => (
            <tr>
              <td>
                <ExecutionBadge execution={execution} />
              </td>
              <td>
                <strong>{nameOf(execution)}</strong>
              </td>
              <td>
                <ExecutionLink id={execution.id} className="covering" />
              </td>
              <td className="muted">
                {execution.continuedAsId && <span className="tag">Continued</span>} {noteOn(execution)}
              </td>
              <td className="muted">
                <Moment at={execution.createdAt} />
              </td>
              <td className="muted">
                <Elapsed from={execution.createdAt} to={execution.endedAt} />
              </td>
            </tr>
          )}
        </ExecutionRows>
      </tbody>
    </table>
  );
}
