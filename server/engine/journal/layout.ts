import type { Link, MessageRange, Plan, PlanNode } from "../../../sdk/format/plan.js";
import { carrier } from "../../../sdk/format/ports.js";
import type { Layout, NodeLayout } from "../../store/schema.js";

/** The id of the retired node that has the row of a move. No node of a graph can have it. */
export const MOVE_NODE_ID = "";

const NONE: ReadonlySet<string> = new Set();

type Draft = PlanNode & { readonly inputs: Link[]; readonly outputs: Link[] };

function retiredNode(id: string, index: number): PlanNode {
  return {
    index,
    id,
    type: "",
    role: "retired",
    options: {},
    policy: { onError: "FAIL", trigger: "ALL_SUCCESS" },
    inputs: [],
    outputs: [],
    givesResults: false,
    setAsidePorts: [],
    ports: { all: NONE, diverted: NONE, setAside: NONE, mustBeWired: NONE, open: false },
  };
}

/** The plan of an execution that has moved: its graph's, with the indexes and links that its journal has. */
export function applyLayout(plan: Plan, layout: Layout): Plan {
  const byId = new Map(plan.nodes.map((node) => [node.id, node]));
  const drafts = new Map<PlanNode, Draft>();
  const nodes = layout.map(({ id, retired, passed }, index) => {
    if (retired) return retiredNode(id, index);
    const node = byId.get(id) as PlanNode;
    const draft = { ...node, index, passed, inputs: [], outputs: [] };
    drafts.set(node, draft);
    return draft;
  });
  const draftOf = (node: PlanNode): Draft => drafts.get(node) as Draft;
  for (const node of plan.nodes) {
    const source = draftOf(node);
    for (const link of node.outputs) {
      const target = draftOf(link.target);
      const place = link.target.inputs.indexOf(link);
      const laidOut = layout[target.index]?.inputs?.[place];
      target.inputs[place] = { ...link, earlier: laidOut?.history ?? [], ...laidOut, source, target };
      source.outputs.push(target.inputs[place]);
    }
  }
  return { definition: plan.definition, nodes, order: plan.order.map(draftOf) };
}

/** The layout of a fork that clears these nodes. Each takes all the output of the nodes that now send to it. */
export function layoutWithout(layout: Layout, plan: Plan, cleared: ReadonlySet<PlanNode>): Layout {
  return layout.map((entry, index): NodeLayout => {
    const node = plan.nodes[index] as PlanNode;
    if (!cleared.has(node)) return entry;
    const inputs = entry.inputs?.map(({ slot, after, history }, place) =>
      cleared.has((node.inputs[place] as Link).source) ? { slot } : { slot, after, history },
    );
    return { ...entry, passed: undefined, inputs };
  });
}

/** The indexes of the nodes whose rows from before a move these links may read. */
export function earlierSources(links: readonly Partial<Link>[]): Set<number> {
  return new Set(
    links.flatMap(({ history = [], earlier = [] }) => [...history, ...earlier]).map(({ node }) => node),
  );
}

/** What a link's present source has emitted on it, as far as a position. */
export function ownRange(
  { source, ports, after }: Pick<Link, "source" | "ports" | "after">,
  through: number,
  count: number,
): MessageRange {
  return { node: source.index, ports, setAside: [...source.ports.setAside], after, through, count };
}

/** Where to read the messages of a link that come after a position. */
interface LinkSources {
  readonly nodes: readonly number[];
  carries(node: number, port: string, position: number): boolean;
}

export function sourcesOf(link: Link, after: number): LinkSources {
  const ranges = [ownRange(link, Number.POSITIVE_INFINITY, 0), ...link.earlier]
    .filter(({ through }) => through > after)
    .map((range) => ({ ...range, hasPort: carrier(range.ports, range.setAside) }));
  return {
    nodes: [...new Set(ranges.map(({ node }) => node))],
    carries: (node, port, position) =>
      ranges.some(
        (range) =>
          range.node === node && position > range.after && position <= range.through && range.hasPort(port),
      ),
  };
}
