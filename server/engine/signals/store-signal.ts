import { oneOf, quote } from "../../../sdk/format/problem.js";
import type { SignalRequest } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { SignalReceipt } from "../../../sdk/model/execution.js";
import type { CommandRow } from "../../store/commands.js";
import { digest } from "../../store/digest.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { InboxRow } from "../../store/inbox.js";
import { type SignalSnapshot, sendToInbox } from "../../store/signals.js";
import { commandRows } from "../base/command-rows.js";
import { toDateTime } from "../base/date-time.js";
import type { Services } from "../base/services.js";
import type { SignalNode } from "../catalog/compiled-workflow.js";
import type { SignalData } from "./signal-data.js";
import {
  DEFAULT_DECISION,
  expiryOf,
  type Routed,
  requireRoom,
  type SignalTarget,
  spellingAt,
} from "./signal-target.js";

export type StoreSignalDeps = Pick<Services, "db" | "clock" | "newId" | "settings" | "wakeups">;

/** A request, with the execution that it has been found to be for. */
export interface Signal {
  readonly request: SignalRequest & Routed;
  readonly sender: Sender | undefined;
  readonly execution: ExecutionRow;
  /** The digest of its idempotency key. */
  readonly idempotencyKey: string | null;
  readonly seriesKey: string | null;
  data(): Promise<SignalData>;
}

const MAX_DECISION_LENGTH = 256;

/** The decision as the node spells it. */
export function requireDecision(
  signalNode: SignalNode | undefined,
  decision: string = DEFAULT_DECISION,
): string {
  const allowed = signalNode ? spellingAt(signalNode, decision) : decision;
  if (allowed && allowed.length <= MAX_DECISION_LENGTH) return allowed;
  const decisions = signalNode?.signal.decisions;
  const subject = signalNode ? `Node ${quote(signalNode.node.id)}` : "A signal";
  const expected = decisions ? oneOf(decisions.map(quote)) : `1 to ${MAX_DECISION_LENGTH} characters`;
  const message = `${subject} does not allow the decision ${quote(decision)}; expected ${expected}.`;
  throw new MillraceError("BAD_INPUT", message, { problems: [{ message, path: "decision" }] });
}

/** Stands for an idempotency key among all the executions with one key, or else those that continue each other. */
export function seriesKeyOf(
  seriesId: string | null,
  name: string,
  idempotencyKey: string | null,
): string | null {
  return seriesId === null || idempotencyKey === null ? null : digest([seriesId, name, idempotencyKey]);
}

export function receiptOf(
  execution: Pick<ExecutionRow, "id" | "status">,
  isEarly: boolean,
  expiresAt: number | null,
): SignalReceipt {
  return {
    outcome: isEarly ? "QUEUED" : "ACCEPTED",
    executionId: execution.id,
    // The time of a signal for an aborted execution does not run until it is resumed.
    expiresAt: execution.status === "ABORTED" ? null : toDateTime(expiresAt),
  };
}

export function recordOf(
  deps: StoreSignalDeps,
  { request, sender, execution }: Pick<Signal, "request" | "sender" | "execution">,
  outcome: SignalReceipt["outcome"],
): CommandRow[] {
  const { executionId, name, decision, nodeId, waitId, ancestor } = request;
  const target = { id: ancestor?.id ?? executionId, namespace: execution.namespace };
  return commandRows(deps, sender, "signal", target, {
    name,
    decision,
    nodeId,
    waitId,
    outcome,
    descendantId: ancestor && execution.id,
  });
}

/** Returns undefined, and writes nothing, if the inbox is no longer as `seen` or the wait is not open. */
export async function storeSignal(
  deps: StoreSignalDeps,
  { request, sender, execution, idempotencyKey, seriesKey, data }: Signal,
  target: SignalTarget,
  seen: Pick<SignalSnapshot, "inboxCount" | "untakenBytes">,
  sentAt: number,
): Promise<SignalReceipt | undefined> {
  const decision = requireDecision(target.signalNode, request.decision);
  const { expiresAt, keepMs } = expiryOf(target, request.idempotencyKey !== undefined, execution, sentAt);
  const row: InboxRow = {
    number: seen.inboxCount + 1,
    kind: "signal",
    node: target.signalNode.node.index,
    name: request.name,
    anyNode: target.anyNode,
    subjectId: target.waitId,
    content: { decision, ...(await data()), by: request.by ?? null },
    sentAt: request.sentAt ?? sentAt,
    expiresAt,
    keepMs,
  };
  requireRoom(deps.settings, seen, target, row.content);
  const receipt = receiptOf(execution, target.isEarly, expiresAt);
  const [command] = recordOf(deps, { request, sender, execution }, receipt.outcome);
  const stored = await sendToInbox(
    deps.db,
    { executionId: execution.id, idempotencyKey, seriesKey, ...row },
    { isEarly: target.isEarly, untakenBytes: seen.untakenBytes.early + seen.untakenBytes.answers, command },
  );
  if (!stored) return undefined;
  deps.wakeups.emit("signalStored", execution.id, { ...row, subjectId: stored.subjectId });
  return receipt;
}
