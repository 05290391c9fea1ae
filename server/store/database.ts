import { type Query as Compiled, type SQL, sql } from "drizzle-orm";
import { type PgDatabase, PgDialect, type PgQueryResultHKT } from "drizzle-orm/pg-core";

/** A connection pool, or a transaction on one. */
export type Database = PgDatabase<PgQueryResultHKT>;

/** An open database. Only the way it was opened differs between PostgreSQL and the embedded one. */
export interface OpenDatabase {
  readonly db: Database;
  /** For the group commit alone, so that it never queues behind a reader. */
  readonly commitDb: Database;
  /** Where it is, in words and without a password. */
  readonly description: string;
  /** Whether this process is the only one that can have it open. */
  readonly exclusive: boolean;
  /** Renews the server's lease until the returned function is called, and reports what keeps it from that. */
  keepLease(serverId: string, leaseMs: number, onError: (error: unknown) => void): () => void;
  /** Receives other servers' notifications. Any of them may be lost. */
  listen(receive: (notification: string) => void): void;
  close(): Promise<void>;
}

export const NOTIFY_CHANNEL = "millrace";

/** Has every server poll, once the transaction that calls it has committed. */
export const WORK_NOTIFICATION: SQL = sql.raw(
  `pg_notify('${NOTIFY_CHANNEL}', '${JSON.stringify({ from: "transaction", work: true, changed: [] })}')`,
);

/**
 * Every statement of ours probes an index. The planner cannot see how few rows a batch holds, and would often
 * choose to read a whole table instead.
 */
export const PLANNER_SETTINGS = {
  jit: "off",
  enable_seqscan: "off",
  enable_bitmapscan: "off",
  enable_hashjoin: "off",
  enable_mergejoin: "off",
} as const;

export const CASING = "snake_case";

const dialect = new PgDialect({ casing: CASING });

/** A named parameter, whose value is passed when the statement runs. */
export const param = sql.placeholder;

/** Compiles SQL once and runs it prepared, which is about five times faster than `db.execute`. */
export function statement<Values extends object, Row = never>(
  text: SQL,
): (db: Database, values: Values) => Promise<Row[]> {
  const query = compileSql(text);
  const prepared = preparedQuery((db) => db._.session.prepareQuery(query, undefined, "statement", false));
  return async (db, values) => {
    const result = (await prepared(db).execute(values as Record<string, unknown>)) as Row[] | { rows: Row[] };
    return Array.isArray(result) ? result : result.rows;
  };
}

/** The text and parameters of a statement that runs on a connection which is not ours. */
export function compileSql(text: SQL): Compiled {
  return dialect.sqlToQuery(text);
}

/** Prepares a query builder: `build` runs once for each database. */
export function preparedQuery<Query>(build: (db: Database) => Query): (db: Database) => Query {
  const built = new WeakMap<Database, Query>();
  return (db) => built.get(db) ?? (built.set(db, build(db)).get(db) as Query);
}

export const IDLE_IN_TRANSACTION_MS = 5000;

const limitIdleTime = statement(
  sql.raw(`set local idle_in_transaction_session_timeout = ${IDLE_IN_TRANSACTION_MS}`),
);

/** A transaction that the database ends if this process stalls in it, so that its locks hold up no peer for long. */
export function transaction<Result>(db: Database, work: (tx: Database) => Promise<Result>): Promise<Result> {
  return db.transaction(async (tx) => {
    await limitIdleTime(tx, {});
    return work(tx);
  });
}

const planEachTime = statement(sql`set local plan_cache_mode = force_custom_plan`);

/** For a caller's search, whose best index depends on what is asked for. All else reuses one plan. */
export function searching<Result>(
  db: Database,
  search: (tx: Database) => PromiseLike<Result>,
): Promise<Result> {
  return db.transaction(async (tx) => {
    await planEachTime(tx, {});
    return search(tx);
  });
}

/**
 * Hides a condition from the planner, for rows that are found by their key. If its statistics show no row that meets
 * the condition, the planner would otherwise scan the whole partial index on it, however large that has grown.
 */
export function unindexed(condition: SQL): SQL {
  return sql`coalesce(${condition}, false)`;
}

/** Sorts before every id, so a scan in order of id can begin after it. */
export const FIRST_ID = "00000000-0000-0000-0000-000000000000";
export const LAST_ID = "ffffffff-ffff-ffff-ffff-ffffffffffff";
