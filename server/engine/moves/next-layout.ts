import type { Link, MessageRange, PlanNode } from "../../../sdk/format/plan.js";
import type { Layout, NodeLayout } from "../../store/schema.js";
import { MOVE_NODE_ID } from "../journal/layout.js";
import type { Placement } from "./placement.js";

type LinkLayout = NonNullable<NodeLayout["inputs"]>[number];

export interface NextLayout {
  readonly layout: Layout;
  /** Of each new node. */
  readonly indexes: ReadonlyMap<PlanNode, number>;
  /** The index that the move's own row takes. */
  readonly moveIndex: number;
}

/**
 * A node that goes on must still find the messages that it was sent, at the same positions. So what each of its lost
 * links carried is given to the link that takes its place.
 */
function inheritedRanges(
  { match, progress }: Placement,
  node: PlanNode,
  former: PlanNode,
): Map<Link, MessageRange[]> {
  const inherited = new Map<Link, MessageRange[]>();
  const same = new Set(node.inputs.map((link) => match.formerLinks.get(link)));
  for (const [place, old] of former.inputs.entries()) {
    if (same.has(old) || old.pairing) continue;
    const senders = [...match.sendersOf([old]).keys()];
    const likeness = (link: Link): number =>
      (match.formerLinks.has(link) ? 0 : 4) +
      (senders.some((key) => match.sendersOf([link]).has(key)) ? 2 : 0) +
      (link === node.inputs[place] ? 1 : 0);
    const [heir] = node.inputs.filter(({ pairing }) => !pairing).sort((a, b) => likeness(b) - likeness(a));
    if (heir) inherited.set(heir, [...(inherited.get(heir) ?? []), ...progress.carriedBy(old)]);
  }
  return inherited;
}

/** The layout with which an execution goes on in the new graph. `before` is null if it has not moved yet. */
export function nextLayout(placement: Placement, before: Layout | null): NextLayout {
  const { match, progress, kept, passed } = placement;
  const oldNodes = match.from.plan.nodes;
  const moveIndex = oldNodes.length;
  const indexes = new Map<PlanNode, number>();
  const slots = new Map<PlanNode, number>();
  let nextIndex = moveIndex + 1;
  for (const node of match.to.plan.nodes) {
    const former = kept.get(node);
    indexes.set(node, former?.index ?? nextIndex++);
    slots.set(node, former ? (before?.[former.index]?.slots ?? former.outputs.length) : 0);
  }

  const layOutInputs = (node: PlanNode): LinkLayout[] => {
    const former = kept.get(node);
    const inherited = former && inheritedRanges(placement, node, former);
    return node.inputs.map((link) => {
      const source = kept.get(link.source);
      const same = former && source && match.formerLinks.get(link);
      const own = same ? same.earlier : inherited && !link.pairing ? [] : placement.historyOf(link);
      const earlier = [...own, ...(inherited?.get(link) ?? [])];
      const slot = same ? same.slot : (slots.get(link.source) as number);
      if (!same) slots.set(link.source, slot + 1);
      const after = same ? same.after : source && progress.lastOf(source).position;
      return { slot, ...(after ? { after } : {}), ...(earlier.length > 0 && { earlier }) };
    });
  };
  const inputs = new Map(match.to.plan.nodes.map((node) => [node, layOutInputs(node)]));

  const layout = [...oldNodes, { id: MOVE_NODE_ID }].map(({ id }): NodeLayout => ({ id, retired: true }));
  for (const [node, index] of indexes)
    layout[index] = {
      id: node.id,
      passed: passed.get(node) ?? kept.get(node)?.passed,
      slots: slots.get(node),
      inputs: inputs.get(node),
    };
  return { layout, indexes, moveIndex };
}
