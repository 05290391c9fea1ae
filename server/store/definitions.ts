import { and, eq, getTableColumns, inArray, sql } from "drizzle-orm";
import type { Schedule } from "../../sdk/format/definition.js";
import type { Limits } from "../../sdk/model/limits.js";
import { type CommandRow, insertCommands } from "./commands.js";
import { type Database, transaction } from "./database.js";
import { lockQueue } from "./queue.js";
import { replaceSchedules } from "./schedules.js";
import { type CallerSchemas, definitions, settings, workflows } from "./schema.js";

export type DefinitionRow = typeof definitions.$inferSelect;
export type NewDefinition = Omit<DefinitionRow, "id" | "schemas"> & {
  readonly current: boolean;
  /** Left out for plain JSON, which must not wipe what the same version's code declared. */
  readonly schemas?: CallerSchemas;
};

const { definition, schemas, ...versionColumns } = getTableColumns(definitions);

/** A version without its graph. */
export type StoredVersion = Omit<DefinitionRow, "definition" | "schemas"> & { readonly current: boolean };

async function countChange(tx: Database): Promise<number> {
  const [row] = await tx
    .update(settings)
    .set({ changeCount: sql`${settings.changeCount} + 1` })
    .returning({ changeCount: settings.changeCount });
  return row?.changeCount ?? 0;
}

async function readCurrentSchedules(
  tx: Database,
  { namespace, workflowId }: Pick<DefinitionRow, "namespace" | "workflowId">,
): Promise<readonly Schedule[] | undefined> {
  const [row] = await tx
    .select({ definition })
    .from(workflows)
    .innerJoin(definitions, eq(definitions.id, workflows.definitionId))
    .where(and(eq(workflows.namespace, namespace), eq(workflows.workflowId, workflowId)));
  return row?.definition.schedules;
}

/** Stores versions, all or none, and makes those that are marked `current` current. Returns the settings' new `changeCount`. */
export function storeDefinitions(
  db: Database,
  stored: readonly NewDefinition[],
  now: number,
  commands: readonly CommandRow[] = [],
): Promise<number> {
  return transaction(db, async (tx) => {
    const changeCount = await countChange(tx);
    await insertCommands(tx, commands);
    for (const { current, ...row } of stored) {
      const { namespace, workflowId } = row;
      const [{ id }] = (await tx
        .insert(definitions)
        .values({ ...row, schemas: row.schemas ?? { input: null, signals: {} } })
        .onConflictDoUpdate({
          target: [definitions.namespace, definitions.workflowId, definitions.version],
          // Descriptions and schemas are no part of a version.
          set: { definition: row.definition, schemas: row.schemas },
        })
        .returning({ id: definitions.id })) as [{ id: number }];
      if (!current) continue;
      const after = row.definition.schedules;
      const before = await readCurrentSchedules(tx, row);
      await replaceSchedules(tx, row, { before, after, now });
      await tx
        .insert(workflows)
        .values({ namespace, workflowId, definitionId: id })
        .onConflictDoUpdate({
          target: [workflows.namespace, workflows.workflowId],
          set: { definitionId: id, ...(after?.length ? {} : { scheduledThrough: null }) },
        });
    }
    return changeCount;
  });
}

export function listDefinitions(db: Database): Promise<StoredVersion[]> {
  return db
    .select({ ...versionColumns, current: sql<boolean>`${workflows.definitionId} is not null` })
    .from(definitions)
    .leftJoin(
      workflows,
      and(
        eq(workflows.namespace, definitions.namespace),
        eq(workflows.workflowId, definitions.workflowId),
        eq(workflows.definitionId, definitions.id),
      ),
    )
    .orderBy(definitions.namespace, definitions.workflowId, definitions.version);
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
