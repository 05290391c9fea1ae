import { DEFAULT_PORT, EVERY_PORT, type Link, type PlanNode } from "../../../sdk/format/plan.js";
import { matchNodeIds } from "../../../sdk/format/renames.js";
import { changedOption, isGeneratedDiscard, isPassThrough } from "../../nodes/changes.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { withLayout } from "../catalog/compiled-workflow.js";

/** A port that sends to a node, directly or through taps and sleeps that only one of the graphs has. */
export interface SendingPort {
  readonly node: PlanNode;
  readonly port: string;
  /** By how many paths. */
  readonly paths: number;
}

/** By a key that is the same for a port in both graphs. */
export type SendingPorts = ReadonlyMap<string, SendingPort>;

/** The ports that a link carries. `EVERY_PORT` stays only where the node does not declare its ports. */
function portsOf({ source, ports, carries }: Link): string[] {
  const named = [...new Set([...source.ports.all, ...ports])];
  return named.filter((port) => (port === EVERY_PORT ? source.ports.open : carries(port))).sort();
}

/** What is the same in two graphs of a workflow, whatever an execution has done in the old one. */
export class GraphMatch {
  readonly from: CompiledWorkflow;
  readonly to: CompiledWorkflow;
  /** For each new node that the old graph has too, the old one. */
  readonly formers = new Map<PlanNode, PlanNode>();
  /** The reverse. */
  readonly successors = new Map<PlanNode, PlanNode>();
  /** For each new link that the old graph has too, with the same ports, the old one. */
  readonly formerLinks = new Map<Link, Link>();
  /** For each new node whose options differ in a way that matters behind an execution, the first such option. */
  readonly changedOptions = new Map<PlanNode, string>();
  readonly #oldNodes: ReadonlySet<PlanNode>;
  readonly #senders = new Map<Link, SendingPorts>();

  constructor(from: CompiledWorkflow, to: CompiledWorkflow) {
    this.from = from;
    this.to = to;
    this.#oldNodes = new Set(from.plan.order);
    const ids = matchNodeIds(from.plan.definition, to.plan.definition);
    const byId = new Map(from.plan.order.map((node) => [node.id, node]));
    for (const node of to.plan.order) {
      const former = isGeneratedDiscard(node) ? this.#formerDiscard(node) : byId.get(ids.get(node.id) ?? "");
      if (!former) continue;
      this.formers.set(node, former);
      this.successors.set(former, node);
      const option = former.type === node.type ? changedOption(former, node) : undefined;
      if (option) this.changedOptions.set(node, option);
      for (const link of node.inputs) {
        const same = former.inputs.find((old) => this.#isSame(old, link));
        if (same) this.formerLinks.set(link, same);
      }
    }
  }

  #isSame(old: Link, link: Link): boolean {
    return old.source === this.formers.get(link.source) && String(portsOf(old)) === String(portsOf(link));
  }

  #formerDiscard({ inputs }: PlanNode): PlanNode | undefined {
    const candidates = this.formers.get((inputs[0] as Link).source)?.outputs.map(({ target }) => target);
    return candidates?.find(
      (old) =>
        isGeneratedDiscard(old) &&
        !this.successors.has(old) &&
        old.inputs.length === inputs.length &&
        inputs.every((link) => old.inputs.some((each) => this.#isSame(each, link))),
    );
  }

  /** The ports that send on these links, which are all of one graph. */
  sendersOf(links: readonly Link[]): SendingPorts {
    const all = new Map<string, SendingPort>();
    for (const link of links) {
      if (link.pairing) continue;
      const senders = this.#senders.get(link) ?? this.#findSenders(link);
      this.#senders.set(link, senders);
      for (const [key, sender] of senders)
        all.set(key, { ...sender, paths: sender.paths + (all.get(key)?.paths ?? 0) });
    }
    return all;
  }

  #findSenders(link: Link): SendingPorts {
    const node = link.source;
    const isOld = this.#oldNodes.has(node);
    const isShared = isOld ? this.successors.has(node) : this.formers.has(node);
    const name = isOld || isShared ? `old ${(this.formers.get(node) ?? node).index}` : `new ${node.index}`;
    const isLookedThrough = !isShared && isPassThrough(node) && link.carries(DEFAULT_PORT);
    const senders = new Map(isLookedThrough ? this.sendersOf(node.inputs) : []);
    for (const port of portsOf(link))
      if (!isLookedThrough || port !== DEFAULT_PORT) senders.set(`${name} ${port}`, { node, port, paths: 1 });
    return senders;
  }
}

const matches = new WeakMap<CompiledWorkflow, WeakMap<CompiledWorkflow, GraphMatch>>();

/** `to` must be a workflow without a layout. */
export function matchGraphs(from: CompiledWorkflow, to: CompiledWorkflow): GraphMatch {
  const byTarget = matches.get(from) ?? new WeakMap<CompiledWorkflow, GraphMatch>();
  // A copy, since a node is told to be old or new by its identity, and an upgrade may stay in one graph.
  const match =
    byTarget.get(to) ??
    new GraphMatch(
      from === to
        ? withLayout(
            from,
            from.plan.nodes.map(({ id }) => ({ id })),
          )
        : from,
      to,
    );
  matches.set(from, byTarget.set(to, match));
  return match;
}
