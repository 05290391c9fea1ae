import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import { isUnfinished } from "../../../sdk/model/lifecycle.js";
import { type Database, transaction } from "../../store/database.js";
import type { ExecutionDetail } from "../../store/executions.js";
import { insertForks, listLiveForks, lockExecutions, setCrashCount } from "../../store/forks.js";
import { type KeyRow, type KeyState, lockKeys, writeKeys } from "../../store/keys.js";
import type { AdmissionRound } from "../admission/round.js";
import type { Services } from "../base/services.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { parseHeads } from "../journal/head.js";
import { keyInTransaction, keyPassedTo } from "../keys/holders.js";
import { deliverKeptSignals } from "../keys/kept-signals.js";
import { crashCountAfter, MAX_CRASHES } from "../worker/crash-loop-guard.js";
import { type DraftDeps, draftFork, type ForkDraft, type ForkRequest } from "./draft-fork.js";
import { copyFromOrigins, type ForkToCopy, readHeadsOf } from "./fork-copy.js";
import { isPlainRestart } from "./fork-plan.js";
import { forkRefusal } from "./fork-rules.js";
import { type AcceptedFork, hasUndoAhead, lockUndoOwner, stopOrigins } from "./origins.js";

export type ForkDeps = DraftDeps & Pick<Services, "db" | "telemetry" | "wakeups">;

/** For each draft, why it was refused, if it was. */
type Refusals = (MillraceError | undefined)[];

/** The origin moved to another graph after the fork was drafted, so it must be drafted again. */
export class OriginMoved extends MillraceError {
  constructor() {
    super("UNAVAILABLE", "The execution has just moved to another graph. Try again.");
  }
}

/** Locks the origins, checks each draft, inserts those that pass and requests a cancel of their live origins. */
async function checkAndInsert(
  deps: ForkDeps,
  tx: Database,
  round: AdmissionRound | undefined,
  drafts: readonly ForkDraft[],
): Promise<Refusals> {
  const ids = drafts.map(({ id }) => id);
  const parentIds = drafts.flatMap(({ parentId }) => parentId ?? []);
  const locked = new Map((await lockExecutions(tx, [...ids, ...parentIds])).map((row) => [row.id, row]));
  const liveForks = await listLiveForks(tx, ids);
  const allHeads = await readHeadsOf(tx, drafts);
  const undoOwners = new Map<string, ExecutionDetail>();
  for (const { id, created, mayAwaitUndo } of drafts) {
    const origin = locked.get(id);
    if (!origin) continue;
    undoOwners.set(id, await lockUndoOwner(tx, origin));
    // An origin that never got past its own predecessor has done nothing, but that may still be being undone.
    const predecessorId = origin.awaits === "handover" ? null : origin.awaitedId;
    if (predecessorId !== null || (mayAwaitUndo && hasUndoAhead(origin))) {
      created.awaits = "predecessor";
      created.awaitedId = predecessorId ?? id;
      continue;
    }
    const holdsSlot =
      isUnfinished(origin) && origin.awaits === null && (origin.slotQueue === null || origin.inheritsSlot);
    // No other execution with that key may get in between the two.
    if (holdsSlot && created.concurrencyKey !== null && created.concurrencyKey === origin.concurrencyKey)
      created.inheritsSlot = true;
  }
  const keys = await lockKeys(
    tx,
    drafts.flatMap(({ created }) => created.keyId ?? []),
  );
  await round?.prepare(drafts.map(({ created }) => created));
  const accepted: (ForkToCopy & AcceptedFork)[] = [];
  const passedKeys: KeyRow[] = [];
  const withKeptSignals: [KeyState, string, CompiledWorkflow][] = [];
  /** Those that auto-resume is to leave alone. */
  const givenUp: string[] = [];
  const refusals = drafts.map(
    ({ id, origin: drafted, fork, workflow, created, target, parentId, isAutomatic, isLimited }, index) => {
      const origin = locked.get(id);
      if (!origin) return unknownExecution(id);
      const heads =
        allHeads[index] ?? (isPlainRestart(fork) ? parseHeads(workflow.plan.nodes, []) : undefined);
      if (!heads) {
        givenUp.push(id);
        return new MillraceError(
          "NOT_FOUND",
          `The journal of execution ${id} cannot be read. Restart it, or cancel it.`,
        );
      }
      if (origin.layout?.length !== drafted.layout?.length) return new OriginMoved();
      if (parentId !== undefined && locked.get(parentId)?.endedAt !== null)
        return new MillraceError("NOT_FOUND", `Its parent, ${parentId}, has ended.`);
      const undoOwner = undoOwners.get(id) as ExecutionDetail;
      const key = keys.get(created.keyId ?? "");
      if (created.keyId !== null && !key) return keyInTransaction();
      const refusal = forkRefusal({
        undoOwner,
        key,
        fork,
        origin,
        continues: created.firstId !== null,
        isAutomatic,
        workflow,
        heads,
        liveForks: liveForks.filter((live) => live.originId === id),
      });
      if (refusal) return refusal;
      if (isAutomatic && fork.kind === "resume") created.crashCount = crashCountAfter(origin, heads);
      if (created.crashCount >= MAX_CRASHES) {
        givenUp.push(id);
        return new MillraceError(
          "LIMIT_REACHED",
          `It was aborted ${MAX_CRASHES} times in a row with no progress.`,
        );
      }
      if (origin.paused !== null && created.firstId !== null) {
        created.paused = "UNCHECKED";
        created.pauseRequested = origin.pauseRequested && isUnfinished(origin);
      }
      // A live origin is about to free its slot, so its fork is queued rather than refused. A paused one leaves the queue.
      const noRoom =
        isLimited && created.awaits === null
          ? round?.place(created, isAutomatic === true || origin.endedAt === null || created.paused !== null)
          : undefined;
      if (noRoom) return noRoom;
      accepted.push({ created, origin, undoOwner, workflow, heads });
      if (key) {
        if (key.latestId === null) withKeptSignals.push([key, created.id, target]);
        const passed = keyPassedTo(created.id, key);
        // An origin that has ended lets go of the key now, unless it is to be undone.
        passedKeys.push(
          origin.endedAt === null || created.awaits !== null ? passed : { ...passed, earlierId: null },
        );
        keys.set(key.id, { ...key, holders: [{ id: created.id, isStopping: false, isHandingOver: false }] });
      }
      return undefined;
    },
  );
  if (givenUp.length > 0) await setCrashCount(tx, givenUp, MAX_CRASHES);
  if (accepted.length === 0) return refusals;
  await stopOrigins(tx, accepted, deps.clock.now());
  await writeKeys(tx, passedKeys);
  await insertForks(
    tx,
    accepted.map(({ created }) => created),
  );
  await copyFromOrigins(
    tx,
    accepted.filter(({ origin }) => origin.endedAt !== null),
  );
  for (const each of withKeptSignals) await deliverKeptSignals(deps, tx, ...each);
  return refusals;
}

