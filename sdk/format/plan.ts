import type { WorkflowDefinition } from "./definition.js";

export const DEFAULT_PORT = "default";
/** The port to which `onError: "ROUTE"` sends a message whose last attempt failed. */
export const ERROR_PORT = "error";
/** As an edge's `sourcePort`: every port except those in `setAsidePorts`. */
export const EVERY_PORT = "*";
/** The port on which a SPLITTER tells its GATHER of each message that it split. Users never see it. */
export const SPLIT_PORT = "$split";

export interface RetryPolicy {
  readonly maxAttempts: number;
  readonly backoffMs: number;
  readonly maxBackoffMs: number;
  readonly retryOn?: readonly string[];
  readonly noRetryOn?: readonly string[];
}

/** What the engine applies to a node of any type, with every default filled in. */
export interface NodePolicy {
  readonly retry?: RetryPolicy;
  readonly onError: "FAIL" | "CONTINUE" | "ROUTE";
  readonly failureBudget?: { readonly maxFailures: number; readonly windowMs?: number };
  readonly trigger: "ALL_SUCCESS" | "ALL_DONE" | "ONE_SUCCESS";
  readonly elementTimeoutMs?: number;
  readonly deadlineMs?: number;
  readonly idleLimitMs?: number;
  /** From the option `ordered: false`. */
  readonly unordered?: true;
}

/** The ports of one node. */
export interface Ports {
  readonly all: ReadonlySet<string>;
  /** The ports that are only for messages that are not results, and that `EVERY_PORT` carries all the same. */
  readonly diverted: ReadonlySet<string>;
  readonly setAside: ReadonlySet<string>;
  readonly mustBeWired: ReadonlySet<string>;
  /** Whether any other name is a port too. */
  readonly open: boolean;
}

/** All the edges from one node to another. */
export interface Link {
  readonly source: PlanNode;
  readonly target: PlanNode;
  /** True for the internal link from a SPLITTER to its GATHER. It has no edge, and only it carries `SPLIT_PORT`. */
  readonly pairing: boolean;
  /** The `sourcePort`s of its edges. */
  readonly ports: readonly string[];
  carries(port: string): boolean;
  /** Its place in the lists of its source's head. */
  readonly slot: number;
  /** It carries only what its source emitted past this position. That is 0, unless a move added the link. */
  readonly after: number;
  /** What it would have carried before that move, had it been there. */
  readonly history: readonly MessageRange[];
  /** What its target takes from before that move: the `history` or, if the target was there, what it had been sent. */
  readonly earlier: readonly MessageRange[];
}

/** The messages that one node emitted on some ports, between two positions of the journal. */
export interface MessageRange {
  readonly node: number;
  readonly ports: readonly string[];
  /** The ports that `EVERY_PORT` left out. */
  readonly setAside: readonly string[];
  readonly after: number;
  readonly through: number;
  readonly count: number;
}

/** Of a node that a move added behind an execution: the messages up to `through` count as having left it on `ports`. */
export interface Passed {
  readonly through: number;
  readonly ports: readonly string[];
}

export interface PlanNode {
  /** Identifies it in the journal. It is its index in the definition's `nodes`, unless the execution has moved. */
  readonly index: number;
  readonly id: string;
  readonly type: string;
  /** A retired node is no part of the graph. It stands for rows in the journal of an execution that has moved. */
  readonly role: "trigger" | "processor" | "terminal" | "retired";
  /** Its `config` as its type's schema parsed it. */
  readonly options: unknown;
  readonly policy: NodePolicy;
  readonly inputs: readonly Link[];
  readonly outputs: readonly Link[];
  /** Whether its output counts among the execution's results. */
  readonly givesResults: boolean;
  /** The ports for a message that failed, was rejected, timed out or was invalid. */
  readonly setAsidePorts: readonly string[];
  readonly ports: Ports;
  readonly passed?: Passed;
  /** Its `undo`, or that of its loop's target, as a node without links. */
  readonly undo?: PlanNode;
}

/** A valid definition, resolved into a graph. */
export interface Plan {
  readonly definition: WorkflowDefinition;
  /** By index. */
  readonly nodes: readonly PlanNode[];
  /** Parents before their children. */
  readonly order: readonly PlanNode[];
  /** The workflow's `onEnd`, as a node without links. */
  readonly onEnd?: PlanNode;
}

/** A node, and all that its messages can lead to. */
export function nodesFrom(first: PlanNode): Set<PlanNode> {
  const found = new Set([first]);
  for (const node of found) for (const { target } of node.outputs) found.add(target);
  return found;
}
