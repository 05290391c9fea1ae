import type { EdgeDefinition } from "../format/definition.js";
import { nodeTypesByName } from "../format/node-types/index.js";
import { DEFAULT_PORT } from "../format/plan.js";
import type { InvalidWorkflowError } from "../format/problem.js";
import { type CallSite, invalidWorkflow, type Mistake } from "./call-site.js";
import type { NodeCall } from "./node-calls.js";
import type { Config } from "./policy-config.js";

export interface DraftNode extends NodeCall {
  readonly id: string;
  readonly site: CallSite;
  config: Config;
}

/** One port of one node. */
export interface Outlet {
  readonly node: DraftNode;
  readonly port: string;
  /** For a port that is disabled until something is connected to it: returns the node's config with it enabled. */
  readonly open?: (config: Config) => Config;
}

export function isTerminal({ type }: NodeCall): boolean {
  return nodeTypesByName.get(type)?.role === "terminal";
}

/** A workflow while it is being built. Generated node ids begin with `$`, and are the same in every build. */
export class DraftGraph {
  readonly nodes = new Map<string, DraftNode>();
  readonly edges: Required<EdgeDefinition>[] = [];
  readonly mistakes: Mistake[] = [];
  readonly #workflowId: string;
  readonly #wired = new Set<DraftNode>();
  #discards = 0;
  #finished = false;

  constructor(workflowId: string) {
    this.#workflowId = workflowId;
  }

  add(id: string, call: NodeCall, inputs: readonly Outlet[], site: CallSite): DraftNode {
    if (this.#finished) {
      throw this.refuse(site, "Nodes can be added only while the workflow's build function runs.", id);
    }
    const node = { ...call, id: this.#claim(id, site), site };
    this.nodes.set(node.id, node);
    for (const { node: source, port, open } of inputs) {
      if (open) source.config = open(source.config);
      this.#wired.add(source);
      this.edges.push({ source: source.id, target: node.id, sourcePort: port });
    }
    return node;
  }

  discard(outlets: readonly Outlet[], site: CallSite): void {
    if (outlets.length === 0) return;
    this.#discards += 1;
    this.add(`$discard-${this.#discards}`, { type: "DISCARD_TERMINAL", config: {} }, outlets, site);
  }

  /** Connects each node without successors to a terminal, except a branch, whose unused ports the validator reports. */
  finish(results: readonly Outlet[], site: CallSite): void {
    if (results.length > 0) this.add("$result", { type: "RESULT_TERMINAL", config: {} }, results, site);
    const leaves = [...this.nodes.values()].filter(
      (node) => !this.#wired.has(node) && !isTerminal(node) && node.type !== "BRANCH",
    );
    for (const node of leaves) this.discard([{ node, port: firstPort(node) }], node.site);
    this.#finished = true;
  }

  refuse(site: CallSite, message: string, nodeId?: string): InvalidWorkflowError {
    return invalidWorkflow(this.#workflowId, [{ site, message, nodeId }]);
  }

  /** Reports a duplicate id and returns a unique one, so that the node is not also reported as part of a cycle. */
  #claim(id: string, site: CallSite): string {
    if (!this.nodes.has(id)) return id;
    this.mistakes.push({ site, nodeId: id, message: "an earlier node has this id" });
    return `${id} #${this.nodes.size}`;
  }
}

function firstPort({ type, config, ports }: DraftNode): string {
  const declared = ports ? Object.values(ports) : nodeTypesByName.get(type)?.ports(config).named;
  return declared?.find((port) => typeof port === "string") ?? DEFAULT_PORT;
}
