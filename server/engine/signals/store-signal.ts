import { oneOf, quote } from "../../../sdk/format/problem.js";
import type { SignalRequest } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { SignalReceipt } from "../../../sdk/model/execution.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { InboxRow } from "../../store/inbox.js";
import { type SignalSnapshot, sendToInbox } from "../../store/signals.js";
import { commandRows } from "../base/command-rows.js";
import { toDateTime } from "../base/date-time.js";
import type { Services } from "../base/services.js";
import type { SignalNode } from "../catalog/compiled-workflow.js";
import type { SignalData } from "./signal-data.js";
import { expiryOf, requireRoom, type SignalTarget } from "./signal-target.js";

export type StoreSignalDeps = Pick<Services, "db" | "clock" | "newId" | "settings" | "wakeups">;

/** A request, with the execution that it has been found to be for. */
export interface Signal {
  readonly request: SignalRequest;
  readonly sender: Sender | undefined;
  readonly execution: ExecutionRow;
  /** The digest of its idempotency key. */
  readonly idempotencyKey: string | null;
  data(): Promise<SignalData>;
}

const MAX_DECISION_LENGTH = 256;

/** The decision as the node spells it. */
function requireDecision({ node, signal: { decisions } }: SignalNode, decision: string): string {
  const allowed = decisions
    ? decisions.find((known) => known.toLowerCase() === decision.toLowerCase())
    : decision;
  if (allowed && allowed.length <= MAX_DECISION_LENGTH)
    return decisions?.includes(decision) ? decision : allowed;
  const expected = decisions ? oneOf(decisions.map(quote)) : `1 to ${MAX_DECISION_LENGTH} characters`;
  const message = `Node ${quote(node.id)} does not allow the decision ${quote(decision)}; expected ${expected}.`;
  throw new MillraceError("BAD_INPUT", message, { problems: [{ message, path: "decision" }] });
}

export function receiptOf(
  execution: ExecutionRow,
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

/** Returns undefined, and writes nothing, if the inbox is no longer as `seen` or the wait is not open. */
export async function storeSignal(
  deps: StoreSignalDeps,
  { request, sender, execution, idempotencyKey, data }: Signal,
  target: SignalTarget,
  seen: Pick<SignalSnapshot, "inboxCount" | "untakenBytes">,
  sentAt: number,
): Promise<SignalReceipt | undefined> {
  const decision = requireDecision(target.signalNode, request.decision ?? "approve");
  const { expiresAt, keepMs } = expiryOf(target, request, execution, sentAt);
  const row: InboxRow = {
    number: seen.inboxCount + 1,
    kind: "signal",
    node: target.signalNode.node.index,
    subjectId: target.waitId,
    content: { decision, ...(await data()), by: request.by ?? null },
    sentAt,
    expiresAt,
    keepMs,
  };
  requireRoom(deps.settings, seen, target, row.content);
  const receipt = receiptOf(execution, target.isEarly, expiresAt);
  const { executionId: id, name, nodeId, waitId } = request;
  const details = { name, decision: request.decision, nodeId, waitId, outcome: receipt.outcome };
  const [command] = commandRows(deps, sender, "signal", { id, namespace: execution.namespace }, details);
  const stored = await sendToInbox(
    deps.db,
    { executionId: execution.id, idempotencyKey, ...row },
    { isEarly: target.isEarly, untakenBytes: seen.untakenBytes.early + seen.untakenBytes.answers, command },
  );
  if (!stored) return undefined;
  deps.wakeups.emit("signalStored", execution.id, { ...row, subjectId: stored.subjectId });
  return receipt;
}
