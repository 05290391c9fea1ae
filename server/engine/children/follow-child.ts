import { setTimeout as sleep } from "node:timers/promises";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { SuspendResult } from "../../nodes/behaviour.js";
import { type Payload, textOf } from "../../payloads/payload.js";
import { requestCancel } from "../../store/cancellation.js";
import { adoptChild } from "../../store/children.js";
import type { ExecutionRow } from "../../store/executions.js";
import { familyOf } from "../../store/shared-values.js";
import { giveBackTreeSignals } from "../../store/tree-signals.js";
import { asRefusal } from "../base/errors.js";
import { isUndone, latestOf, withOrigins } from "../base/executions.js";
import { loadingWith } from "../base/reads.js";
import { mayUndo } from "../catalog/descendants.js";
import { createForks, type ForkDeps, OriginMoved } from "../forks/create-forks.js";
import { readOutput } from "../journal/read-rows.js";

const RETRY_MS = 50;
// A child's end is timed by its own server, whose clock may be behind that of its parent's.
const CLOCK_SKEW_MS = 5000;

/** A parent's query about one child. */
interface ChildQuery {
  readonly parentId: string;
  /** The parent's. */
  readonly familyId: string;
  /** The child's first execution. Its successors stand for it. */
  readonly childId: string;
  /** A child execution whose failure is known, and which is to continue from its checkpoints. */
  readonly revive?: string;
  /** Past this time the parent waits no longer, and the child is cancelled unless it has ended. */
  readonly expiresAt: number | null;
}

/** How a child ended, and in which of its executions; or that it has been undone, or adopted by another fork of its parent. */
type ChildOutcome = { readonly executionId: string; readonly answer: SuspendResult } | "unusable";

/** The time limit has passed, but a child that was paused has until then to act on its signals. */
type Extended = { readonly until: number };

function failed(executionId: string, name: string, message: string): SuspendResult {
  const failure: StoredFailure = { name, message, nodeId: null, stack: null };
  return { kind: "childFailed", executionId, failure };
}

async function answerOf(deps: ForkDeps, child: ExecutionRow, familyId: string): Promise<SuspendResult> {
  const executionId = child.id;
  if (child.status !== "SUCCESS") {
    return child.error
      ? { kind: "childFailed", executionId, failure: child.error }
      : failed(executionId, "Cancelled", "It was cancelled.");
  }
  const { maxMessageBytes } = deps.settings;
  const resultNodes = (await deps.catalog.of(child)).plan.nodes.filter((node) => node.givesResults);
  return deps.reads.forRuns.collect(async (load) => {
    const reads = loadingWith(deps.reads, load);
    const results: Payload[] = [];
    let bytes = 0;
    for await (const { message } of readOutput(reads, executionId, resultNodes, 0)) {
      bytes += message.payload.length;
      if (bytes > maxMessageBytes) {
        const reason = `Its results are larger than the limit of ${maxMessageBytes} bytes for one message.`;
        return failed(executionId, "PayloadError", reason);
      }
      // A child that was restarted from its beginning has values of its own, which are deleted with it.
      results.push(familyOf(child) === familyId ? message.payload : textOf(message.payload));
    }
    return { kind: "child", executionId, results };
  });
}

export async function cancelChild(deps: ForkDeps, childId: string): Promise<void> {
  const { id } = await latestOf(deps, childId);
  const asked = await requestCancel(deps.db, [id]);
  deps.wakeups.emit("inboxGrew", asked);
  deps.wakeups.emit("cleanupDue");
  // It may have continued as new in between.
  if (!asked.includes(id) && (await latestOf(deps, id)).id !== id) await cancelChild(deps, id);
}

async function isStillLive(deps: ForkDeps, id: string | null): Promise<boolean> {
  return id !== null && (await deps.reads.execution(id))?.endedAt === null;
}

