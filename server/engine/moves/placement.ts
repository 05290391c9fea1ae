import type { Link, MessageRange, Passed, PlanNode } from "../../../sdk/format/plan.js";
import { carrier } from "../../../sdk/format/ports.js";
import { haveSameNames, signalOf } from "../catalog/compiled-workflow.js";
import type { Replay } from "../journal/replay.js";
import type { GraphMatch, SendingPort } from "./graph-match.js";
import type { Progress } from "./progress.js";

/**
 * Where an execution would stand in a new graph. Each new node either keeps an old node's journal, or begins anew:
 * ahead of the execution, as passed if it is behind, or to run again.
 */
export class Placement implements Replay {
  readonly match: GraphMatch;
  readonly progress: Progress;
  /** The new nodes that run again for every message. */
  readonly rerun = new Set<PlanNode>();
  /** The new nodes that go on with an old node's journal, and that node. */
  readonly kept = new Map<PlanNode, PlanNode>();
  readonly passed = new Map<PlanNode, Passed>();
  /** For each new link, what it would have carried had it been there from the start. */
  readonly #history = new Map<Link, readonly MessageRange[]>();
  /** The new nodes that will emit nothing more. */
  readonly #finished = new Set<PlanNode>();
  readonly #leadBehind = new Set<PlanNode>();

  constructor(match: GraphMatch, progress: Progress, rerunFrom?: PlanNode) {
    this.match = match;
    this.progress = progress;
    const { order } = match.to.plan;
    for (const node of order.toReversed()) {
      const former = match.formers.get(node);
      if (
        former ? progress.isBehind(former) : node.outputs.some(({ target }) => this.#leadBehind.has(target))
      )
        this.#leadBehind.add(node);
    }
    for (const node of order) {
      for (const link of node.inputs) this.#history.set(link, this.#findHistory(link));
      if (node === rerunFrom || node.inputs.some(({ source }) => this.rerun.has(source)))
        this.rerun.add(node);
      else this.#place(node);
    }
  }

  historyOf(link: Link): readonly MessageRange[] {
    return this.#history.get(link) ?? [];
  }

  passedOf(node: PlanNode): Passed | undefined {
    return this.passed.get(node);
  }

  combines(node: PlanNode): boolean {
    return this.match.to.behaviourOf(node).kind === "collector";
  }

  /** Whether a message has reached or passed the place of a new node. */
  isReached(node: PlanNode): boolean {
    if (node.role !== "trigger")
      return node.inputs.some((link) => !link.pairing && this.historyOf(link).length > 0);
    const { progress, match } = this;
    const former = match.formers.get(node);
    if (former?.role === "trigger") return progress.isReached(former);
    return match.from.plan.order.some((old) => old.role === "trigger" && progress.isReached(old));
  }

  hasAllInput({ inputs }: PlanNode): boolean {
    return inputs.every(({ source }) => this.#finished.has(source));
  }

  /** Whether a port of the new graph has emitted, or counts as having done so. */
  hasEmitted({ node, port }: SendingPort): boolean {
    const link = { source: node, ports: [port], carries: carrier([port], node.ports.setAside) };
    const former = this.kept.get(node);
    return former
      ? this.progress.outputOf(former, link).length > 0
      : this.passed.get(node)?.ports.some(link.carries) === true;
  }

  #findHistory(link: Link): readonly MessageRange[] {
    const { source, pairing } = link;
    const former = this.kept.get(source);
    if (!former) {
      const isPassedOn = this.passed.get(source)?.ports.some(link.carries);
      return isPassedOn ? source.inputs.flatMap((input) => (input.pairing ? [] : this.historyOf(input))) : [];
    }
    // A SPLITTER sends the same markers to any GATHER.
    const same =
      this.match.formerLinks.get(link) ?? (pairing ? former.outputs.find((old) => old.pairing) : undefined);
    return same ? this.progress.historyOf(same) : this.progress.outputOf(former, link);
  }

  #place(node: PlanNode): void {
    const former = this.match.formers.get(node);
    if (former && (this.progress.isBehind(former) || this.#isReusable(former, node))) {
      this.kept.set(node, former);
      if (this.progress.headOf(former).end) this.#finished.add(node);
      return;
    }
    if (this.isReached(node))
      this.passed.set(node, { through: this.progress.position, ports: this.#passedPorts(node) });
    if (node.role === "trigger" ? this.passed.has(node) : this.hasAllInput(node)) this.#finished.add(node);
  }

  /** A node ahead has done no work, but it may have early signals, or have ended because no message could reach it. */
  #isReusable(former: PlanNode, node: PlanNode): boolean {
    const { from, to, formerLinks } = this.match;
    if (former.type !== node.type || !haveSameNames(signalOf(from, former), signalOf(to, node))) return false;
    if (!this.progress.headOf(former).end) return true;
    return (
      former.policy.trigger === node.policy.trigger &&
      former.inputs.length === node.inputs.length &&
      node.inputs.every((link) => formerLinks.has(link) && this.kept.has(link.source))
    );
  }

  /** Where a node has a choice of ports, the messages count as having taken those that lead to where they are. */
  #passedPorts({ ports: { all, setAside, open }, outputs }: PlanNode): string[] {
    const named = new Set([...all, ...(open ? outputs.flatMap(({ ports }) => ports) : [])]);
    const regular = [...named].filter((port) => !setAside.has(port));
    if (regular.length === 1) return regular;
    return regular.filter((port) =>
      outputs.some(({ carries, target }) => carries(port) && this.#leadBehind.has(target)),
    );
  }

  /** The old nodes whose journal no new node goes on with. */
  retired(): PlanNode[] {
    const kept = new Set(this.kept.values());
    return this.match.from.plan.order.filter((old) => !kept.has(old));
  }

  /** The old nodes whose messages go through the new graph again, so that their unfinished work is not lost. */
  superseded(): Set<PlanNode> {
    const { match, progress, rerun } = this;
    const superseded = new Set<PlanNode>();
    if (rerun.size === 0) return superseded;
    // A node that keeps its journal takes nothing again, so what comes before it does not reach those that run again.
    const feedRerun = new Set(rerun);
    for (const node of feedRerun)
      if (!this.kept.has(node)) for (const { source } of node.inputs) feedRerun.add(source);
    // The nodes that keep their journal, and the removed ones whose output those would go without.
    const feedKept = new Set<PlanNode>();
    for (const old of match.from.plan.order.toReversed()) {
      const successor = match.successors.get(old);
      if (successor ? this.kept.has(successor) : old.outputs.some(({ target }) => feedKept.has(target)))
        feedKept.add(old);
    }
    const isReplayed = ({ source }: Link): boolean =>
      superseded.has(source) || feedRerun.has(match.successors.get(source) as PlanNode);
    for (const old of match.from.plan.order) {
      const successor = match.successors.get(old);
      const isSuperseded = successor
        ? rerun.has(successor)
        : old.inputs.every((link) => isReplayed(link) || progress.carriedBy(link).length === 0) &&
          !(progress.hasWork(old) && feedKept.has(old));
      if (isSuperseded) superseded.add(old);
    }
    return superseded;
  }
}
