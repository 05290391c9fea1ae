import { randomBytes } from "node:crypto";
import { fileURLToPath } from "node:url";
import { sql } from "drizzle-orm";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { type Database, given, statement, transaction } from "./database.js";
import { settings } from "./schema.js";

const MIGRATIONS_FOLDER = fileURLToPath(new URL("./migrations", import.meta.url));

const lock = statement(sql`select pg_advisory_xact_lock(hashtext('millrace migrations'))`);
const findLedger = statement<object, { schema: boolean; ledger: boolean }>(sql`
  select exists (select from pg_namespace where nspname = 'millrace') as schema,
         exists (select from pg_tables where schemaname = 'millrace' and tablename = 'migrations') as ledger`);
const countApplied = statement<object, { count: number }>(sql`select count(*) from millrace.migrations`);
const recordApplied = statement<{ number: number; hash: string }>(
  sql`insert into millrace.migrations (number, hash) values (${given("number")}, ${given("hash")})`,
);

/**
 * Applies drizzle-kit's migrations. Drizzle's own migrator takes no lock, so servers that start together
 * would collide, and it does not notice a database that is newer than the code.
 */
export async function migrate(db: Database): Promise<void> {
  const migrations = readMigrationFiles({ migrationsFolder: MIGRATIONS_FOLDER });
  await transaction(db, async (tx) => {
    await lock(tx, {});
    // Asked first, because `if not exists` needs the right to create even when there is nothing to do.
    const [found] = await findLedger(tx, {});
    if (!found?.schema) await tx.execute(sql`create schema millrace`);
    if (!found?.ledger) {
      await tx.execute(
        sql`create table millrace.migrations (number integer primary key, hash text not null)`,
      );
    }
    const applied = (await countApplied(tx, {}))[0]?.count ?? 0;
    if (applied > migrations.length) {
      throw new Error(
        `it was written by a newer Millrace (stored format ${applied}; this one knows up to ${migrations.length}). Upgrade Millrace`,
      );
    }
    for (const [offset, migration] of migrations.slice(applied).entries()) {
      for (const text of migration.sql) await tx.execute(sql.raw(text));
      await recordApplied(tx, { number: applied + offset + 1, hash: migration.hash });
    }
    if (applied === 0) await tx.insert(settings).values({ secret: randomBytes(32).toString("base64") });
  });
}
