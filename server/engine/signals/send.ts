import { setTimeout as sleep } from "node:timers/promises";
import type { SignalRequest } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import type { SignalReceipt } from "../../../sdk/model/execution.js";
import type { ExecutionRow } from "../../store/executions.js";
import { findInSeries, readSignalSnapshot } from "../../store/signals.js";
import { firstOf, latestOf, requireExecution, summaryOf } from "../base/executions.js";
import { isId } from "../base/reads.js";
import type { Services } from "../base/services.js";
import { digestOfKey } from "../base/user-data.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow, SignalNode } from "../catalog/compiled-workflow.js";
import { findInTree, findTaker } from "../catalog/descendants.js";
import type { NodeHead } from "../journal/head.js";
import { readNodeHeads } from "../journal/read-rows.js";
import type { Mover } from "../moves/mover.js";
import type { Worker } from "../worker/worker.js";
import { descendantWaits, requireOneWait } from "./descendant-wait.js";
import { requireSignalData, type SignalData } from "./signal-data.js";
import { answering, findSignalTarget, nodesFor, notWaiting, type Routed } from "./signal-target.js";
import type { SignalTurns } from "./signal-turns.js";
import { receiptOf, type Signal, type StoreSignalDeps, seriesKeyOf, storeSignal } from "./store-signal.js";
import { keepTreeSignal, treeSignalContent } from "./tree-signals.js";

export interface SignalDeps extends Pick<Services, "reads">, StoreSignalDeps {
  readonly catalog: Catalog;
  readonly signalTurns: SignalTurns;
  readonly mover: Mover;
  readonly worker: Pick<Worker, "runs" | "idleRow">;
}

const RETRY_MS = 25;
const LONGEST_WAIT_MS = 20_000;
const EMPTY_INBOX = { inboxCount: 0, untakenBytes: { early: 0, answers: 0 } };

type Request = SignalRequest & Routed;

/** Waits before another try, or refuses if that has gone on for too long. */
type RetryDelay = (reason: string) => Promise<void>;

function retryDelay(): RetryDelay {
  const deadline = performance.now() + LONGEST_WAIT_MS;
  return async (reason) => {
    if (performance.now() > deadline) throw new MillraceError("UNAVAILABLE", `${reason} Try again.`);
    await sleep(RETRY_MS);
  };
}

/** Most signals are an execution's first, and find its wait open. With an empty inbox there is nothing to read first. */
async function tryAsFirst(
  deps: SignalDeps,
  signal: Signal,
  [signalNode, ...others]: readonly SignalNode[],
): Promise<SignalReceipt | undefined> {
  const { inboxCount, status } = signal.execution;
  const { waitId = null } = signal.request;
  if (inboxCount > 0 || status !== "WAITING" || !signalNode || others.length > 0) return undefined;
  if (waitId !== null && !isId(waitId)) return undefined;
  return storeSignal(deps, signal, answering(signalNode, waitId), EMPTY_INBOX, deps.clock.now()).catch(
    (error: unknown) => {
      // That no wait is open may be the better reason to refuse it.
      if (error instanceof MillraceError) return undefined;
      throw error;
    },
  );
}

/** For an execution that takes no signals. If it has a successor by now, the signal is tried again. */
async function refuseUnlessContinued(deps: SignalDeps, id: string): Promise<undefined> {
  const now = await latestOf(deps, id);
  if (now.id !== id) return undefined;
  throw notWaiting(
    `Execution ${id} ${now.endedAt === null ? "is being cancelled" : `has ended ${now.status}`}.`,
  );
}

/** Sends a signal that is for `takeSignals`, or for a descendant's wait. Returns `own` if it is neither. */
async function tryInTree(
  deps: SignalDeps,
  {
    idempotencyKey,
    ...addressed
  }: Pick<Signal, "sender" | "execution" | "idempotencyKey"> & { request: Request },
  workflow: CompiledWorkflow,
): Promise<SignalReceipt | undefined | "own"> {
  const { request, execution, sender } = addressed;
  const { name, waitId } = request;
  // A root has one series, whether it is addressed by its key or by its id.
  const keyId = request.isByKey || execution.parentId === null ? execution.keyId : null;
  const seriesKey = seriesKeyOf(keyId ?? firstOf(execution), name, idempotencyKey);
  const firstId = keyId === null || request.isByKey ? null : firstOf(execution);
  const findRepeat = async (): Promise<SignalReceipt | undefined> => {
    const first =
      seriesKey && (await findInSeries(deps.db, { seriesKey, executionId: execution.id, firstId }));
    return first
      ? receiptOf({ ...execution, id: first.executionId }, first.subjectId === null, first.expiresAt)
      : undefined;
  };
  const taker = waitId === undefined && (await findTaker(deps.catalog, workflow, name));
  if (taker) {
    const content = await treeSignalContent(deps, workflow, taker, request);
    return (
      (await findRepeat()) ??
      (await keepTreeSignal(deps, { ...addressed, seriesKey }, content)) ??
      refuseUnlessContinued(deps, execution.id)
    );
  }
  const waitsForIt = ({ signalNodes }: CompiledWorkflow): boolean =>
    signalNodes.some(({ signal }) => signal.names.includes(name));
  const isOwnName = waitsForIt(workflow);
  if (workflow.childWorkflowIds.length === 0) return "own";
  if (isOwnName && waitId === undefined) return (await findRepeat()) ?? "own";
  const waits = await descendantWaits(deps, addressed);
  // Read second, so that a repeat which races with the first cannot answer the wait that came after it.
  const repeat = await findRepeat();
  if (repeat) return repeat;
  if (waits.length === 0 && (isOwnName || !(await findInTree(deps.catalog, workflow, waitsForIt))))
    return "own";
  const wait = await requireOneWait(deps, addressed, waits);
  await sender?.demand?.(summaryOf(await requireExecution(deps, wait.executionId)));
  const ancestor = { id: request.executionId, seriesKey };
  return signal(
    deps,
    { ...request, executionId: wait.executionId, waitId: wait.id, isByKey: false, ancestor },
    sender,
  );
}

