import { isDeepStrictEqual } from "node:util";
import type { Link, MessageRange, PlanNode } from "../../../sdk/format/plan.js";
import { inputsByField } from "../../nodes/changes.js";
import type { Layout, NodeLayout } from "../../store/schema.js";
import { signalOf } from "../catalog/compiled-workflow.js";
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
 * A node that goes on must still find the messages that it was sent, at the same positions. What its lost links
 * carried is therefore given to its first link or, in a JOIN, to the link of the same field.
 */
function sentBefore(
  { match, progress }: Placement,
  node: PlanNode,
  former: PlanNode,
  link: Link,
): MessageRange[] {
  const survivors = new Set(node.inputs.map((each) => match.formerLinks.get(each)));
  const [oldFields = [], fields = []] = [inputsByField(former), inputsByField(node)];
  const heirOf = (lost: Link): Link | undefined =>
    fields[oldFields.indexOf(lost)] ?? node.inputs.find(({ pairing }) => !pairing);
  const inherited = former.inputs.filter(
    (old) => !survivors.has(old) && !old.pairing && heirOf(old) === link,
  );
  return [
    ...(match.formerLinks.get(link)?.earlier ?? []),
    ...inherited.flatMap((old) => progress.carriedBy(old)),
  ];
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

  const layOut = (link: Link): LinkLayout => {
    const [source, target] = [kept.get(link.source), kept.get(link.target)];
    const survivor = source && target && match.formerLinks.get(link);
    const { slot, after, history } = survivor ?? {
      slot: slots.get(link.source) as number,
      after: source ? progress.lastOf(source).position : 0,
      history: placement.historyOf(link),
    };
    if (!survivor) slots.set(link.source, slot + 1);
    const earlier = target && !link.pairing ? sentBefore(placement, link.target, target, link) : history;
    return {
      slot,
      ...(after > 0 && { after }),
      ...(history.length > 0 && { history }),
      ...(!isDeepStrictEqual(earlier, history) && { earlier }),
    };
  };
  const inputs = new Map(match.to.plan.nodes.map((node) => [node, node.inputs.map(layOut)]));

  const layout = oldNodes.map(
    (old): NodeLayout => ({
      id: old.id,
      retired: true,
      signals: signalOf(match.from, old)?.names ?? before?.[old.index]?.signals,
    }),
  );
  layout.push({ id: MOVE_NODE_ID, retired: true });
  for (const [node, index] of indexes)
    layout[index] = {
      id: node.id,
      passed: passed.get(node) ?? kept.get(node)?.passed,
      slots: slots.get(node),
      inputs: inputs.get(node),
    };
  return { layout, indexes, moveIndex };
}
