import { and, eq, type SQL, sql } from "drizzle-orm";
import { type Database, param, statement, unindexed } from "./database.js";
import { withDescendants } from "./descendants.js";
import { answerIn } from "./inbox.js";
import { isUnfinished, setWakeNow, takesSignals } from "./lifecycle.js";
import { executions, inbox, type SignalContent, treeSignals, waits } from "./schema.js";
import type { WaitRow } from "./waits.js";

export type TreeSignal = typeof treeSignals.$inferSelect;

const isUntaken = sql`coalesce(taken_by, '') = ''`;

export function keepsSignals(firstId: SQL): SQL {
  return sql`exists (select from ${treeSignals} where first_id = ${firstId} and ${isUntaken})`;
}

/** How much a line of executions keeps. */
export interface KeptAmount {
  readonly count: number;
  readonly bytes: number;
}

const lockTarget = statement<{ id: string }, object>(sql`
  update ${executions} set inbox_count = inbox_count + 1
  where id = ${param("id")} and ${takesSignals} and not cancel_requested returning 1`);

const selectAmount = statement<{ firstId: string }, KeptAmount>(sql`
  select count(*)::integer as count, coalesce(sum(octet_length(content)), 0)::integer as bytes
  from ${treeSignals} where first_id = ${param("firstId")} and ${isUntaken}`);

/** Makes senders take turns until the transaction ends. Returns undefined if the execution no longer takes signals. */
export async function lockForTreeSignal(
  tx: Database,
  id: string,
  firstId: string,
): Promise<KeptAmount | undefined> {
  return (await lockTarget(tx, { id })).length > 0 ? (await selectAmount(tx, { firstId }))[0] : undefined;
}

export async function insertTreeSignal(tx: Database, signal: Omit<TreeSignal, "takenBy">): Promise<void> {
  await tx.insert(treeSignals).values(signal);
}

/** The signal with this idempotency key that was sent to this line or, with `inAnyLine`, that another has taken. */
export async function findTreeSignal(
  db: Database,
  seriesKey: string,
  firstId: string,
  inAnyLine = false,
): Promise<string | undefined> {
  const rows = await db
    .select({ id: treeSignals.id })
    .from(treeSignals)
    .where(
      and(
        eq(treeSignals.seriesKey, seriesKey),
        unindexed(sql`(${inAnyLine} and taken_by is not null) or first_id = ${firstId}`),
      ),
    );
  return rows[0]?.id;
}

/** The first ids of the lines of the execution `id` and of its ancestors. */
const ownLines = sql`array(
  with recursive above as (
    select id, first_id, parent_id from ${executions} where id = ${param("id")}
    union all
    select e.id, e.first_id, e.parent_id from above join ${executions} e on e.id = above.parent_id)
  select coalesce(first_id, id) from above)`;

const inLines = sql`first_id = any(${ownLines}) and name = ${param("name")}`;

type Taking = { readonly id: string; readonly name: string; readonly key: string };

// The last condition keeps a server whose lease was revoked from taking any.
const take = statement<Taking>(sql`
  update ${treeSignals} set taken_by = ${param("key")} where ${inLines} and ${isUntaken}
    and exists (select from ${executions} where id = ${param("id")} and ${unindexed(sql`ended_at is null`)})`);

const selectTaken = statement<Taking, { content: string }>(sql`
  select content from ${treeSignals} where ${inLines} and coalesce(taken_by, '') = ${param("key")} order by id`);

/** Takes the signals that an execution and its ancestors keep. Returns all that this key has taken, oldest first. */
export async function takeTreeSignals(db: Database, taking: Taking): Promise<SignalContent[]> {
  const values = { ...taking, name: JSON.stringify(taking.name) };
  await take(db, values);
  return (await selectTaken(db, values)).map(({ content }) => JSON.parse(content));
}

// A delivery's key begins with the id of its execution, or of one of that one's origins.
const giveBack = statement<{ id: string }>(sql`${withDescendants(param("id"), sql`true`)}
  update ${treeSignals} set taken_by = null
  where first_id = any(${ownLines}) and left(taken_by, 36) = any(array(select id::text from tree))`);

/** The signals that an execution or its descendants have taken with `takeSignals` can be taken again. */
export async function giveBackTreeSignals(db: Database, id: string): Promise<void> {
  await giveBack(db, { id });
}

