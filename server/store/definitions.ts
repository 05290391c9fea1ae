import { and, eq, getTableColumns, gt, inArray, sql } from "drizzle-orm";
import { type ChildCall, childCalls } from "../../sdk/format/references.js";
import type { Limits } from "../../sdk/model/limits.js";
import { type CommandRow, insertCommands } from "./commands.js";
import { type Database, param, transaction } from "./database.js";
import { lockQueue } from "./queue.js";
import { type CallerSchemas, definitions, settings } from "./schema.js";

export type DefinitionRow = typeof definitions.$inferSelect;
export type NewDefinition = Omit<DefinitionRow, "id" | "schemas" | "changeCount" | "wasServed"> & {
  /** Left out for JSON from the API, which stands for whatever code has that version. */
  readonly schemas?: CallerSchemas;
};

/** A graph as a server has it in memory. */
export type GraphRow = Omit<DefinitionRow, "changeCount" | "wasServed">;

const { definition, schemas, functions, ...others } = getTableColumns(definitions);
const versionColumns = {
  ...others,
  hasFunctions: sql<boolean>`${functions} <> '[]'`,
  mayTakeSignals: sql<boolean>`strpos(${definition}, '"TAKE_SIGNALS"') > 0`,
  hasInputSchema: sql<boolean>`not starts_with(${schemas}, '{"input":null')`,
  calls:
    sql`case when ${functions} = '[]' and strpos(${definition}, '"SUB_WORKFLOW"') > 0 then ${definition} end`.mapWith(
      (text: string) => childCalls(JSON.parse(text)),
    ),
};

/** A version without its graph. */
export type StoredVersion = Pick<DefinitionRow, keyof typeof others> &
  Record<"hasFunctions" | "hasInputSchema" | "mayTakeSignals", boolean> & {
    /** If it has no functions: the children that it starts, if any. */
    readonly calls: readonly ChildCall[] | null;
  };

/** Takes the lock under which workflows, servers' code and limits change. Returns the settings' new `changeCount`. */
export async function countChange(tx: Database): Promise<number> {
  const [row] = await tx
    .update(settings)
    .set({ changeCount: sql`${settings.changeCount} + 1` })
    .returning({ changeCount: settings.changeCount });
  return row?.changeCount ?? 0;
}

/** The graphs that have this version, oldest first. */
export function readByVersion(
  db: Database,
  { namespace, workflowId, version }: NewDefinition,
): Promise<DefinitionRow[]> {
  return db
    .select()
    .from(definitions)
    .where(
      and(
        eq(definitions.namespace, namespace),
        eq(definitions.workflowId, workflowId),
        eq(definitions.version, version),
      ),
    )
    .orderBy(definitions.id);
}

export async function insertDefinition(tx: Database, row: typeof definitions.$inferInsert): Promise<number> {
  const [inserted] = await tx.insert(definitions).values(row).returning({ id: definitions.id });
  return inserted?.id as number;
}

export async function updateDefinition(
  tx: Database,
  id: number,
  changes: Pick<DefinitionRow, "definition" | "schemas" | "changeCount">,
): Promise<void> {
  await tx.update(definitions).set(changes).where(eq(definitions.id, id));
}

/** The versions that were stored or changed after the settings had this `changeCount`. */
export function listChangedVersions(db: Database, changeCount: number): Promise<StoredVersion[]> {
  return db.select(versionColumns).from(definitions).where(gt(definitions.changeCount, changeCount));
}

export function readVersions(db: Database, ids: readonly number[]): Promise<StoredVersion[]> {
  return db
    .select(versionColumns)
    .from(definitions)
    .where(sql`id = any(${param("ids")}::integer[])`)
    .execute({ ids });
}

export async function markServed(tx: Database, ids: readonly number[]): Promise<void> {
  await tx
    .update(definitions)
    .set({ wasServed: true })
    .where(sql`id = any(${param("ids")}::integer[]) and not was_served`)
    .execute({ ids });
}

export function readDefinitions(db: Database, ids: readonly number[]): Promise<DefinitionRow[]> {
  return db
    .select()
    .from(definitions)
    .where(inArray(definitions.id, [...ids]));
}

export async function readSettings(db: Database): Promise<typeof settings.$inferSelect> {
  return (await db.select().from(settings))[0] as typeof settings.$inferSelect;
}

/** Merges these limits into the stored ones. Returns the settings' new `changeCount`. */
export function storeLimits(
  db: Database,
  changed: Partial<Limits>,
  commands: readonly CommandRow[],
): Promise<number> {
  return transaction(db, async (tx) => {
    const { limits } = await lockQueue(tx);
    await tx.update(settings).set({ limits: { ...limits, ...changed } });
    await insertCommands(tx, commands);
    return countChange(tx);
  });
}

export async function storeServerLimits(tx: Database, serverLimits: Partial<Limits>): Promise<number> {
  await tx.update(settings).set({ serverLimits });
  return countChange(tx);
}
