import { type ExecutionState, type NodeRun, paginate } from "millrace/client";
import type { ReactNode } from "react";
import { client } from "../app/server.js";
import { useNodeLink } from "../app/use-node-link.js";
import { useRead } from "../app/use-read.js";
import { Marks } from "../graph/elements.js";
import { formatCount, formatDuration } from "../ui/numbers.js";
import { Loaded } from "../ui/states.js";
import { STATUSES, StatusIcon } from "../ui/status.js";
import { useEndTime } from "../ui/time.js";
import { useSteadyRows } from "../ui/use-steady-rows.js";
import { lossesOf } from "./losses.js";

/** When a node took its first message, and when it ended. */
interface Span {
  from?: number;
  to?: number;
}

async function readSpans(id: string): Promise<Map<string, Span>> {
  const spans = new Map<string, Span>();
  // Two events a node, however many messages passed.
  const events = paginate((page) => client.get(id).history({ ...page, types: ["NodeStarted", "NodeEnded"] }));
  for await (const event of events) {
    if (!("nodeId" in event)) continue;
    const at = Date.parse(event.at);
    // A node that an upgrade runs again starts a second time.
    spans.set(
      event.nodeId,
      event.type === "NodeStarted" ? { from: at } : { ...spans.get(event.nodeId), to: at },
    );
  }
  return spans;
}

/** A bar for each node, in the order in which they started. */
export function Timeline({ execution }: { execution: ExecutionState }): ReactNode {
  const { id, version, nodes } = execution;
  const spans = useRead(["spans", id, version], () => readSpans(id), {
    revision: nodes.map(({ status }) => status).join(),
  });
  return (
    <Loaded reading={spans}>{(byNode) => <Bars key={version} execution={execution} spans={byNode} />}</Loaded>
  );
}

function Bars({ execution, spans }: { execution: ExecutionState; spans: Map<string, Span> }): ReactNode {
  const { nodes, createdAt, endedAt } = execution;
  const { selectedId, linkTo } = useNodeLink();
  const [start, end] = [Date.parse(createdAt), useEndTime(endedAt)];
  const share = (ms: number): string => `${(100 * ms) / Math.max(end - start, 1)}%`;

  function row(run: NodeRun, span: Span = {}): ReactNode {
    const { nodeId, status, replayed, received, emitted } = run;
    // What a node kept from the origin happened before this execution began.
    const [from, to] = [Math.max(span.from ?? start, start), Math.min(span.to ?? end, end)];
    const hasRun = received > 0 && !replayed;
    return (
      <tr key={nodeId} data-tone={STATUSES[status].tone}>
        <th scope="row">
          <StatusIcon status={status} />
          <a
            className="covering"
            href={linkTo(nodeId)}
            aria-label={`${nodeId}, ${STATUSES[status].label}`}
            aria-current={nodeId === selectedId ? "true" : undefined}
            data-node={nodeId}
          >
            {nodeId}
          </a>
          <Marks marks={lossesOf(run)} />
        </th>
        <td>{formatCount(received)}</td>
        <td>{formatCount(emitted)}</td>
        <td>{hasRun && formatDuration(to - from)}</td>
        <td>
          {hasRun ? (
            <div className="bar" style={{ marginLeft: share(from - start), width: share(to - from) }} />
          ) : (
            <span className="muted">{received > 0 ? "Replayed" : STATUSES[status].label}</span>
          )}
        </td>
      </tr>
    );
  }

  const startOf = ({ nodeId, received }: NodeRun): number =>
    received > 0 ? (spans.get(nodeId)?.from ?? start) : Number.MAX_SAFE_INTEGER;
  const { area, rows } = useSteadyRows(
    `timeline ${execution.version}`,
    nodes.toSorted((a, b) => startOf(a) - startOf(b)),
    ({ nodeId }) => nodeId,
  );
  return (
    <div {...area}>
      <table className="timeline">
        <thead>
          <tr>
            <th>Node</th>
            <th>In</th>
            <th>Out</th>
            <th>Took</th>
            <th>
              <span>0</span> <span>{formatDuration(end - start)}</span>
            </th>
          </tr>
        </thead>
        <tbody>{rows.map((run) => row(run, spans.get(run.nodeId)))}</tbody>
      </table>
    </div>
  );
}
