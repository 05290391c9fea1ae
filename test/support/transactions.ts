import { drizzle as drizzleOnPg } from "drizzle-orm/node-postgres";
import { drizzle } from "drizzle-orm/postgres-js";
import { CompiledQuery, Kysely, PostgresDialect } from "kysely";
import type { Transaction } from "millrace";
import pg from "pg";
import postgres from "postgres";

type Work = (tx: Transaction) => Promise<unknown>;

/** A user's own connections, through each driver. `run` commits unless its work throws. */
export function driversOn(url: string) {
  const sql = postgres(url, { transform: postgres.camel, onnotice() {} });
  const ofDrizzle = drizzle(url);
  const pool = new pg.Pool({ connectionString: url });
  const kysely = new Kysely({ dialect: new PostgresDialect({ pool }) });
  const run = {
    "postgres.js": (work: Work) => sql.begin(work),
    Drizzle: (work: Work) => ofDrizzle.transaction(work),
    "Drizzle on node-postgres": (work: Work) => drizzleOnPg(pool).transaction(work),
    Kysely: (work: Work) =>
      kysely
        .transaction()
        .execute((tx) => work({ query: (text, values) => tx.executeQuery(CompiledQuery.raw(text, values)) })),
    async "node-postgres"(work: Work) {
      const client = await pool.connect();
      try {
        await client.query("begin");
        const result = await work(client);
        await client.query("commit");
        return result;
      } catch (error) {
        await client.query("rollback");
        throw error;
      } finally {
        client.release();
      }
    },
  };
  return {
    sql,
    pool,
    ofDrizzle,
    run,
    close: () => Promise.all([sql.end(), ofDrizzle.$client.end(), pool.end()]),
  };
}

export const DRIVERS = [
  "postgres.js",
  "Drizzle",
  "Drizzle on node-postgres",
  "node-postgres",
  "Kysely",
] as const;
