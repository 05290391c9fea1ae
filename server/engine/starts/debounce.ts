import type { WorkflowDefinition } from "../../../sdk/format/definition.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { transaction } from "../../store/database.js";
import { findDebouncing, findJoined, joinStart } from "../../store/debounce.js";
import type { ExecutionDetail, ExecutionRow } from "../../store/executions.js";
import { lockExecutions } from "../../store/forks.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { requireExecution, summaryOf } from "../base/executions.js";
import type { Services } from "../base/services.js";

type Deps = Pick<Services, "db" | "reads" | "wakeups">;
type Debounce = NonNullable<WorkflowDefinition["debounce"]>;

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
  // Early signals are stored for the nodes of its present graph, and it then moves like any execution.
  const graph =
    joined.inboxCount === 0 && joined.layout === null
      ? { definitionId, version, undoIsManual, owesOnEnd, held: null }
      : {};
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
  const hasJoined = await transaction(deps.db, async (tx) => {
    const [joined] = await lockExecutions(tx, [id]);
    if (
      !joined ||
      (joined.awaits ?? joined.slotQueue) === null ||
      joined.cancelRequested ||
      (await findJoined(tx, start))
    )
      return false;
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
