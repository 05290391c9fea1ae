import { getTableColumns, gt, inArray, max, sql } from "drizzle-orm";
import type { Limits } from "../../sdk/model/limits.js";
import { type CommandRow, insertCommands } from "./commands.js";
import { type Database, param, transaction } from "./database.js";
import { lockQueue } from "./queue.js";
import { type CallerSchemas, definitions, settings } from "./schema.js";

export type DefinitionRow = typeof definitions.$inferSelect;
export type NewDefinition = Omit<DefinitionRow, "id" | "schemas" | "changeCount"> & {
  /** Left out for plain JSON, which must not wipe what the same version's code declared. */
  readonly schemas?: CallerSchemas;
};

const { definition, schemas, functions, ...others } = getTableColumns(definitions);
const versionColumns = {
  ...others,
  hasFunctions: sql<boolean>`${functions} <> '[]'`,
  hasInputSchema: sql<boolean>`not starts_with(${schemas}, '{"input":null')`,
};

/** A version without its graph. */
export type StoredVersion = Pick<DefinitionRow, keyof typeof others> &
  Record<"hasFunctions" | "hasInputSchema", boolean>;

/** Takes the lock under which workflows, servers' code and limits change. Returns the settings' new `changeCount`. */
export async function countChange(tx: Database): Promise<number> {
  const [row] = await tx
    .update(settings)
    .set({ changeCount: sql`${settings.changeCount} + 1` })
    .returning({ changeCount: settings.changeCount });
  return row?.changeCount ?? 0;
}

/** Descriptions and schemas are no part of a version. With `replaces`, they replace those that it is stored with. */
export async function storeDefinition(
  tx: Database,
  row: NewDefinition,
  { changeCount, replaces }: { changeCount: number; replaces: boolean },
): Promise<StoredVersion> {
  const newDefinition = replaces ? sql`excluded.definition` : sql`${definition}`;
  const newSchemas = replaces && row.schemas ? sql`excluded.schemas` : sql`${schemas}`;
  const isSame = sql`(${definition}, ${schemas}) = (${newDefinition}, ${newSchemas})`;
  const [stored] = await tx
    .insert(definitions)
    .values({ ...row, changeCount, schemas: row.schemas ?? { input: null, signals: {} } })
    .onConflictDoUpdate({
      target: [definitions.namespace, definitions.workflowId, definitions.version],
      set: {
        definition: newDefinition,
        schemas: newSchemas,
        changeCount: sql`case when ${isSame} then ${definitions.changeCount} else excluded.change_count end`,
      },
    })
    .returning(versionColumns);
  return stored as StoredVersion;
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

export async function newestVersionId(db: Database): Promise<number> {
  return (await db.select({ id: max(definitions.id) }).from(definitions))[0]?.id ?? 0;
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
