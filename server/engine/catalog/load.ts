import { jsonSchemaOf } from "../../../sdk/format/schema.js";
import { type Workflow, withChildren } from "../../../sdk/format/workflow.js";
import { type Database, transaction } from "../../store/database.js";
import { countChange } from "../../store/definitions.js";
import type { CallerSchemas } from "../../store/schema.js";
import { updateServer } from "../../store/servers.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "./catalog.js";
import { updateCurrentVersions } from "./current-version.js";
import { requireSameLimits, requireValid, rowOf } from "./deploy.js";
import type { LoadedVersion } from "./own-code.js";
import { storeGraph } from "./store-graph.js";
import { nameOf } from "./stored-catalog.js";

export interface LoadDeps extends Pick<Services, "db" | "clock" | "settings" | "wakeups"> {
  readonly catalog: Catalog;
  readonly lease: { readonly serverId: string; readonly isRegistered: boolean };
}

export interface LoadOptions {
  /** Drop all the code that was loaded before. By default only that of the same workflow and revision is replaced. */
  readonly replaceAll?: boolean;
}

export function schemasOf({ inputSchema, signalSchemas }: Workflow): CallerSchemas {
  return {
    input: inputSchema ? jsonSchemaOf(inputSchema) : null,
    signals: Object.fromEntries([...signalSchemas].map(([name, schema]) => [name, jsonSchemaOf(schema)])),
  };
}

/** Stores the workflows and gives this server their code. Before it has a lease, its registration tells the others. */
export async function loadCode(
  deps: LoadDeps,
  roots: readonly Workflow[],
  { replaceAll }: LoadOptions = {},
): Promise<void> {
  const {
    db,
    clock,
    settings: { role },
    catalog,
    lease,
  } = deps;
  const workflows = withChildren(roots);
  requireValid(deps, workflows);
  requireSameLimits([...(replaceAll ? [] : catalog.own.all.map(({ workflow }) => workflow)), ...workflows]);
  if (workflows.length === 0 && !replaceAll) return;
  const rows = workflows.map((workflow) => ({
    workflow,
    row: {
      ...rowOf(workflow.namespace, workflow.definition),
      schemas: schemasOf(workflow),
      isTemporary: role === "temporary",
    },
  }));
  const store = async (tx: Database): Promise<LoadedVersion[]> => {
    const changeCount = await countChange(tx);
    const added: LoadedVersion[] = [];
    for (const { workflow, row } of rows) {
      const id = await storeGraph(tx, row, changeCount);
      added.push({ workflow, row: { ...row, id } });
    }
    const loaded = replaceAll ? added : catalog.own.with(added);
    if (!lease.isRegistered) return loaded;
    const change = { changeCount, now: clock.now() };
    const ids = new Set(loaded.map(({ row }) => row.id));
    await updateServer(tx, lease.serverId, { definitionIds: [...ids] });
    await updateCurrentVersions(tx, {
      ...change,
      definitionIds: added.map(({ row }) => row.id),
      source: role,
    });
    await updateCurrentVersions(tx, {
      ...change,
      definitionIds: catalog.own.ids.filter((id) => !ids.has(id)),
    });
    return loaded;
  };
  await catalog.exclusively(async () => catalog.setCode(await transaction(db, store)));
  await catalog.refresh();
  deps.wakeups.emit("catalogChanged");
}

/** For a database that may have lost its latest writes. Stores this server's code again if that was among them. */
export async function reloadCatalog(deps: LoadDeps): Promise<void> {
  const { catalog } = deps;
  await catalog.readAll();
  const loaded = catalog.own.all;
  const isStored = ({ row }: LoadedVersion): boolean => {
    const stored = catalog.stored.versions.get(row.id);
    return stored !== undefined && nameOf(stored) === nameOf(row) && stored.version === row.version;
  };
  if (loaded.every(isStored)) return;
  await loadCode(
    deps,
    loaded.map(({ workflow }) => workflow),
    { replaceAll: true },
  );
}
