import type { SignalRequest } from "../../../sdk/model/backend.js";
import type { SignalReceipt } from "../../../sdk/model/execution.js";
import { insertCommands } from "../../store/commands.js";
import { transaction } from "../../store/database.js";
import type { SignalContent } from "../../store/schema.js";
import {
  answerWithTreeSignal,
  findOldestTreeSignal,
  findTreeSignal,
  insertTreeSignal,
  lockForTreeSignal,
} from "../../store/tree-signals.js";
import type { WaitRow } from "../../store/waits.js";
import { firstOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { namesOf, readTreeWaits } from "../base/tree-waits.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { asSent } from "../moves/stored-values.js";
import { requireSignalData } from "./signal-data.js";
import { requireRoom, requireRoomForEarly } from "./signal-target.js";
import { recordOf, requireDecision, type Signal, type StoreSignalDeps } from "./store-signal.js";

// The signals of a name that a `takeSignals` uses are kept apart from the inbox, where any descendant can take them.

export interface TreeSignalDeps extends StoreSignalDeps, Pick<Services, "reads"> {
  readonly catalog: Catalog;
}

type OpenWait = Pick<WaitRow, "executionId" | "node" | "id" | "name" | "names">;

/** Checks a signal for a workflow that has a `takeSignals` for it, or whose descendant `taker` has. */
export async function treeSignalContent(
  deps: Pick<TreeSignalDeps, "catalog" | "settings">,
  workflow: CompiledWorkflow,
  taker: CompiledWorkflow,
  request: Pick<SignalRequest, "name" | "data" | "decision" | "by">,
): Promise<SignalContent> {
  const waiting = [...workflow.signalNodes, ...taker.signalNodes].find(({ signal }) =>
    signal.names.includes(request.name),
  );
  const decision = requireDecision(waiting, request.decision);
  return asSent({
    decision,
    ...(await requireSignalData(deps, taker, false, request)),
    by: request.by ?? null,
  });
}

/** Answers these waits, in order, with the signals that are kept for them. Returns the execution that got each signal, by its id. */
export async function answerFromKept(
  { db, wakeups }: Pick<Services, "db" | "wakeups">,
  waits: readonly OpenWait[],
): Promise<Map<string, string>> {
  const takers = new Map<string, string>();
  for (const wait of waits) {
    // If the same signal is found twice, it is the wait that has been taken.
    for (let tried: string | undefined; ; ) {
      const kept = await findOldestTreeSignal(db, wait.executionId, namesOf(wait));
      if (!kept) return takers;
      if (kept.id === tried) break;
      tried = kept.id;
      if (!(await answerWithTreeSignal(db, wait, kept))) continue;
      takers.set(kept.id, wait.executionId);
      wakeups.emit("inboxGrew", [wait.executionId]);
      wakeups.emit("changed", wait.executionId, false);
      break;
    }
  }
  return takers;
}

/** Keeps a signal, and then gives it to any wait that is open for it. Returns undefined if the execution takes no signals. */
export async function keepTreeSignal(
  deps: TreeSignalDeps,
  signal: Pick<Signal, "request" | "sender" | "execution" | "seriesKey">,
  content: SignalContent,
): Promise<SignalReceipt | undefined> {
  const { execution, seriesKey, request } = signal;
  const { name, sentAt = deps.clock.now() } = request;
  const firstId = firstOf(execution);
  const id = await transaction(deps.db, async (tx) => {
    const kept = await lockForTreeSignal(tx, execution.id, firstId);
    const earlier =
      seriesKey === null ? undefined : await findTreeSignal(tx, seriesKey, firstId, request.isByKey);
    if (earlier || !kept) return earlier;
    requireRoomForEarly("This execution", kept.count);
    requireRoom(
      deps.settings,
      { untakenBytes: { early: kept.bytes, answers: 0 } },
      { isEarly: true },
      content,
    );
    const row = { firstId, id: deps.newId(), name, content, seriesKey, sentAt };
    await insertTreeSignal(tx, row);
    await insertCommands(tx, recordOf(deps, signal, "QUEUED"));
    return row.id;
  });
  if (id === undefined) return undefined;
  const waits = (await readTreeWaits(deps, execution.id)).filter((wait) => namesOf(wait).includes(name));
  const takerId = (await answerFromKept(deps, waits)).get(id);
  return { outcome: takerId ? "ACCEPTED" : "QUEUED", executionId: takerId ?? execution.id, expiresAt: null };
}
