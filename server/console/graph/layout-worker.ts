import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel } from "@dagrejs/dagre";
import { type Layout, type LayoutRequest, NODE_HEIGHT, type Point } from "./geometry.js";

/** With this many, the search for fewer crossings takes seconds and leaves the graph no easier to read. */
const TANGLED_FROM_LINKS = 800;
const ARROW_LENGTH = 5;
const ARROW = "v4 m-3,-3 l3,3 l3,-3";
const LABEL_HEIGHT = 18;
const LABEL_CHARACTER_WIDTH = 7;

/** A curve that runs straight down through each of the points. */
function curveThrough(points: readonly Point[]): string {
  const steps = points.map(({ x, y }, index) => {
    const from = points[index - 1];
    if (!from) return `M${x},${y}`;
    const middle = (from.y + y) / 2;
    return `C${from.x},${middle} ${x},${middle} ${x},${y}`;
  });
  return steps.join("");
}

function route(source: Point, target: Point, edge: EdgeLabel): { path: string; labelAt: Point } {
  const from = { x: source.x, y: source.y + NODE_HEIGHT / 2 };
  const to = { x: target.x, y: target.y - NODE_HEIGHT / 2 - ARROW_LENGTH };
  // Dagre's inner points alternate: one between two rows of nodes, one beside a row's nodes.
  const points: Point[] = edge.points?.slice(1, -1) ?? [];
  const bends = points
    .filter((_, index) => index % 2 === 1)
    .flatMap(({ x, y }) => [
      { x, y: y - NODE_HEIGHT / 2 },
      { x, y: y + NODE_HEIGHT / 2 },
    ]);
  const labelAt = { x: edge.x ?? 0, y: edge.y ?? 0 };
  if (edge.width) bends.push(labelAt);
  const line = curveThrough([from, ...bends.sort((a, b) => a.y - b.y), to]);
  return { labelAt, path: line + ARROW };
}

function layOut({ widths, links }: LayoutRequest): Layout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ ranksep: 30, nodesep: 28, edgesep: 24 });
  // Dagre writes each position into the object that it was given.
  const boxes = widths.map((width) => ({ width, height: NODE_HEIGHT, x: 0, y: 0 }));
  for (const [index, box] of boxes.entries()) graph.setNode(String(index), box);
  const edges = links.map((link) => {
    const size = link.label && { width: link.label.length * LABEL_CHARACTER_WIDTH, height: LABEL_HEIGHT };
    const edge: EdgeLabel = { ...(size || {}), labelpos: "c" };
    graph.setEdge(String(link.source), String(link.target), edge);
    return { link, edge };
  });
  layout(graph, { disableOptimalOrderHeuristic: links.length > TANGLED_FROM_LINKS });

  const routes = edges.map(({ link, edge }) => ({
    ...link,
    ...route(boxes[link.source] as Point, boxes[link.target] as Point, edge),
  }));
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, centres: boxes, routes };
}

addEventListener("message", (event: MessageEvent<LayoutRequest>) => postMessage(layOut(event.data)));
