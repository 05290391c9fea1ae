import type { WorkflowDefinition } from "../../../sdk/format/definition.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { transaction } from "../../store/database.js";
import { endDebounce, findDebouncing, findJoined, joinStart } from "../../store/debounce.js";
import type { ExecutionDetail, ExecutionRow } from "../../store/executions.js";
import { lockExecutions } from "../../store/forks.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { requireExecution, summaryOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";

interface Deps extends Pick<Services, "db" | "reads" | "wakeups"> {
  readonly catalog: Catalog;
}

type Debounce = NonNullable<WorkflowDefinition["debounce"]>;

/** Early signals are stored for the nodes of its present graph. If it keeps that, it later moves like any execution. */
const takesNewGraph = ({ inboxCount, layout }: ExecutionDetail): boolean =>
  inboxCount === 0 && layout === null;

function changesTo(
  joined: ExecutionDetail,
  start: NewExecution,
  { maxWaitMs }: Debounce,
): Partial<NewExecution> {
  const { input, parsedInput, inputOmitted, metadata, tags, priority, concurrencyKey, concurrencyLimit } =
    start;
  const { definitionId, version, undoIsManual, owesOnEnd, deadlineAt } = start;
  const wantedAt = start.startAt as number;
  const startAt = Math.min(wantedAt, joined.createdAt + (maxWaitMs ?? Number.POSITIVE_INFINITY));
  const graph = takesNewGraph(joined) ? { definitionId, version, undoIsManual, owesOnEnd, held: null } : {};
  return {
    ...{ input, parsedInput, inputOmitted, metadata, tags, priority, concurrencyKey, concurrencyLimit },
    ...graph,
    startAt,
    // One that awaits a slot is delayed again.
    awaits: joined.awaits ?? "time",
    slotQueue: null,
    deadlineAt: deadlineAt === null ? null : deadlineAt + startAt - wantedAt,
  };
}

/** The execution that an earlier start with this idempotency key made or joined. */
export async function findEarlier(
  { db, reads }: Deps,
  start: NewExecution,
): Promise<ExecutionRow | undefined> {
  if (start.idempotencyKey === null) return undefined;
  const joinedId = start.debounceId === null ? undefined : await findJoined(db, start);
  return joinedId === undefined ? reads.byIdempotencyKey(start) : reads.execution(joinedId);
}

/** Has a start join the execution that is waiting for its quiet period or for a slot, if there is one. A repeated start changes nothing. */
export async function joinDebounced(
  deps: Deps,
  start: NewExecution,
  debounce: Debounce,
  sender: Sender | undefined,
): Promise<ExecutionRow | undefined> {
  const id = await findDebouncing(deps.db, start.debounceId as string);
  // Read second, since that execution may come from this same start, sent twice.
  const earlier = await findEarlier(deps, start);
  if (earlier || id === undefined) return earlier;
  await sender?.demand?.(summaryOf(await requireExecution(deps, id)), "read");
  const revisionOf = ({ definitionId }: NewExecution | ExecutionDetail): number | undefined =>
    deps.catalog.stored.versions.get(definitionId)?.revision;
  const hasJoined = await transaction(deps.db, async (tx) => {
    const [joined] = await lockExecutions(tx, [id]);
    if (
      !joined?.debounceId ||
      (joined.awaits ?? joined.slotQueue) === null ||
      joined.cancelRequested ||
      (await findJoined(tx, start))
    )
      return false;
    // No move would take it to the revision that this input is for, so this start makes another execution.
    if (!takesNewGraph(joined) && revisionOf(joined) !== revisionOf(start)) {
      await endDebounce(tx, id);
      return false;
    }
    await joinStart(tx, joined, start, changesTo(joined, start, debounce));
    return true;
  });
  if (!hasJoined) return joinDebounced(deps, start, debounce, sender);
  deps.wakeups.emit("changed", id, false);
  const joined = await requireExecution(deps, id);
  // A deploy may have shortened the period.
  deps.wakeups.emit("delayedUntil", joined.startAt as number);
  return joined;
}
