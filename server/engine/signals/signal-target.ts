import { DEFAULT_MAX_REQUEST_BYTES } from "../../../sdk/format/limits.js";
import { nodesFrom, type PlanNode } from "../../../sdk/format/plan.js";
import { didYouMean, oneOf, quote } from "../../../sdk/format/problem.js";
import type { SignalRequest } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { InboxRow } from "../../store/inbox.js";
import type { SignalNodeState, SignalSnapshot } from "../../store/signals.js";
import { requireNode } from "../base/errors.js";
import type { Settings } from "../base/settings.js";
import type { CompiledWorkflow, SignalNode } from "../catalog/compiled-workflow.js";
import { countReceived, type Head, hasFailed, type NodeHead } from "../journal/head.js";
import { isForFirstWait, pairedWaits } from "./early-signals.js";

export const DOUBLE_SUBMIT_MS = 5000;
const MAX_EARLY_SIGNALS = 100;
export const DEFAULT_DECISION = "approve";

export function notWaiting(message: string): MillraceError {
  return new MillraceError("NOT_WAITING", message);
}

export interface Routed {
  /** Its idempotency key counts across all the executions that have this one's key. */
  readonly isByKey?: boolean;
  /** For a signal that was stored first: when that was. Double submits are told by this time. */
  readonly sentAt?: number;
  /** For a signal that was sent to an ancestor: that one, and what stands for the idempotency key in its tree. */
  readonly ancestor?: { readonly id: string; readonly seriesKey: string | null };
}

export interface SignalCase {
  readonly request: SignalRequest & Routed;
  readonly snapshot: SignalSnapshot;
  /** Those that wait for the signal's name. */
  readonly nodes: readonly SignalNode[];
  readonly workflow: CompiledWorkflow;
  readonly now: number;
  /** By node index. It costs a read, which a signal that finds its wait does not need. */
  readHeads(): Promise<readonly NodeHead[]>;
}

/** Where a signal goes: to a wait or, if it is early, to the node. */
export interface SignalTarget {
  readonly signalNode: SignalNode;
  readonly isEarly: boolean;
  /** Any other node that waits for its name may take it first. */
  readonly anyNode: boolean;
  /** Without one, a signal that is not early answers the oldest. */
  readonly waitId: string | null;
  /** Whether the node, or another with its signal's name, has waited before. */
  readonly hasWaited: boolean;
}

/** The nodes that a signal may go to. Throws if there is none. */
export function nodesFor(
  workflow: CompiledWorkflow,
  { name, nodeId }: Pick<SignalRequest, "name" | "nodeId">,
): SignalNode[] {
  const named = nodeId === undefined ? undefined : requireNode(workflow.plan, nodeId);
  const nodes = workflow.signalNodes.filter(
    ({ node, signal }) => signal.names.includes(name) && (named ?? node) === node,
  );
  if (nodes.length > 0) return nodes;
  const subject = named ? `Node ${quote(named.id)}` : `Workflow ${quote(workflow.workflowId)}`;
  const hint = didYouMean(
    name,
    workflow.signalNodes.flatMap(({ signal }) => signal.names).filter((known) => known !== name),
  );
  throw notWaiting(`${subject} waits for no signal named ${quote(name)}${hint || "."}`);
}

/** The decision as the node spells it, if it allows it. */
export function spellingAt(
  { signal: { decisions } }: SignalNode,
  decision: string = DEFAULT_DECISION,
): string | undefined {
  if (!decisions || decisions.includes(decision)) return decision;
  return decisions.find((known) => known.toLowerCase() === decision.toLowerCase());
}

/** Whether an early signal can go to whichever of these nodes waits next. That takes them to agree on its decision. */
export function isForAny(nodes: readonly SignalNode[], decision: string | undefined): boolean {
  return nodes.length > 1 && new Set(nodes.map((each) => spellingAt(each, decision))).size === 1;
}

function needsNodeId(problem: string, nodes: readonly SignalNode[]): MillraceError {
  const message = `${problem}. Give a nodeId: ${oneOf(nodes.map(({ node }) => quote(node.id)))}.`;
  return new MillraceError("BAD_INPUT", message, { problems: [{ message, path: "nodeId" }] });
}

/** Where an early signal is stored. `remaining` are those of `nodes` that may still wait. */
export function earlyTarget(
  { name, decision }: Pick<SignalRequest, "name" | "decision">,
  nodes: readonly SignalNode[],
  remaining: readonly SignalNode[],
): Pick<SignalTarget, "signalNode" | "anyNode"> {
  const [signalNode, ...others] = remaining;
  if (!signalNode) throw notWaiting(`Every node that waits for ${quote(name)} has ended.`);
  const anyNode = isForAny(remaining, decision) || isForAny(nodes, decision);
  if (others.length > 0 && !anyNode)
    throw needsNodeId(`Several nodes wait for ${quote(name)}, and not all allow this decision`, remaining);
  return { signalNode, anyNode };
}

export function doubleSubmit(name: string): MillraceError {
  return notWaiting(
    `A signal ${quote(name)} came less than ${DOUBLE_SUBMIT_MS / 1000} s ago, so this counts as a double submit. If it is not one, give its waitId or an idempotencyKey.`,
  );
}

