import { type SQL, sql } from "drizzle-orm";
import { afterAll, beforeAll, expect, test } from "vitest";
import * as model from "../../sdk/model/lifecycle.js";
import { type OpenDatabase, statement } from "../../server/store/database.js";
import * as store from "../../server/store/lifecycle.js";
import { openDatabase } from "../../server/store/open.js";
import { eachDatabase } from "../support/databases.js";

const ID = "'00000000-0000-7000-8000-000000000001'::uuid";
/** The value that each column has when it is set. Otherwise it is null or false. */
const COLUMNS = {
  owner: ID,
  ended_at: "1",
  wake_at: "1",
  slot_queue: "'queue'",
  awaits: "'time'",
  continued_as_id: ID,
  parent_id: ID,
  root_id: ID,
  awaits_fork_copy: "true",
  cancel_requested: "true",
  wake_now: "true",
  needs_cleanup: "true",
};
type Column = keyof typeof COLUMNS;
type Row = Record<Column, boolean> & { id: string; status: model.ExecutionStatus; accepted: boolean };

const names = Object.keys(COLUMNS) as Column[];
const storedValue = (name: Column) =>
  COLUMNS[name] === "true" ? `c.${name}` : `case when c.${name} then ${COLUMNS[name]} end`;
const CREATE_COMBINATIONS = `create table combinations as select gen_random_uuid() as id, *
  from unnest('{${model.EXECUTION_STATUSES},UNKNOWN}'::text[]) status,
  ${names.map((name) => `unnest('{f,t}'::boolean[]) ${name}`)}`;
// A copy of the migrated table, with its constraints and without its indexes.
const CREATE_COPY =
  "create table accepted (like millrace.executions including constraints including defaults)";
const INSERT_EACH = `do $$ declare c record; begin for c in select * from combinations loop begin
  insert into accepted (id, definition_id, namespace, workflow_id, version, priority, input, created_at, status, ${names})
  values (c.id, 1, '', '', '', 0, '{}', 0, c.status, ${names.map(storedValue)});
  exception when check_violation then null; end; end loop; end $$`;

const isLive = (row: Row) => ["QUEUED", "RUNNING", "WAITING"].includes(row.status);
const isUnclaimed = (row: Row) => row.status === "QUEUED" && !row.owner;
const isHeldBack = (row: Row) => row.slot_queue || row.awaits_fork_copy || row.awaits;
const hasContinuedAsNew = (row: Row) => row.status === "SUCCESS" && row.continued_as_id;

const STATES: Record<string, (row: Row) => boolean> = {
  "awaiting its copy": (row) => isUnclaimed(row) && row.awaits_fork_copy,
  delayed: (row) => isUnclaimed(row) && row.awaits,
  "awaiting a slot": (row) => isUnclaimed(row) && row.slot_queue,
  ready: (row) => isUnclaimed(row) && !isHeldBack(row),
  claimed: (row) => row.status === "QUEUED" && row.owner,
  running: (row) => row.status === "RUNNING" && row.owner,
  idle: (row) => row.status === "WAITING" && row.owner,
  parked: (row) => row.status === "WAITING" && !row.owner,
  "awaiting a resume": (row) => row.status === "ABORTED" && !row.continued_as_id,
  ended: (row) => !isLive(row) && row.ended_at && (row.status !== "ABORTED" || row.continued_as_id),
};

const IMPOSSIBLE: Record<string, (row: Row) => boolean> = {
  "an unknown status": (row) => !model.EXECUTION_STATUSES.includes(row.status),
  "a live execution with an end time": (row) => isLive(row) && row.ended_at,
  "an ended execution without an end time": (row) => !isLive(row) && !row.ended_at,
  "an ended execution with an owner": (row) => !isLive(row) && row.owner,
  "a running execution without an owner": (row) => row.status === "RUNNING" && !row.owner,
  "delayed, or awaiting a slot or a copy, once claimed or begun": (row) =>
    isHeldBack(row) && !isUnclaimed(row),
  "a wake time unless parked": (row) => row.wake_at && (row.status !== "WAITING" || row.owner),
  "cleanup of a live or aborted execution": (row) =>
    row.needs_cleanup && (isLive(row) || row.status === "ABORTED"),
  "news for an ended execution": (row) => row.wake_now && !isLive(row),
  "a cancel request after an end other than an abort or continueAsNew": (row) =>
    row.cancel_requested && !isLive(row) && row.status !== "ABORTED" && !hasContinuedAsNew(row),
  "a parent without a root, or a root without a parent": (row) => row.parent_id !== row.root_id,
};

