import { MAX_DURATION_MS } from "../../../sdk/format/limits.js";
import type { KeySignalRequest, SignalRequest } from "../../../sdk/model/backend.js";
import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import type { Transaction } from "../../../sdk/model/transaction.js";
import { type SentSignal, sendInTransaction } from "../../store/sent-signals.js";
import { requireJson } from "../base/errors.js";
import { isId } from "../base/reads.js";
import type { Services } from "../base/services.js";
import { digestOfKey } from "../base/user-data.js";
import type { Routed } from "../signals/signal-target.js";
import { keyIdAt } from "./holders.js";

type Deps = Pick<Services, "clock" | "newId" | "settings">;

/** A signal as it is stored until it is routed. */
export type SentRequest = (SignalRequest | KeySignalRequest) & Required<Pick<Routed, "sentAt">>;

export function checkKeepFor(keepForMs: number): void {
  if (!(keepForMs > 0 && keepForMs <= MAX_DURATION_MS))
    throw new MillraceError("BAD_INPUT", "keepFor must be more than zero, and at most 1,000 years.");
}

/** Its id stands in for a missing idempotency key, so it counts once although two servers may route it. */
export function sentRowOf(
  { clock, newId, settings }: Deps,
  request: SignalRequest | KeySignalRequest,
): SentSignal {
  const id = newId();
  const sent: SentRequest = { ...request, requestId: request.requestId ?? id, sentAt: clock.now() };
  const target = "executionId" in request ? request.executionId.toLowerCase() : keyIdAt(request);
  return { id, target, request: requireJson("The signal", sent, settings.maxMessageBytes) };
}

/** Checks only what needs no reading, and inserts one row. */
export async function signalInTransaction(
  deps: Deps & Pick<Services, "transactions">,
  request: SignalRequest | KeySignalRequest,
  transaction: Transaction,
): Promise<void> {
  if (typeof request.name !== "string") throw new MillraceError("BAD_INPUT", "A signal needs a name.");
  if ("executionId" in request && !isId(request.executionId)) throw unknownExecution(request.executionId);
  if ("keepForMs" in request && request.keepForMs !== undefined) checkKeepFor(request.keepForMs);
  digestOfKey(request.idempotencyKey);
  const row = sentRowOf(deps, request);
  await sendInTransaction(await deps.transactions.enter(transaction), row);
}