/** `subject` begins the sentence: "This execution". */
export function requireRoomForEarly(subject: string, count: number): void {
  if (count >= MAX_EARLY_SIGNALS)
    throw new MillraceError(
      "LIMIT_REACHED",
      `${subject} already keeps ${MAX_EARLY_SIGNALS} signals, which is the limit.`,
    );
}

export async function findSignalTarget({
  request,
  snapshot,
  nodes,
  workflow,
  now,
  readHeads,
}: SignalCase): Promise<SignalTarget> {
  const candidates = nodes.map((signalNode) => {
    const state = snapshot.nodes.find(({ node }) => node === signalNode.node.index) as SignalNodeState;
    const paired = pairedWaits(signalNode, snapshot, state);
    return { signalNode, state, paired, wait: state.waits.find(({ id }) => !paired.has(id)) };
  });

  const { name, waitId } = request;
  if (waitId !== undefined) {
    const holder = candidates.find(({ state, paired }) => state.hasNamedWait && !paired.has(waitId));
    if (holder) return answering(holder.signalNode, waitId);
    throw notWaiting(
      `The wait ${quote(waitId)} is not open. It has been answered or has timed out, or never was.`,
    );
  }

  const open = candidates.filter(({ wait }) => wait);
  const mayRepeat = ({ signalNode, state: { lastSignalAt } }: (typeof candidates)[number]): boolean => {
    if (lastSignalAt === null || (request.sentAt ?? now) - lastSignalAt >= DOUBLE_SUBMIT_MS) return false;
    // If this wait was already open on another branch, that signal named its node or wait, which this one does not.
    const wasOpen = open[0]?.wait && open[0].wait.since <= lastSignalAt;
    return !wasOpen || nodesFrom(signalNode.node).has(open[0]?.signalNode.node as PlanNode);
  };
  if (request.idempotencyKey === undefined && candidates.some(mayRepeat)) throw doubleSubmit(name);

  if (open.length > 1)
    throw needsNodeId(
      `Several nodes wait for ${quote(name)}`,
      open.map(({ signalNode }) => signalNode),
    );
  if (open[0]) return answering(open[0].signalNode, open[0].wait?.id ?? null);

  const heads = await readHeads();
  const headOf = ({ index }: PlanNode): Head => (heads[index] as NodeHead).head;
  const unended = nodes.filter(({ node }) => !headOf(node).end);
  // What comes after its last wait is for the execution that continues this one, which may just have been made.
  const continuesAt = (node: PlanNode): boolean =>
    !headOf(node).end || (!hasFailed(headOf(node)) && countReceived(node, heads) > 0);
  const mayContinue = unended.length === 0 && workflow.continuingNodes.some(continuesAt);
  const target = earlyTarget(request, nodes, mayContinue ? nodes : unended);
  requireRoomForEarly("This execution", snapshot.earlySignals.length);
  const hasWaited = !isForFirstWait(target.signalNode.node, name, workflow.signalNodes, headOf, now);
  return { ...target, isEarly: true, waitId: null, hasWaited };
}

export function answering(signalNode: SignalNode, waitId: string | null): SignalTarget {
  return { signalNode, anyNode: false, isEarly: false, waitId, hasWaited: true };
}

/** How long a signal is kept: until a time, for a time that has yet to begin, or as long as the execution lives. */
export function expiryOf(
  { signalNode: { signal }, isEarly, hasWaited }: Pick<SignalTarget, "signalNode" | "isEarly" | "hasWaited">,
  hasOwnKey: boolean,
  { status, held, paused }: Pick<ExecutionRow, "status" | "held" | "paused">,
  now: number,
): Pick<InboxRow, "expiresAt" | "keepMs"> {
  const { keepMs, keepsExpected } = signal;
  if (!isEarly || keepMs === null || (keepsExpected && hasOwnKey)) return { expiresAt: null, keepMs: null };
  const hasNotBegun =
    status === "QUEUED" || status === "ABORTED" || (held ?? paused) !== null || (keepsExpected && !hasWaited);
  return hasNotBegun ? { expiresAt: null, keepMs } : { expiresAt: now + keepMs, keepMs: null };
}

/** An execution's untaken signals are read together, so their size is limited. Early ones never keep out an answer. */
export function requireRoom(
  { maxMessageBytes }: Pick<Settings, "maxMessageBytes">,
  { untakenBytes }: Pick<SignalSnapshot, "untakenBytes">,
  { isEarly }: Pick<SignalTarget, "isEarly">,
  content: InboxRow["content"],
): void {
  const kept = isEarly ? untakenBytes.early : untakenBytes.answers;
  const limit = Math.max(maxMessageBytes, DEFAULT_MAX_REQUEST_BYTES);
  if (kept === 0 || kept + Buffer.byteLength(JSON.stringify(content)) <= limit) return;
  throw new MillraceError(
    "LIMIT_REACHED",
    `With this signal, the execution would keep more than ${limit.toLocaleString("en-US")} bytes of signals that no wait has taken yet, which is the limit. Send it again later.`,
  );
}
