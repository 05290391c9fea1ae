import { and, desc, eq, inArray, lt, sql } from "drizzle-orm";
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

export interface CommandSearch {
  readonly executionId?: string;
  /** Confines the answer to these namespaces. */
  readonly within?: readonly string[];
}

/** Newest first. */
export function listCommands(
  db: Database,
  { executionId, within }: CommandSearch,
  limit: number,
  before?: string,
): Promise<CommandRow[]> {
  return db
    .select()
    .from(commands)
    .where(
      and(
        executionId === undefined ? undefined : eq(commands.executionId, executionId),
        within && inArray(commands.namespace, [...within]),
        before === undefined ? undefined : lt(commands.id, before),
      ),
    )
    .orderBy(desc(commands.id))
    .limit(limit);
}