/** Returns undefined if it must be tried again, as when another sender got in first. `known` saves reading the row. */
async function trySignal(
  deps: SignalDeps,
  request: Request,
  sender: Sender | undefined,
  waitBecause: RetryDelay,
  known: ExecutionRow | undefined,
): Promise<SignalReceipt | undefined> {
  const execution = known ?? (await latestOf(deps, request.executionId));
  // A fork gets its origin's waits only after the origin has ended, and a successor its early signals. So does a start in
  // a transaction those that were kept for its key.
  const awaitsKept = execution.awaits === "key" && execution.parentId === null;
  if (execution.awaitsForkCopy || execution.awaits === "handover" || awaitsKept) {
    await waitBecause("This execution's origin has not stopped yet.");
    return undefined;
  }
  if (await deps.mover.resolveForSignal(execution, (id) => deps.worker.runs(id))) return undefined;
  const workflow = await deps.catalog.of(execution);
  const idempotencyKey = digestOfKey(request.idempotencyKey ?? request.requestId);
  if (!request.ancestor && (workflow.childWorkflowIds.length > 0 || deps.catalog.stored.anyTakesSignals)) {
    const routed = await tryInTree(deps, { request, sender, execution, idempotencyKey }, workflow);
    if (routed !== "own") return routed;
  }
  const nodes = nodesFor(workflow, request);
  let data: Promise<SignalData> | undefined;
  const parseOnce = (): Promise<SignalData> => {
    data ??= requireSignalData(deps, workflow, execution.held !== null, request);
    return data;
  };
  const lineId = execution.firstId ?? (workflow.continuingNodes.length > 0 ? execution.id : null);
  const seriesKey =
    request.ancestor?.seriesKey ?? seriesKeyOf(execution.keyId ?? lineId, request.name, idempotencyKey);
  if (seriesKey !== null && !request.ancestor && (request.isByKey || execution.firstId !== null)) {
    const firstId = request.isByKey ? null : execution.firstId;
    const first = await findInSeries(deps.db, { seriesKey, executionId: execution.id, firstId });
    if (first)
      return receiptOf({ ...execution, id: first.executionId }, first.subjectId === null, first.expiresAt);
  }
  const signal = { request, sender, execution, idempotencyKey, seriesKey, data: parseOnce };
  const receipt = await tryAsFirst(deps, signal, nodes);
  if (receipt) return receipt;

  const snapshot = await readSignalSnapshot(deps.db, {
    executionId: execution.id,
    name: request.name,
    nodes: nodes.map(({ node }) => node.index),
    retiredNodes:
      execution.layout?.flatMap(({ signals }, index) => (signals?.includes(request.name) ? index : [])) ?? [],
    waitId: request.waitId !== undefined && isId(request.waitId) ? request.waitId : null,
    idempotencyKey,
  });
  if (!snapshot) throw unknownExecution(execution.id);
  if (known && snapshot.status !== known.status) return undefined;
  // It has moved to another graph since its nodes were looked up.
  if (snapshot.layout !== (execution.layout && JSON.stringify(execution.layout))) return undefined;
  const sentAt = deps.clock.now();
  const readHeads = (): Promise<NodeHead[]> => readNodeHeads(deps.reads, execution.id, workflow.plan);
  const { earlier } = snapshot;
  // The sender must go on sending it, for the key's next execution.
  const isLeftUnused =
    request.isByKey && earlier?.taken === false && execution.endedAt !== null && !snapshot.takesSignals;
  if (earlier && !isLeftUnused) {
    const isOverdue =
      !earlier.taken && (earlier.expiresAt ?? Number.POSITIVE_INFINITY) <= (execution.endedAt ?? sentAt);
    if (!isOverdue) return receiptOf(execution, earlier.subjectId === null, earlier.expiresAt);
    // Only the execution's owner knows whether a wait took it at the last moment.
    const heads = execution.endedAt === null ? await readHeads() : undefined;
    if (heads && nodes.some(({ node }) => !heads[node.index]?.head.end)) {
      await waitBecause("An earlier signal with this key has expired, and no worker has dropped it yet.");
      return undefined;
    }
  }
  if (!snapshot.takesSignals) return refuseUnlessContinued(deps, execution.id);
  const target = await findSignalTarget({ request, snapshot, nodes, workflow, now: sentAt, readHeads });
  return storeSignal(deps, signal, target, snapshot, sentAt);
}

export function signal(deps: SignalDeps, request: Request, sender?: Sender): Promise<SignalReceipt> {
  const waitBecause = retryDelay();
  if (isId(request.executionId)) deps.wakeups.emit("signalComing", request.executionId);
  let tries = 0;
  return deps.signalTurns.take(request.executionId, () =>
    trySignal(
      deps,
      request,
      sender,
      waitBecause,
      tries++ === 0 ? deps.worker.idleRow(request.executionId) : undefined,
    ),
  );
}
