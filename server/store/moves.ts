import { type SQL, sql } from "drizzle-orm";
import { type Database, param, statement } from "./database.js";
import type { JournalRow } from "./journal.js";
import { isHeld } from "./lifecycle.js";
import { type RowOf, recordset } from "./recordset.js";
import { executions, inbox, journal, settings, waits } from "./schema.js";

/** An execution's row as it was read. A write is skipped if the row has changed since, or the workflows have. */
interface Seen {
  readonly id: string;
  readonly stamp: string;
}

/**
 * The relation `locked`: the executions that have not changed, or for which that does not matter. The lock on the
 * settings makes a server that starts with a graph wait for this write.
 */
function lockUnchanged(isExempt: SQL): SQL {
  return sql`locked as (
    select e.id from json_to_recordset(${param("seen")}::text::json) as seen(id uuid, stamp text)
    join ${executions} e on e.id = seen.id
    where (e.xmin::text = seen.stamp or ${isExempt})
      and exists (select from ${settings} where change_count = ${param("changeCount")} for share)
    order by e.id for no key update of e)`;
}

const encodeSeen = (rows: readonly Seen[]): string =>
  JSON.stringify(rows.map(({ id, stamp }) => ({ id, stamp })));

const moves = recordset("moves", executions, [
  "id",
  "definitionId",
  "version",
  "layout",
  "keyScopes",
  "deadlineAt",
  "parsedInput",
  "undoIsManual",
  "owesOnEnd",
]);
const events = recordset("events", journal, ["executionId", "node", "position", "head", "entries"]);
const changedWaits = recordset("changed", waits, ["executionId", "node", "nodeId", "decisions", "open"]);
const changedSignals = recordset("signals", inbox, [
  "executionId",
  "number",
  "node",
  "name",
  "taken",
  "content",
]);

/** A null `parsedInput` leaves the stored one as it is. */
export interface StoredMove extends Pick<Seen, "stamp">, RowOf<typeof moves> {
  readonly event: JournalRow;
  /** The nodes that have open waits. Without `open`, those count as answered, so that no retry opens them again. */
  readonly waits: readonly RowOf<typeof changedWaits>[];
  /** Pending inbox rows that go to another node or, with `taken`, are dropped. A null `content` stays as it is. */
  readonly signals: readonly RowOf<typeof changedSignals>[];
}

type MoveValues = Record<"seen" | "moves" | "events" | "changed" | "signals", string> & {
  changeCount: number;
};

// Raising `inbox_count` makes a sender that has read the old graph's waits start again.
const move = statement<MoveValues, { id: string }>(sql`
  with ${lockUnchanged(sql`false`)}, moved as (
    update ${executions} e
    set definition_id = moves.definition_id, version = moves.version, layout = moves.layout, key_scopes = moves.key_scopes,
        deadline_at = moves.deadline_at, parsed_input = coalesce(moves.parsed_input, e.parsed_input), held = null,
        undo_is_manual = moves.undo_is_manual, owes_on_end = moves.owes_on_end,
        inbox_count = inbox_count + 1, wake_now = (status = 'WAITING'), changed_at = now()
    from ${moves.rows} where e.id = moves.id and e.id in (select id from locked) returning e.id
  ), recorded as (
    insert into ${journal} (${events.columns}) select * from ${events.rows} where execution_id in (select id from moved)
  ), renamed as (
    update ${waits} w
    set node_id = changed.node_id, decisions = changed.decisions, open = w.open and changed.open, answered = not changed.open
    from ${changedWaits.rows}
    where (w.execution_id, w.node) = (changed.execution_id, changed.node) and not w.answered and changed.execution_id in (select id from moved)
  ), passed as (
    update ${inbox} i
    set node = signals.node, name = signals.name, taken = signals.taken, content = case when not signals.taken then coalesce(signals.content, i.content) end,
        idempotency_key = case when not signals.taken then idempotency_key end,
        series_key = case when not signals.taken then series_key end
    from ${changedSignals.rows}
    where (i.execution_id, i.number) = (signals.execution_id, signals.number) and signals.execution_id in (select id from moved))
  select id from moved`);

/** Moves executions to other graphs, as decided at the settings' `changeCount`. Returns the ids of those that moved. */
export async function writeMoves(
  db: Database,
  changeCount: number,
  rows: readonly StoredMove[],
): Promise<string[]> {
  const moved = await move(db, {
    changeCount,
    seen: encodeSeen(rows),
    moves: moves.encode(rows),
    events: events.encode(rows.map((row) => row.event)),
    changed: changedWaits.encode(rows.flatMap((row) => row.waits)),
    signals: changedSignals.encode(rows.flatMap((row) => row.signals)),
  });
  return moved.map(({ id }) => id);
}

const holds = recordset("holds", executions, ["id", "held"]);

export type StoredHold = Seen & RowOf<typeof holds>;

// Lifting a hold does no harm whatever has changed, since a claim decides again.
const isLifted = sql`(e.held is not null and e.id = any(${param("lifted")}::uuid[]))`;

const hold = statement<
  { seen: string; holds: string; lifted: readonly string[]; changeCount: number; now: number },
  { id: string }
>(sql`
  with ${lockUnchanged(isLifted)}, updated as (
    update ${executions} e
    set held = holds.held, owner = null, wake_now = wake_now or (owner is not null and status = 'WAITING'), changed_at = now()
    from ${holds.rows} where e.id = holds.id and e.id in (select id from locked) returning e.id, e.held
  ), kept as (
    -- An early signal's time does not count until the execution runs again.
    update ${inbox} i set keep_ms = expires_at - ${param("now")}, expires_at = null from updated
    where i.execution_id = updated.id and updated.held is not null and not taken and expires_at > ${param("now")})
  select id from updated`);

/** Sets or lifts holds, and takes the executions from a server that has claimed them. Returns the ids that changed. */
export async function writeHolds(
  db: Database,
  changeCount: number,
  rows: readonly StoredHold[],
  now: number,
): Promise<string[]> {
  const lifted = rows.filter((row) => row.held === null).map(({ id }) => id);
  const updated = await hold(db, {
    changeCount,
    now,
    lifted,
    seen: encodeSeen(rows),
    holds: holds.encode(rows),
  });
  return updated.map(({ id }) => id);
}

const lift = statement<{ definitionIds: readonly number[] }>(sql`
  update ${executions} e set held = null, changed_at = now()
  from (
    select id from ${executions} where ${isHeld} and definition_id = any(${param("definitionIds")}::integer[])
    order by id for no key update) available
  where e.id = available.id`);

/** Lifts the holds of the executions whose own graph a worker has again. */
export async function liftHolds(tx: Database, definitionIds: readonly number[]): Promise<void> {
  await lift(tx, { definitionIds });
}
