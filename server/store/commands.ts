import { and, desc, inArray, lt, sql } from "drizzle-orm";
import { type Database, statement } from "./database.js";
import { recordset } from "./recordset.js";
import { commands } from "./schema.js";

export type CommandRow = typeof commands.$inferSelect;

const sent = recordset("sent", commands, [
  "id",
  "command",
  "sender",
  "namespace",
  "executionId",
  "details",
  "sentAt",
]);
const insert = statement<{ sent: string }>(
  sql`insert into ${commands} (${sent.columns}) select * from ${sent.rows}`,
);

export async function insertCommands(db: Database, rows: readonly CommandRow[]): Promise<void> {
  await insert(db, { sent: sent.encode(rows) });
}

export function readCommands(db: Database, ids: readonly string[]): Promise<CommandRow[]> {
  return db
    .select()
    .from(commands)
    .where(inArray(commands.id, [...ids]));
}

/** Newest first, and only of these namespaces if any are given. */
export function listCommands(
  db: Database,
  within: readonly string[] | undefined,
  limit: number,
  before?: string,
): Promise<CommandRow[]> {
  return db
    .select()
    .from(commands)
    .where(
      and(
        within && inArray(commands.namespace, [...within]),
        before === undefined ? undefined : lt(commands.id, before),
      ),
    )
    .orderBy(desc(commands.id))
    .limit(limit);
}
