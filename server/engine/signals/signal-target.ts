import { DEFAULT_MAX_REQUEST_BYTES } from "../../../sdk/format/limits.js";
import { oneOf, quote } from "../../../sdk/format/problem.js";
import type { SignalRequest } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { InboxRow } from "../../store/inbox.js";
import type { SignalNodeState, SignalSnapshot } from "../../store/signals.js";
import type { Settings } from "../base/settings.js";
import type { SignalNode } from "../catalog/compiled-workflow.js";
import type { NodeHead } from "../journal/head.js";
import { isForFirstWait, pairEarlySignals } from "./early-signals.js";

export const DOUBLE_SUBMIT_MS = 5000;
const MAX_EARLY_SIGNALS = 100;

export function notWaiting(message: string): MillraceError {
  return new MillraceError("NOT_WAITING", message);
}

export interface SignalCase {
  readonly request: SignalRequest;
  readonly snapshot: SignalSnapshot;
  /** Those that wait for the signal's name. */
  readonly nodes: readonly SignalNode[];
  /** All that wait for a signal. */
  readonly signalNodes: readonly SignalNode[];
  readonly now: number;
  /** By node index. It costs a read, which a signal that finds its wait does not need. */
  readHeads(): Promise<readonly NodeHead[]>;
}

/** Where a signal goes: to a wait or, if it is early, to the node. */
export interface SignalTarget {
  readonly signalNode: SignalNode;
  readonly isEarly: boolean;
  /** Without one, a signal that is not early answers the oldest. */
  readonly waitId: string | null;
  /** Whether the node, or another with its signal's name, has waited before. */
  readonly hasWaited: boolean;
}

export async function findSignalTarget({
  request,
  snapshot,
  nodes,
  signalNodes,
  now,
  readHeads,
}: SignalCase): Promise<SignalTarget> {
  const candidates = nodes.map((target) => {
    const state = snapshot.nodes.find(({ node }) => node === target.node.index) as SignalNodeState;
    // A wait that is paired with an early signal counts as answered, though its owner may not have seen that yet.
    const paired = new Set([...pairEarlySignals(state.earlySignals, state.waits).keys()].map(({ id }) => id));
    return { target, state, paired, waitId: state.waits.find(({ id }) => !paired.has(id))?.id ?? null };
  });

  const { waitId } = request;
  if (waitId !== undefined) {
    const holder = candidates.find(({ state, paired }) => state.hasNamedWait && !paired.has(waitId));
    if (holder) return { signalNode: holder.target, isEarly: false, waitId, hasWaited: true };
    throw notWaiting(
      `The wait ${quote(waitId)} is not open. It has been answered or has timed out, or never was.`,
    );
  }

  const isRecent = ({ state }: (typeof candidates)[number]): boolean =>
    state.lastSignalAt !== null && now - state.lastSignalAt < DOUBLE_SUBMIT_MS;
  if (request.idempotencyKey === undefined && candidates.some(isRecent)) {
    throw notWaiting(
      `A signal ${quote(request.name)} came less than ${DOUBLE_SUBMIT_MS / 1000} s ago, so this counts as a double submit. If it is not one, give its waitId or an idempotencyKey.`,
    );
  }

  let open = candidates.filter((candidate) => candidate.waitId !== null);
  const heads = open.length === 0 ? await readHeads() : undefined;
  if (heads) open = candidates.filter(({ target }) => !heads[target.node.index]?.head.end);
  const [chosen, ...others] = open;
  if (!chosen) throw notWaiting(`Every node that waits for ${quote(request.name)} has ended.`);
  if (others.length > 0) {
    const message = `Several nodes wait for ${quote(request.name)}. Give a nodeId: ${oneOf(open.map(({ target }) => quote(target.node.id)))}.`;
    throw new MillraceError("BAD_INPUT", message, { problems: [{ message, path: "nodeId" }] });
  }
  if (chosen.waitId === null && snapshot.earlySignalCount >= MAX_EARLY_SIGNALS) {
    throw new MillraceError(
      "LIMIT_REACHED",
      `This execution already keeps ${MAX_EARLY_SIGNALS} signals, which is the limit.`,
    );
  }
  const isFirst =
    heads && isForFirstWait(chosen.target, signalNodes, ({ index }) => (heads[index] as NodeHead).head, now);
  return {
    signalNode: chosen.target,
    isEarly: chosen.waitId === null,
    waitId: chosen.waitId,
    hasWaited: !isFirst,
  };
}

/** How long a signal is kept: until a time, for a time that has yet to begin, or as long as the execution lives. */
export function expiryOf(
  { signalNode: { signal }, isEarly, hasWaited }: SignalTarget,
  { idempotencyKey }: SignalRequest,
  { status, held }: Pick<ExecutionRow, "status" | "held">,
  now: number,
): Pick<InboxRow, "expiresAt" | "keepMs"> {
  const { keepMs, keepsExpected } = signal;
  if (!isEarly || keepMs === null || (keepsExpected && idempotencyKey !== undefined))
    return { expiresAt: null, keepMs: null };
  const hasNotBegun =
    status === "QUEUED" || status === "ABORTED" || held !== null || (keepsExpected && !hasWaited);
  return hasNotBegun ? { expiresAt: null, keepMs } : { expiresAt: now + keepMs, keepMs: null };
}

/** An execution's untaken signals are read together, so their size is limited. Early ones never keep out an answer. */
export function requireRoom(
  { maxMessageBytes }: Pick<Settings, "maxMessageBytes">,
  { untakenBytes }: Pick<SignalSnapshot, "untakenBytes">,
  { isEarly }: SignalTarget,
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
