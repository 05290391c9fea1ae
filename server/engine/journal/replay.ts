import {
  EVERY_PORT,
  type Link,
  type MessageRange,
  type Passed,
  type PlanNode,
} from "../../../sdk/format/plan.js";
import { carrier } from "../../../sdk/format/ports.js";
import type { NodeHead } from "./head.js";
import { ownRange } from "./layout.js";

/** What some nodes that run again would read, in an execution that has moved. */
export interface Replay {
  readonly rerun: ReadonlySet<PlanNode>;
  passedOf(node: PlanNode): Passed | undefined;
  combines(node: PlanNode): boolean;
  /** The messages that a link would have carried, had it been there from the start. */
  historyOf(link: Link): readonly MessageRange[];
}

/** What a link's source has sent on it since the link was added. */
export function sentSinceAdded(link: Link, heads: readonly NodeHead[]): MessageRange[] {
  const { sent, last } = (heads[link.source.index] as NodeHead).head;
  const count = sent[link.slot] ?? 0;
  return count > 0 ? [ownRange(link, last[link.slot] ?? 0, count)] : [];
}

function overlap(one: MessageRange, other: MessageRange): boolean {
  if (one.node !== other.node || one.after >= other.through || other.after >= one.through) return false;
  const [inOne, inOther] = [carrier(one.ports, one.setAside), carrier(other.ports, other.setAside)];
  return [...one.ports, ...other.ports, EVERY_PORT].some((port) => inOne(port) && inOther(port));
}

/** A passed node on the way to this link that would have chosen a port for a message, or made one of several. */
function passedWithChoice(replay: Replay, link: Link): PlanNode | undefined {
  const { source } = link;
  const passed = replay.passedOf(source);
  if (!passed || replay.historyOf(link).length === 0) return undefined;
  const inputs = source.inputs.filter((input) => !input.pairing && replay.historyOf(input).length > 0);
  if (passed.ports.length > 1 || (replay.combines(source) && inputs.length > 1)) return source;
  return inputs.map((input) => passedWithChoice(replay, input)).find(Boolean);
}

/**
 * A node that counts as passed has no output of its own, so its input stands in for that. This finds one for which
 * that would invent or lose messages, or bring one message to a node twice, and so under one idempotency key.
 */
export function findUnreplayable(replay: Replay): PlanNode | undefined {
  for (const node of replay.rerun) {
    const links = node.inputs.filter(({ source }) => !replay.rerun.has(source));
    const read: { range: MessageRange; source: PlanNode }[] = [];
    for (const link of links) {
      const { source } = link;
      // A SPLITTER that has not run has sent its GATHER no markers.
      const inTheWay = link.pairing && replay.passedOf(source) ? source : passedWithChoice(replay, link);
      if (inTheWay) return inTheWay;
      for (const range of link.pairing ? [] : replay.historyOf(link)) {
        const same = read.find((earlier) => overlap(earlier.range, range));
        if (same) return replay.passedOf(same.source) ? same.source : source;
        read.push({ range, source });
      }
    }
  }
  return undefined;
}
