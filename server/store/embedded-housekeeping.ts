import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { type Database, statement } from "./database.js";
import { analyze, readTableSizes } from "./statistics.js";

// A statement blocks the process, so housekeeping is done often and in small amounts.
const CHECK_MS = 1000;
// A table is vacuumed once this many rows were added or became dead, and a small one sooner.
const MOST_ROWS = 10_000;
const FEWEST_DEAD_ROWS = 500;
// PostgreSQL's counts of rows are lost in a crash. Until a table's next vacuum, its pages are counted too.
const MOST_UNVACUUMED_PAGES = 1000;
// Transaction ids and multixact ids wrap around at an age of 2^31.
const OLDEST_ID_AGE = 10_000_000;
// How much of the write-ahead log is kept on disk, and replayed after a crash.
const CHECKPOINT_BYTES = 32 * 1024 * 1024;

// The second call brings the counts of rows up to date for the statements that follow.
const selectLogPosition = statement<object, { position: string }>(
  sql`select pg_current_wal_insert_lsn()::text as position, pg_stat_force_next_flush()`,
);

// Includes the catalogs, and the TOAST tables that hold large values.
const selectDueTables = statement<object, { name: string }>(
  sql.raw(`
  select oid::regclass::text as name from pg_class
  where relkind in ('r', 't', 'm') and (
    pg_stat_get_dead_tuples(oid) > least(${FEWEST_DEAD_ROWS} + reltuples / 10, ${MOST_ROWS})
    or pg_stat_get_ins_since_vacuum(oid) > ${MOST_ROWS}
    or greatest(age(relfrozenxid), mxid_age(relminmxid)) > ${OLDEST_ID_AGE}
    or case when pg_stat_get_vacuum_count(oid) = 0 and pg_stat_get_tuples_inserted(oid) > 0
      then pg_relation_size(oid) / 8192 - relallvisible > ${MOST_UNVACUUMED_PAGES} end)`),
);

const selectClusterState = statement<object, { hasOldIds: boolean; hasLongLog: boolean }>(
  sql.raw(`
  select pg_current_wal_insert_lsn() - redo_lsn > ${CHECKPOINT_BYTES} as "hasLongLog",
    (select max(greatest(age(datfrozenxid), mxid_age(datminmxid))) from pg_database) > ${OLDEST_ID_AGE} as "hasOldIds"
  from pg_control_checkpoint()`),
);

// PGlite cannot connect to the template databases to vacuum them. `initdb` froze all their rows, and nothing writes
// to them, so they hold no id and any value is true of them.
const advanceTemplates = statement(sql`
  update pg_database set datfrozenxid = pg_current_xact_id()::xid,
    datminmxid = (select next_multixact_id from pg_control_checkpoint())
  where datname in ('template0', 'template1')`);

const doublings = (pages: number): number => Math.floor(Math.log2(pages));

/** `name` has its schema, and is quoted where needed. */
async function vacuum(db: Database, name: string): Promise<void> {
  const size = (await readTableSizes(db)).find((table) => `millrace.${table.name}` === name);
  // Freezing at once lets every later vacuum skip the pages that have not changed.
  await db.execute(sql.raw(`vacuum (freeze, process_toast false, skip_database_stats) ${name}`));
  // A vacuum records the table's size, so the engine no longer sees that it has grown since it was analyzed.
  if (!size || doublings(size.pages) <= doublings(size.knownPages)) return;
  await yieldToEventLoop();
  await analyze(db, size.name);
}

async function keepHouse(db: Database): Promise<void> {
  for (const { name } of await selectDueTables(db, {})) {
    // One table that cannot be vacuumed must not prevent the rest.
    await vacuum(db, name).catch(() => {});
    await yieldToEventLoop();
  }
  const [state] = await selectClusterState(db, {});
  if (state?.hasLongLog || state?.hasOldIds) await db.execute(sql`checkpoint`);
  if (!state?.hasOldIds) return;
  await advanceTemplates(db, {});
  await db.execute(sql`vacuum (only_database_stats)`);
}

/**
 * Does the work of autovacuum and the checkpointer, which PGlite lacks, until the returned function is called. While
 * nothing is written, it only reads the position of the log.
 */
export function startHousekeeping(db: Database): () => void {
  let lastPosition: string | undefined;
  let isBusy = false;
  const check = async (): Promise<void> => {
    const [log] = await selectLogPosition(db, {});
    if (log?.position === lastPosition) return;
    lastPosition = log?.position;
    await keepHouse(db);
  };
  const timer = setInterval(async () => {
    if (isBusy) return;
    isBusy = true;
    // What makes this fail, such as a full disk, also fails the next commit, which reports it.
    await check().catch(() => {});
    isBusy = false;
  }, CHECK_MS);
  return () => clearInterval(timer);
}