const selectOldest = statement<
  { id: string; names: readonly string[] },
  Record<"firstId" | "id" | "name" | "content", string>
>(sql`
  select first_id as "firstId", id, name, content from ${treeSignals}
  where first_id = any(${ownLines}) and ${isUntaken} and name = any(${param("names")}::text[]) order by id limit 1`);

/** The oldest signal with one of these names that an execution or one of its ancestors keeps. */
export async function findOldestTreeSignal(
  db: Database,
  id: string,
  names: readonly string[],
): Promise<Pick<TreeSignal, "firstId" | "id" | "name" | "content"> | undefined> {
  const [row] = await selectOldest(db, { id, names: names.map((name) => JSON.stringify(name)) });
  return row && { ...row, name: JSON.parse(row.name), content: JSON.parse(row.content) };
}

interface Answering extends Pick<WaitRow, "executionId" | "node"> {
  readonly waitId: string;
  readonly firstId: string;
  readonly id: string;
  readonly content: string;
  readonly answer: string;
}

const answer = statement<Answering, object>(sql`
  with target as (
    select id from ${executions} where id = ${param("executionId")} and ${takesSignals} for no key update),
  kept as (
    select * from ${treeSignals} where first_id = ${param("firstId")} and id = ${param("id")} and ${unindexed(isUntaken)}
      and exists (select from target) for no key update),
  answered as (
    update ${waits} set open = false, answered = true, answer = ${param("answer")}
    where execution_id = (select id from target) and node = ${param("node")} and id = ${param("waitId")}
      and ${unindexed(sql`open`)} and exists (select from kept) returning id, node),
  taken as (
    update ${treeSignals} s set taken_by = answered.id::text from kept, answered where (s.first_id, s.id) = (kept.first_id, kept.id)),
  woken as (
    update ${executions} e set inbox_count = inbox_count + 1, ${setWakeNow}
    where id = (select id from target) and exists (select from answered) returning id, inbox_count)
  insert into ${inbox} (execution_id, number, kind, node, name, subject_id, content, sent_at)
  select woken.id, woken.inbox_count, 'signal', answered.node, kept.name, answered.id, ${param("content")}, kept.sent_at
  from woken, answered, kept returning 1`);

/** Answers an open wait with a kept signal. Returns false, and writes nothing, if either has been taken. */
export async function answerWithTreeSignal(
  db: Database,
  { executionId, node, id: waitId }: Pick<WaitRow, "executionId" | "node" | "id">,
  { firstId, id, name, content }: Pick<TreeSignal, "firstId" | "id" | "name" | "content">,
): Promise<boolean> {
  const encoded = {
    content: JSON.stringify(content),
    answer: JSON.stringify(answerIn({ name, content })),
  };
  return (await answer(db, { executionId, node, waitId, firstId, id, ...encoded })).length > 0;
}

/** The names of the signals that a line keeps, oldest first. */
export async function listUntakenNames(db: Database, firstId: string): Promise<string[]> {
  const rows = await db
    .select({ name: treeSignals.name })
    .from(treeSignals)
    .where(and(eq(treeSignals.firstId, firstId), isUntaken))
    .orderBy(treeSignals.id);
  return rows.map(({ name }) => name);
}

const RECENT_GENERATIONS = sql.raw("16");
const isRecent = sql`(${isUnfinished} or ended_at > ${param("since")})`;

// A child that was answered a moment ago may have ended since, and its parent may have continued as new.
const selectAnySent = statement<{ firstId: string; name: string; since: number }, object>(sql`
  select from ${executions} line where id = any(${param("firstId")}::uuid || array(
      select id from ${executions} where first_id = ${param("firstId")} order by id desc limit ${RECENT_GENERATIONS}))
    and ${unindexed(isRecent)} and exists (${withDescendants(sql`line.id`, isRecent)}
      select from tree join ${inbox} on execution_id = tree.id
      where kind = 'signal' and name = ${param("name")} and sent_at > ${param("since")})`);

/** Whether a line of executions, or a descendant, was sent a signal with this name after `since`. */
export async function wasSignalledInTree(
  db: Database,
  firstId: string,
  name: string,
  since: number,
): Promise<boolean> {
  return (await selectAnySent(db, { firstId, name: JSON.stringify(name), since })).length > 0;
}
