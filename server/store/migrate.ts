import { randomBytes } from "node:crypto";
import { sql } from "drizzle-orm";
import {
  type Database,
  type OpenDatabase,
  PLANNER_SETTINGS,
  param,
  statement,
  transaction,
} from "./database.js";
import { MIGRATIONS } from "./packaged-files.js";
import { settings } from "./schema.js";
import { hasExited, renewalIsOverdue } from "./servers.js";

const lock = statement(sql`select pg_advisory_xact_lock(hashtext('millrace migrations'))`);
const findMigrationsTable = statement<object, { schema: boolean; migrations: boolean }>(sql`
  select exists (select from pg_namespace where nspname = 'millrace') as schema,
         exists (select from pg_tables where schemaname = 'millrace' and tablename = 'migrations') as migrations`);
const countApplied = statement<object, { count: number }>(sql`select count(*) from millrace.migrations`);
const recordApplied = statement<{ number: number; hash: string }>(
  sql`insert into millrace.migrations (number, hash) values (${param("number")}, ${param("hash")})`,
);

const lockServers = statement(sql`lock table millrace.servers in exclusive mode`);
// Only columns that every stored format has.
const selectLeases = statement<object, { host: string; pid: number; leaseMs: number }>(
  sql`select host, pid, lease_ms as "leaseMs" from millrace.servers where not ${renewalIsOverdue}`,
);

/** An older server would fail on the new tables in the middle of its work. The lock keeps another from registering. */
async function refuseOlderServers(tx: Database, from: number, to: number): Promise<void> {
  await lockServers(tx, {});
  const [server] = (await selectLeases(tx, {})).filter((lease) => !hasExited(lease));
  if (!server) return;
  throw new Error(
    `it must be migrated from stored format ${from} to ${to}, and a server of an older Millrace is still using it ` +
      `(process ${server.pid} on ${server.host.split(" ")[0]}). Stop every older server first. ` +
      `If one has crashed, try again in ${Math.ceil(server.leaseMs / 1000)} s, when its lease has run out`,
  );
}

function refuseNewerFormat(stored: number, known: number): void {
  if (stored <= known) return;
  throw new Error(
    `it was written by a newer Millrace (stored format ${stored}; this one knows up to ${known}). Upgrade Millrace`,
  );
}

/** For a reader that must change nothing, and so cannot migrate. */
export async function requireCurrentFormat({ db }: OpenDatabase): Promise<void> {
  const known = MIGRATIONS.length;
  const [found] = await findMigrationsTable(db, {});
  if (!found?.migrations) throw new Error("no Millrace server has used it yet");
  const stored = (await countApplied(db, {}))[0]?.count ?? 0;
  refuseNewerFormat(stored, known);
  if (stored < known)
    throw new Error(
      `it has stored format ${stored}, and a server of this Millrace has yet to migrate it to ${known}`,
    );
}

/**
 * Applies drizzle-kit's migrations. Drizzle's own migrator takes no lock, so servers that start together
 * would collide, and it does not notice a database that is newer than the code. All happens in one transaction,
 * so a process that is killed part of the way leaves the database as it was.
 */
export async function migrate({ db, exclusive }: OpenDatabase): Promise<void> {
  await transaction(db, async (tx) => {
    await lock(tx, {});
    // Asked first, because `if not exists` needs the right to create even when there is nothing to do.
    const [found] = await findMigrationsTable(tx, {});
    if (!found?.schema) await tx.execute(sql`create schema millrace`);
    if (!found?.migrations) {
      await tx.execute(
        sql`create table millrace.migrations (number integer primary key, hash text not null)`,
      );
    }
    const applied = (await countApplied(tx, {}))[0]?.count ?? 0;
    refuseNewerFormat(applied, MIGRATIONS.length);
    if (applied > 0 && applied < MIGRATIONS.length) {
      if (!exclusive) await refuseOlderServers(tx, applied, MIGRATIONS.length);
      // The usual settings suit statements that probe an index. A migration reads whole tables.
      for (const name of Object.keys(PLANNER_SETTINGS)) {
        if (name.startsWith("enable_")) await tx.execute(sql.raw(`set local ${name} = on`));
      }
      await tx.execute(sql`set local work_mem = '64MB'`);
    }
    for (const [offset, migration] of MIGRATIONS.slice(applied).entries()) {
      for (const text of migration.sql) await tx.execute(sql.raw(text));
      await recordApplied(tx, { number: applied + offset + 1, hash: migration.hash });
    }
    if (applied === 0) await tx.insert(settings).values({ secret: randomBytes(32).toString("base64") });
  });
}
