import type { Link, MessageRange, PlanNode } from "../../../sdk/format/plan.js";
import type { InboxRow } from "../../store/inbox.js";
import type { PayloadReads } from "../base/reads.js";
import { type Head, hasFailed, lastPosition, type NodeHead } from "../journal/head.js";
import { ownRange } from "../journal/layout.js";
import { readOutput } from "../journal/read-rows.js";
import { sentSinceAdded } from "../journal/replay.js";
import type { GraphMatch } from "./graph-match.js";

/** How many messages a node has emitted on each port. */
type PortCounts = ReadonlyMap<string, number>;

/** How far an execution has come in its own graph. */
export class Progress {
  /** The last position of its journal. */
  readonly position: number;
  readonly #heads: readonly NodeHead[];
  readonly #pending: readonly InboxRow[];
  readonly #emitted = new Map<PlanNode, PortCounts>();

  constructor(heads: readonly NodeHead[], pending: readonly InboxRow[], forkedAtPosition: number) {
    this.#heads = heads;
    this.#pending = pending;
    this.position = Math.max(lastPosition(heads), forkedAtPosition);
  }

  /** Learns what each node has emitted that has a link in the new graph which it lacks in the old. */
  async countPorts(
    { formers, formerLinks }: GraphMatch,
    reads: PayloadReads,
    executionId: string,
  ): Promise<void> {
    for (const [{ outputs }, node] of formers) {
      if (this.headOf(node).emitted === 0 || outputs.every((link) => formerLinks.has(link))) continue;
      this.#emitted.set(node, this.#countsFromHead(node) ?? (await readPortCounts(reads, executionId, node)));
    }
  }

  /** Saves reading the node's rows if it has only one port, or if links that each have one port carried all its messages. */
  #countsFromHead(node: PlanNode): PortCounts | undefined {
    const { emitted, sent } = this.headOf(node);
    const { all, open } = node.ports;
    if (all.size === 1 && !open) return new Map([[[...all][0] as string, emitted]]);
    const counts = new Map<string, number>();
    for (const { ports, slot, pairing } of node.outputs) {
      const [port = ""] = ports;
      if (ports.length === 1 && all.has(port) && !pairing)
        counts.set(port, Math.max(counts.get(port) ?? 0, sent[slot] ?? 0));
    }
    return [...counts.values()].reduce((sum, count) => sum + count, 0) === emitted ? counts : undefined;
  }

  lastOf({ index }: PlanNode): NodeHead {
    return this.#heads[index] as NodeHead;
  }

  headOf(node: PlanNode): Head {
    return this.lastOf(node).head;
  }

  /** The messages that an old link's target has been sent on it. */
  carriedBy(link: Link): MessageRange[] {
    return [...link.earlier, ...sentSinceAdded(link, this.#heads)];
  }

  /** The messages that an old link would have carried, had it been there from the start. */
  historyOf(link: Link): MessageRange[] {
    return [...link.history, ...sentSinceAdded(link, this.#heads)];
  }

  /** The messages of an old node that a new link would have carried, had it been there from the start. */
  outputOf(node: PlanNode, link: Pick<Link, "source" | "ports" | "carries">): MessageRange[] {
    const { passed } = node;
    const ranges = passed?.ports.some(link.carries)
      ? node.inputs
          .flatMap(({ earlier, pairing }) => (pairing ? [] : earlier))
          .filter(({ through }) => through <= passed.through)
      : [];
    let count = 0;
    for (const [port, emitted] of this.#emitted.get(node) ?? []) if (link.carries(port)) count += emitted;
    if (count > 0)
      ranges.push({
        ...ownRange({ ...link, after: 0 }, this.lastOf(node).position, count),
        node: node.index,
      });
    return ranges;
  }

  /** Whether a message has reached it, or passed its place before a move added it. */
  isReached(node: PlanNode): boolean {
    if (node.role === "trigger") return this.lastOf(node).position > 0 || node.passed !== undefined;
    return node.inputs.some(
      (link) =>
        !link.pairing && (link.earlier.length > 0 || Boolean(this.headOf(link.source).sent[link.slot])),
    );
  }

  /** A GATHER can be behind without being reached: for an empty split, it emits an empty list. */
  isBehind(node: PlanNode): boolean {
    return this.isReached(node) || this.headOf(node).emitted > 0;
  }

  /** Whether it has a message that it is not done with, a failed one included. */
  hasWork(node: PlanNode): boolean {
    const head = this.headOf(node);
    if (head.end) return hasFailed(head);
    return (
      head.notesFrom !== undefined ||
      node.inputs.some((link) => this.carriedBy(link).some(({ through }) => through > head.cursor))
    );
  }

  /** The signals and time-outs that it has yet to take. */
  inboxOf({ index }: PlanNode): InboxRow[] {
    return this.#pending.filter((row) => row.node === index);
  }
}

async function readPortCounts(reads: PayloadReads, executionId: string, node: PlanNode): Promise<PortCounts> {
  const counts = new Map<string, number>();
  for await (const { port } of readOutput(reads, executionId, [node], 0))
    counts.set(port, (counts.get(port) ?? 0) + 1);
  return counts;
}