const PREDICATES: [string, SQL, (fields: model.LifecycleFields) => boolean][] = [
  ["isLive", store.isLive, ({ status }) => !model.hasEnded(status)],
  ["awaitsResume", store.awaitsResume, model.awaitsResume],
  ["isUnfinished", store.isUnfinished, model.isUnfinished],
  ["takesSignals", store.takesSignals, model.takesSignals],
];

const isUnfinished = (row: Row) => isLive(row) || (row.status === "ABORTED" && !row.continued_as_id);

/** The predicates that the model has no counterpart of. */
const STORE_PREDICATES: [string, SQL, (row: Row) => boolean][] = [
  ["isReady", store.isReady, (row) => isUnclaimed(row) && !row.slot_queue && !row.awaits],
  [
    "holdsServerSlot",
    store.holdsServerSlot,
    (row) => isLive(row) && !row.slot_queue && !row.awaits && !row.parent_id,
  ],
  ["holdsKey", store.holdsKey, (row) => isUnfinished(row) || (hasContinuedAsNew(row) && row.needs_cleanup)],
];

eachDatabase((database) => {
  let connection: OpenDatabase;
  let rows: readonly Row[];
  let accepted: Row[];
  const run = <Result>(query: SQL) => statement<object, Result>(query)(connection.db, {});

  beforeAll(async () => {
    connection = await openDatabase(await database.create());
    for (const text of [CREATE_COMBINATIONS, CREATE_COPY, INSERT_EACH]) await run(sql.raw(text));
    rows = await run<Row>(sql`select *, id in (select id from accepted) as accepted from combinations`);
    accepted = rows.filter((row) => row.accepted);
  });
  afterAll(() => connection.close());

  test.each(Object.entries(STATES))("the constraints accept the state: %s", (_, isInState) => {
    expect(accepted.some(isInState)).toBe(true);
  });

  test.each(Object.entries(IMPOSSIBLE))("the constraints refuse %s", (_, applies) => {
    expect(rows.some(applies)).toBe(true);
    expect(accepted.find(applies)).toBeUndefined();
  });

  test("the constraints refuse nothing else", () => {
    const refused = rows.filter((row) => !row.accepted);
    expect(refused.find((row) => !Object.values(IMPOSSIBLE).some((applies) => applies(row)))).toBeUndefined();
  });

  test("an accepted row is in one state, unless it is queued for several reasons", () => {
    const statesOf = (row: Row) => Object.keys(STATES).filter((name) => STATES[name]?.(row));
    const found = new Set(accepted.map((row) => statesOf(row).join(", ")));
    const several = [
      "awaiting its copy, delayed",
      "awaiting its copy, awaiting a slot",
      "delayed, awaiting a slot",
      "awaiting its copy, delayed, awaiting a slot",
    ];
    expect(found).toEqual(new Set([...Object.keys(STATES), ...several]));
  });

  async function expectSelected(condition: SQL, holds: (row: Row) => boolean) {
    const found = await run<{ id: string }>(sql`select id from accepted where ${condition}`);
    expect(found.map(({ id }) => id).sort()).toEqual(
      accepted
        .filter(holds)
        .map(({ id }) => id)
        .sort(),
    );
  }

  test.each(PREDICATES)("%s agrees with the model", (_, condition, holds) =>
    expectSelected(condition, ({ status, continued_as_id }) =>
      holds({ status, continuedAsId: continued_as_id ? "successor" : null }),
    ),
  );

  test.each(STORE_PREDICATES)("%s holds in the states that it is meant for", (_, condition, holds) =>
    expectSelected(condition, holds),
  );

  test("a finished execution holds its key only while its undo is pending, running or held", async () => {
    const statuses = sql.raw(`'{${model.UNDO_STATUSES},DEFERRED,HANDED_OVER}'::text[]`);
    const holders = await run<{ undo_status: string }>(sql`select undo_status
      from (select status, ended_at, continued_as_id, needs_cleanup from accepted where status = 'FAILURE' limit 1) e,
        unnest(${statuses}) undo_status
      where ${store.holdsKey}`);
    expect(holders.map((row) => row.undo_status).sort()).toEqual(["HELD", "PENDING", "RUNNING"]);
  });
});
