import type { KeyAddress, KeySignalRequest } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError, unknownKey } from "../../../sdk/model/errors.js";
import type { ExecutionSummary, KeySignalReceipt } from "../../../sdk/model/execution.js";
import { summaryOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { type SignalDeps, signal } from "../signals/send.js";
import type { Routed } from "../signals/signal-target.js";
import { latestByKey } from "./holders.js";
import { type KeptSignalDeps, keepSignal } from "./kept-signals.js";

export async function executionByKey(
  deps: Pick<Services, "reads">,
  address: KeyAddress,
): Promise<ExecutionSummary | null> {
  const latest = await latestByKey(deps, address);
  return latest ? summaryOf(latest) : null;
}

export async function signalByKey(
  deps: SignalDeps & KeptSignalDeps,
  request: KeySignalRequest & Routed,
  sender?: Sender,
): Promise<KeySignalReceipt> {
  const latest = await executionByKey(deps, request);
  await sender?.demand?.(latest);
  if (!latest) {
    if (request.keepForMs === undefined) throw unknownKey(request);
    return (await keepSignal(deps, request, request.keepForMs, sender)) ?? signalByKey(deps, request, sender);
  }
  try {
    return await signal(deps, { ...request, executionId: latest.id, isByKey: true }, sender);
  } catch (error) {
    // It may have been replaced or restarted since it was looked up.
    const mayBeReplaced = error instanceof MillraceError && error.code === "NOT_WAITING";
    if (mayBeReplaced && (await latestByKey(deps, request))?.id !== latest.id)
      return signalByKey(deps, request, sender);
    throw error;
  }
}
