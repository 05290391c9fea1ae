import "@xyflow/react/base.css";
import "./graph.css";
import { Background, MiniMap, ReactFlow, type Viewport } from "@xyflow/react";
import type { DeployedWorkflow, NodeRun } from "millrace/client";
import { type FocusEvent, type ReactNode, useMemo, useState } from "react";
import { keep, recall } from "../app/kept.js";
import { useRoute } from "../app/routes.js";
import { useNodeLink } from "../app/use-node-link.js";
import { Loaded } from "../ui/states.js";
import { STATUSES } from "../ui/status.js";
import { Camera } from "./camera.js";
import {
  EdgeElement,
  type GraphEdge,
  type GraphNode,
  type Mark,
  MarksContext,
  NodeElement,
  RunsContext,
} from "./elements.js";
import { type Layout, NODE_HEIGHT, nodeWidth, type Point } from "./geometry.js";
import { useLayout } from "./use-layout.js";

const NODE_TYPES = { node: NodeElement };
const EDGE_TYPES = { edge: EdgeElement };
const MINIMAP_FROM_NODES = 25;

interface GraphProps {
  workflow: DeployedWorkflow;
  /** An execution's nodes, which colour the graph. */
  runs?: readonly NodeRun[];
  marks?: readonly Mark[];
}

export function Graph(props: GraphProps): ReactNode {
  return (
    <Loaded reading={useLayout(props.workflow)}>{(layout) => <Canvas {...props} layout={layout} />}</Loaded>
  );
}

function elementsOf(
  { definition }: DeployedWorkflow,
  layout: Layout,
): { nodes: GraphNode[]; edges: GraphEdge[] } {
  const nodes = definition.nodes.map(({ nodeId, type }, place): GraphNode => {
    const { x, y } = layout.centres[place] as Point;
    const width = nodeWidth(nodeId);
    const position = { x: x - width / 2, y: y - NODE_HEIGHT / 2 };
    return {
      id: String(place),
      type: "node",
      position,
      width,
      height: NODE_HEIGHT,
      data: { nodeId, type },
    };
  });
  const idAt = (place: number): string => (nodes[place] as GraphNode).data.nodeId;
  const edges = layout.routes.map(
    (route, place): GraphEdge => ({
      id: String(place),
      type: "edge",
      source: String(route.source),
      target: String(route.target),
      ariaLabel: `From ${idAt(route.source)} to ${idAt(route.target)}${route.label && `, port ${route.label}`}`,
      data: { route, sourceId: idAt(route.source), targetId: idAt(route.target) },
    }),
  );
  // The Tab key visits nodes in this order.
  return {
    edges,
    nodes: nodes.toSorted((a, b) => a.position.y - b.position.y || a.position.x - b.position.x),
  };
}

function Canvas({ workflow, runs = [], marks = [], layout }: GraphProps & { layout: Layout }): ReactNode {
  const [{ nodes, edges }] = useState(() => elementsOf(workflow, layout));
  const runsById = useMemo(() => new Map(runs.map((run) => [run.nodeId, run])), [runs]);
  const toneOf = ({ data }: GraphNode): string =>
    STATUSES[runsById.get(data.nodeId)?.status ?? "PENDING"].tone;

  const viewportName = ["viewport", useRoute().path, workflow.version];
  const { selectedId } = useNodeLink();
  const [focusedId, setFocusedId] = useState<string>();
  const pointedAt = nodes.find(({ data }) => data.nodeId === (focusedId ?? selectedId));
  const subject = pointedAt ?? nodes.find((node) => !["idle", "success"].includes(toneOf(node))) ?? nodes[0];
  const centreOf = (node: GraphNode | undefined): Point | undefined => layout.centres[Number(node?.id)];

  return (
    <RunsContext value={runsById}>
      <MarksContext value={marks}>
        <ReactFlow
          nodes={nodes}
          edges={edges}
          nodeTypes={NODE_TYPES}
          edgeTypes={EDGE_TYPES}
          minZoom={0.02}
          maxZoom={1.5}
          panOnScroll
          // The graph is read, not edited, and each node is a link that the keyboard reaches by itself.
          nodesDraggable={false}
          nodesConnectable={false}
          nodesFocusable={false}
          edgesFocusable={false}
          elementsSelectable={false}
          disableKeyboardA11y
          panActivationKeyCode={null}
          deleteKeyCode={null}
          // Not for the mouse, from under which a node must not move in the middle of a click.
          onFocus={({ target }: FocusEvent<HTMLElement>) =>
            setFocusedId(target.matches(":focus-visible") ? target.dataset.node : undefined)
          }
          // Only a move by hand has an event.
          onMoveEnd={(event, viewport) => event && keep(viewportName, viewport)}
          onBlur={() => setFocusedId(undefined)}
        >
          <Background gap={20} />
          <Camera
            layout={layout}
            subject={centreOf(subject) as Point}
            pointedAt={centreOf(pointedAt)}
            chosen={() => recall<Viewport>(viewportName)}
          />
          {nodes.length >= MINIMAP_FROM_NODES && (
            <MiniMap<GraphNode>
              pannable
              maskStrokeWidth={1.5}
              position="top-right"
              nodeColor={(node) => `var(--${toneOf(node)})`}
            />
          )}
        </ReactFlow>
      </MarksContext>
    </RunsContext>
  );
}
