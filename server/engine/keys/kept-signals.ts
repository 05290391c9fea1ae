import { quote } from "../../../sdk/format/problem.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { KeySignalRequest } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { KeySignalReceipt } from "../../../sdk/model/execution.js";
import {
  type CarriedRow,
  deleteExpiredSignals,
  insertCarriedSignals,
  insertKeptSignal,
  type KeptSignal,
  listKeptSignals,
  listKeysWithExpired,
  takeKeptSignals,
} from "../../store/carried-signals.js";
import { insertCommands } from "../../store/commands.js";
import { type Database, transaction } from "../../store/database.js";
import { readDefinitions } from "../../store/definitions.js";
import { type KeyState, lockKeys } from "../../store/keys.js";
import { insertSentSignal } from "../../store/sent-signals.js";
import { insertTreeSignal } from "../../store/tree-signals.js";
import { commandRows } from "../base/command-rows.js";
import { toDateTime } from "../base/date-time.js";
import type { Services } from "../base/services.js";
import { digestOfKey } from "../base/user-data.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { findTaker } from "../catalog/descendants.js";
import { requireCurrent } from "../catalog/workflows.js";
import { placeIn } from "../signals/carry.js";
import { requireSignalData } from "../signals/signal-data.js";
import {
  DOUBLE_SUBMIT_MS,
  doubleSubmit,
  earlyTarget,
  expiryOf,
  nodesFor,
  notWaiting,
  type Routed,
  requireRoom,
  requireRoomForEarly,
} from "../signals/signal-target.js";
import { requireDecision, seriesKeyOf } from "../signals/store-signal.js";
import { treeSignalContent } from "../signals/tree-signals.js";
import { keyIdAt, keyInTransaction } from "./holders.js";
import { checkKeepFor, sentRowOf } from "./sent-signals.js";

export interface KeptSignalDeps extends Pick<Services, "db" | "clock" | "newId" | "settings" | "telemetry"> {
  readonly catalog: Catalog;
}

const NOT_BEGUN = { status: "QUEUED", held: null, paused: null } as const;

const receiptUntil = (expiresAt: number): KeySignalReceipt => ({
  outcome: "QUEUED",
  executionId: null,
  expiresAt: toDateTime(expiresAt),
});

async function checkSignal(
  deps: KeptSignalDeps,
  workflow: CompiledWorkflow,
  request: KeySignalRequest,
): Promise<Pick<KeptSignal, "nodeId" | "content" | "isForTree">> {
  const taker = await findTaker(deps.catalog, workflow, request.name);
  if (taker)
    return {
      nodeId: null,
      content: await treeSignalContent(deps, workflow, taker, request),
      isForTree: true,
    };
  const nodes = nodesFor(workflow, request);
  const { signalNode } = earlyTarget(request, nodes, nodes);
  const decision = requireDecision(signalNode, request.decision);
  return {
    nodeId: request.nodeId === undefined ? null : signalNode.node.id,
    content: {
      decision,
      ...(await requireSignalData(deps, workflow, false, request)),
      by: request.by ?? null,
    },
    isForTree: false,
  };
}