/** A new child would repeat the work of its earlier executions, which is never undone. So it is restarted instead. */
async function hasContinuedAsNew(deps: ForkDeps, id: string): Promise<boolean> {
  const child = await deps.reads.detail(id);
  return child !== undefined && (await withOrigins(deps, child)).at(-1)?.firstId !== null;
}

/**
 * Returns how a child ended, or undefined while it is live. A child that the parent's origin started is taken over
 * first: reused if it succeeded, adopted if it is live, and otherwise continued from its own checkpoints.
 */
export async function followChild(
  deps: ForkDeps,
  query: ChildQuery,
): Promise<ChildOutcome | Extended | undefined> {
  const { parentId, childId, revive, expiresAt } = query;
  const expired = expiresAt !== null && expiresAt <= deps.clock.now();
  for (;;) {
    const child = await latestOf(deps, childId);
    const isOwn = child.parentId === parentId && child.id !== revive;
    const isOver = child.endedAt !== null && child.status !== "ABORTED";
    // Its undo comes before whatever its parent does next.
    const isUndoing = child.undoStatus === "RUNNING";
    // The parent has cancelled it for taking too long.
    if (
      isOwn &&
      !isUndoing &&
      expired &&
      child.status === "CANCELLED" &&
      Number(child.endedAt) >= expiresAt - CLOCK_SKEW_MS
    )
      return { executionId: child.id, answer: { kind: "expired" } };
    const isGone = !isUndoing && isUndone(child) && (!isOwn || child.status === "SUCCESS");
    // Whatever does its work again needs the follow-ups that it took.
    if (isGone && deps.catalog.stored.anyTakesSignals) await giveBackTreeSignals(deps.db, child.id);
    if (isGone && (child.status === "SUCCESS" || !(await hasContinuedAsNew(deps, child.id))))
      return "unusable";
    if (!isUndoing && (child.status === "SUCCESS" || (isOwn && isOver)))
      return { executionId: child.id, answer: await answerOf(deps, child, query.familyId) };
    // A server that has yet to learn of its revoked lease must leave the child to the parent's successor.
    if ((expired || !isOwn) && !(await isStillLive(deps, parentId))) return undefined;
    // A child tells one parent of its end, and a restart may run beside a retry of the same origin.
    if (child.parentId !== parentId && (await isStillLive(deps, child.parentId))) return "unusable";
    if (expired) {
      const { isPaused, graceUntil } = await deps.reads.treePause(child.id);
      if (isPaused && isOwn) return undefined;
      if (isOwn && graceUntil !== null && graceUntil > deps.clock.now()) return { until: graceUntil };
      await cancelChild(deps, child.id);
      const willTellParent = child.parentId === parentId && (isUndoing || !isOver);
      if (willTellParent && (await mayUndo(deps.catalog, await deps.catalog.of(child)))) return undefined;
      return { executionId: child.id, answer: { kind: "expired" } };
    }
    if (isOwn || (isUndoing && child.parentId === parentId)) return undefined;
    const origin = await deps.reads.detail(child.id);
    // A hand-over gives it the parent of the execution that it continues, which would undo an adoption.
    if (!origin || origin.cancelRequested || origin.awaits === "handover") await sleep(RETRY_MS);
    else if (origin.undoStatus === "RUNNING" || (origin.endedAt === null && child.id !== revive))
      await adoptChild(deps.db, { id: child.id, formerParentId: child.parentId, parentId });
    else if (origin.status !== "SUCCESS") {
      const fork = { kind: isGone ? "restart" : "retry" } as const;
      const [outcome] = await createForks(deps, [{ origin, fork, parentId, isAutomatic: true }]).catch(
        (error) => [asRefusal(error)],
      );
      // A restart has taken its work over, and undone it.
      if (outcome?.code === "UNDONE" && origin.undoStatus === "HANDED_OVER") return "unusable";
      if (
        outcome &&
        !(outcome instanceof OriginMoved) &&
        !["ALREADY_RETRIED", "UNDONE"].includes(outcome.code)
      ) {
        return { executionId: child.id, answer: failed(child.id, outcome.name, outcome.message) };
      }
    }
  }
}
