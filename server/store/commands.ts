import { and, desc, inArray, lt, sql } from "drizzle-orm";
import { type Database, statement } from "./database.js";
import { recordset } from "./recordset.js";
import { commands } from "./schema.js";

export type CommandRow = typeof commands.$inferSelect;

export const recordedCommands = recordset("recorded", commands, [
  "id",
  "command",
  "sender",
  "namespace",
  "executionId",
  "details",
  "sentAt",
]);
export const insertRecorded = sql`insert into ${commands} (${recordedCommands.columns}) select * from ${recordedCommands.rows}`;
const insert = statement<{ recorded: string }>(insertRecorded);

export async function insertCommands(db: Database, rows: readonly CommandRow[]): Promise<void> {
  if (rows.length > 0) await insert(db, { recorded: recordedCommands.encode(rows) });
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