/** Keeps a signal for the first execution with a key. Returns undefined, and keeps nothing, if there is one by now. */
export async function keepSignal(
  deps: KeptSignalDeps,
  request: KeySignalRequest & Routed,
  keepForMs: number,
  sender?: Sender,
): Promise<KeySignalReceipt | undefined> {
  const { workflowId, namespace = DEFAULT_NAMESPACE, name, nodeId } = request;
  checkKeepFor(keepForMs);
  const workflow = await requireCurrent(deps, { namespace, workflowId });
  if (workflow.plan.definition.key === undefined)
    throw new MillraceError(
      "BAD_INPUT",
      `Workflow ${quote(workflowId)} has no key, so no execution would get this signal.`,
    );
  if (request.waitId !== undefined) throw notWaiting("This key has no execution, and so no wait.");
  const checked = await checkSignal(deps, workflow, request);
  const keyId = keyIdAt(request);
  const idempotencyKey = digestOfKey(request.idempotencyKey ?? request.requestId);
  const hasOwnKey = request.idempotencyKey !== undefined;

  return transaction(deps.db, async (tx) => {
    const key = (await lockKeys(tx, [keyId])).get(keyId);
    if (key?.latestId) return undefined;
    const sentAt = deps.clock.now();
    const expiresAt = sentAt + keepForMs;
    const details = { workflowId, name, decision: request.decision, nodeId, outcome: "QUEUED" };
    const commands = commandRows(deps, sender, "signal", { namespace }, details);
    // A user's open transaction has a start with this key, so the signal is routed once that has ended.
    if (!key) {
      if (request.sentAt !== undefined) throw keyInTransaction();
      await insertSentSignal(tx, sentRowOf(deps, request));
      await insertCommands(tx, commands);
      return receiptUntil(expiresAt);
    }
    const kept = await listKeptSignals(tx, keyId, sentAt);
    const ofName = kept.filter((each) => each.name === name);
    const earlier = ofName.find((each) => idempotencyKey !== null && each.idempotencyKey === idempotencyKey);
    if (earlier) return receiptUntil(earlier.expiresAt);
    if (!hasOwnKey && !checked.isForTree && ofName.some((each) => sentAt - each.sentAt < DOUBLE_SUBMIT_MS))
      throw doubleSubmit(name);
    requireRoomForEarly("This key", kept.length);
    const early = kept.reduce((sum, { bytes }) => sum + bytes, 0);
    requireRoom(deps.settings, { untakenBytes: { early, answers: 0 } }, { isEarly: true }, checked.content);
    await insertKeptSignal(tx, {
      keyId,
      id: deps.newId(),
      definitionId: workflow.definitionId,
      name,
      ...checked,
      idempotencyKey,
      hasOwnKey,
      sentAt,
      expiresAt,
    });
    await insertCommands(tx, commands);
    return receiptUntil(expiresAt);
  });
}

/** Moves the signals that a locked key has kept to its new execution, as early signals. */
export async function deliverKeptSignals(
  { clock, telemetry }: Pick<Services, "clock" | "telemetry">,
  tx: Database,
  key: KeyState,
  executionId: string,
  workflow: CompiledWorkflow,
): Promise<void> {
  if (key.latestId !== null) return;
  const now = clock.now();
  const rows: CarriedRow[] = [];
  for (const kept of await takeKeptSignals(tx, key.id, now)) {
    const seriesKey = seriesKeyOf(key.id, kept.name, kept.idempotencyKey);
    if (kept.isForTree) {
      const { id, name, content, sentAt } = kept;
      await insertTreeSignal(tx, { firstId: executionId, id, name, content, seriesKey, sentAt });
      continue;
    }
    const [from = workflow] =
      kept.definitionId === workflow.definitionId ? [] : await readDefinitions(tx, [kept.definitionId]);
    const place = placeIn(workflow, { ...kept, checkedBy: from.schemas });
    if (!place) {
      telemetry.keptSignalExpired(workflow, kept.name);
      continue;
    }
    rows.push({
      ...place,
      ...expiryOf({ ...place, isEarly: true, hasWaited: false }, kept.hasOwnKey, NOT_BEGUN, now),
      executionId,
      number: rows.length + 1,
      idempotencyKey: kept.idempotencyKey,
      seriesKey,
      sentAt: kept.sentAt,
      taken: false,
    });
  }
  await insertCarriedSignals(tx, rows);
}

/** Drops a batch of the kept signals whose time is up. Returns whether there may be more. */
export async function expireKeptSignals({ db, clock, catalog, telemetry }: KeptSignalDeps): Promise<boolean> {
  const now = clock.now();
  const keyIds = await listKeysWithExpired(db, now);
  if (keyIds.length === 0) return false;
  const expired = await transaction(db, async (tx) => {
    return deleteExpiredSignals(tx, [...(await lockKeys(tx, keyIds)).keys()], now);
  });
  for (const { definitionId, name } of expired)
    telemetry.keptSignalExpired(await catalog.compiled(definitionId), name);
  return expired.length > 0;
}
