import type { ExecutionSummary } from "millrace/client";
import type { ReactNode } from "react";
import { useRoute } from "../app/routes.js";
import { useMayOperate } from "../app/viewer.js";
import { LossNote } from "../execution/losses.js";
import { Checkbox } from "../ui/checkbox.js";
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

function keyAndTags({ key, tags }: ExecutionSummary): string {
  return [key ?? [], Object.entries(tags).map((tag) => tag.join("="))].flat().join(" ");
}

interface ExecutionsTableProps {
  list: SteadyExecutions;
  selected: readonly string[];
  select: (ids: readonly string[]) => void;
}

export function ExecutionsTable({ list, selected, select }: ExecutionsTableProps): ReactNode {
  const mayOperate = useMayOperate();
  // Only a search has so few new rows that each can be read by itself.
  const isSearch = useRoute().parameters.q !== undefined;
  const checkbox = (label: string, ids: readonly string[]): ReactNode =>
    mayOperate && (
      <Checkbox
        hidesLabel
        label={label}
        isChecked={ids.every((id) => selected.includes(id))}
        onChange={(isChecked) =>
          select([...selected.filter((id) => !ids.includes(id)), ...(isChecked ? ids : [])])
        }
      />
    );
  return (
    <table className="executions card">
      <thead>
        <tr>
          <th>
            {checkbox(
              "Select this page",
              list.rows.map(({ node }) => node.id),
            )}
          </th>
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
              <td>{checkbox(`Select ${shortId(execution.id)}`, [execution.id])}</td>
              <td>
                <ExecutionBadge execution={execution} />
              </td>
              <td>
                <strong>{nameOf(execution)}</strong>
                <span className="muted truncated">{keyAndTags(execution)}</span>
              </td>
              <td>
                <ExecutionLink id={execution.id} className="covering" />
              </td>
              <td className="muted">
                {execution.continuedAsId && <span className="tag">Continued</span>} {noteOn(execution)}{" "}
                {isSearch && execution.status === "SUCCESS" && <LossNote id={execution.id} />}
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
