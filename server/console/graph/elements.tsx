import {
  type Edge,
  type EdgeProps,
  EdgeText,
  Handle,
  type Node,
  type NodeProps,
  Position,
} from "@xyflow/react";
import type { NodeRun } from "millrace/client";
import { createContext, memo, type ReactNode, useContext } from "react";
import { useNodeLink } from "../app/use-node-link.js";
import { formatCount, formatShortCount } from "../ui/numbers.js";
import { STATUSES, StatusIcon, type Tone } from "../ui/status.js";
import type { Layout } from "./geometry.js";
import { kindOf } from "./node-kinds.js";

export type GraphNode = Node<{ nodeId: string; type: string }>;
export type GraphEdge = Edge<{ route: Layout["routes"][number]; sourceId: string; targetId: string }>;

/** An execution's nodes by id. They come by context, so a change leaves the graph's own nodes and edges alone. */
export const RunsContext = createContext<ReadonlyMap<string, NodeRun>>(new Map());

/** A few words on the edge of a node's box. */
export interface Mark {
  readonly nodeId: string;
  readonly text: string;
  readonly tone: Tone;
}

export const MarksContext = createContext<readonly Mark[]>([]);

export function NodeElement({ data }: NodeProps<GraphNode>): ReactNode {
  const { status, received, emitted, replayed } = useContext(RunsContext).get(data.nodeId) ?? {};
  const marks = useContext(MarksContext).filter(({ nodeId }) => nodeId === data.nodeId);
  // An empty list that is new each time would render every box again.
  return <NodeBox {...data} {...{ status, received, emitted, replayed }} marks={marks[0] && marks} />;
}

/** An id that does not fit is cut before this many characters, since long ids often differ only at the end. */
const KEPT_END = 10;

type NodeBoxProps = GraphNode["data"] &
  Partial<Pick<NodeRun, "status" | "received" | "emitted" | "replayed">> & {
    readonly marks?: readonly Mark[];
  };

const NodeBox = memo(
  ({ nodeId, type, status, received = 0, emitted = 0, replayed, marks = [] }: NodeBoxProps): ReactNode => {
    const { label, icon: Icon } = kindOf(type);
    const { selectedId, linkTo } = useNodeLink();
    const standing =
      status && `${STATUSES[status].label}, ${formatCount(received)} in, ${formatCount(emitted)} out`;
    const description = [nodeId, label, standing, replayed && "replayed", ...marks.map(({ text }) => text)]
      .filter(Boolean)
      .join(", ");
    return (
      <>
        <Handle type="target" position={Position.Top} isConnectable={false} />
        <a
          className="node"
          href={linkTo(nodeId)}
          draggable={false}
          title={description}
          aria-label={description}
          aria-current={nodeId === selectedId ? "true" : undefined}
          data-node={nodeId}
          data-status={status}
          data-tone={status && STATUSES[status].tone}
        >
          <Icon className="kind" />
          <strong>
            <span className="truncated">{nodeId.slice(0, -KEPT_END)}</span>
            <span>{nodeId.slice(-KEPT_END)}</span>
          </strong>
          {status && <StatusIcon status={status} />}
          <small>
            <span>{replayed && received > 0 ? "Replayed" : label}</span>
            {received > 0 && (
              <span className="counts">
                {formatShortCount(received)} → {formatShortCount(emitted)}
              </span>
            )}
          </small>
          <Marks marks={marks} />
        </a>
        <Handle type="source" position={Position.Bottom} isConnectable={false} />
      </>
    );
  },
);

export function Marks({ marks }: { marks: readonly Mark[] }): ReactNode {
  return (
    <span className="marks">
      {marks.map(({ text, tone }) => (
        <span key={text} className="mark" data-tone={tone}>
          {text}
        </span>
      ))}
    </span>
  );
}

export function EdgeElement({ data }: EdgeProps<GraphEdge>): ReactNode {
  const runs = useContext(RunsContext);
  if (!data) return null;
  const { path, label, labelAt } = data.route;
  // Counts are kept by node, not by edge, so an edge fades only when it is certain that nothing took it.
  const isUnused = runs.get(data.sourceId)?.emitted === 0 || runs.get(data.targetId)?.received === 0;
  return (
    <g className={isUnused ? "edge unused" : "edge"}>
      <path d={path} />
      {label && <EdgeText {...labelAt} label={label} labelBgPadding={[6, 1]} labelBgBorderRadius={8} />}
    </g>
  );
}