/** `finish` runs in the same transaction, and undoes it by throwing. */
export async function insertDrafts(
  deps: ForkDeps,
  drafts: readonly ForkDraft[],
  finish?: (tx: Database, refusals: Refusals) => Promise<void>,
): Promise<Refusals> {
  const { db, admission, wakeups } = deps;
  const write = async (tx: Database, round?: AdmissionRound): Promise<Refusals> => {
    const refusals = await checkAndInsert(deps, tx, round, drafts);
    await finish?.(tx, refusals);
    return refusals;
  };
  const isLimited = drafts.some((each) => each.isLimited);
  const refusals = await (isLimited
    ? admission.inRound(
        drafts.map(({ created }) => created),
        write,
      )
    : transaction(db, write));
  wakeups.emit("claimable");
  for (const [index, { id, created }] of drafts.entries()) {
    wakeups.emit("changed", id, true);
    if (!refusals[index]) wakeups.emit("queued", created);
    if (created.awaits !== null) wakeups.emit(created.awaitedId === id ? "endingDue" : "cleanupDue");
    // The holders of the slots may be waiting for this fork, so admission must check for a deadlock.
    if ((created.ancestorIds || created.inheritsSlot) && created.slotQueue !== null)
      wakeups.emit("slotsChanged");
  }
  return refusals;
}

/**
 * Restart, retry and resume are this one operation: a new execution with its origin's journal, less some nodes.
 * Each request is carried out or refused by itself.
 */
export async function createForks(deps: ForkDeps, requests: readonly ForkRequest[]): Promise<Refusals> {
  return insertDrafts(
    deps,
    await Promise.all(requests.map((request) => draftFork(deps, request, request.parentId !== undefined))),
  );
}
