import { isDeepStrictEqual } from "node:util";
import type { Database } from "../../store/database.js";
import { newestVersionId, readVersions, type StoredVersion } from "../../store/definitions.js";
import { liftHolds } from "../../store/moves.js";
import type { ServerRole } from "../../store/schema.js";
import { listServers } from "../../store/servers.js";
import { readWorkflows, storeWorkflow, type WorkflowRow } from "../../store/workflows.js";
import { highestOf, loadedBy, nameOf } from "./stored-catalog.js";

/** Something that may change which versions are current. */
export interface CatalogChange {
  readonly changeCount: number;
  readonly now: number;
  /** The versions that were deployed, loaded or dropped, or that a server came or went with. */
  readonly definitionIds: readonly number[];
  /** If they were deployed or loaded just now, by whom. */
  readonly source?: ServerRole | "deploy";
}

type Choice = Pick<WorkflowRow, "definitionId" | "deployedId" | "newestIdAtDeploy">;

/** What is known of one workflow. */
interface Candidates {
  /** Undefined if the workflow is new. */
  readonly before: Choice | undefined;
  readonly current: StoredVersion | undefined;
  readonly deployed: StoredVersion | undefined;
  /** Those that live, long-running workers have loaded. */
  readonly withWorkers: readonly StoredVersion[];
  /** The highest of those that the change is about. */
  readonly changed: StoredVersion;
}

/** Whether a worker's file takes the place of a version from the API. One that is older than the deploy does not. */
function supersedes(loaded: StoredVersion, deployed: StoredVersion, newestIdAtDeploy: number): boolean {
  if (loaded.revision !== deployed.revision) return loaded.revision > deployed.revision;
  return loaded.id === deployed.id || loaded.id > newestIdAtDeploy;
}

/** While no worker has the workflow, its current version stays, so that starts are queued during a restart. */
function choose(
  { before, current, deployed, withWorkers, changed }: Candidates,
  source: CatalogChange["source"],
): Choice {
  const highest = highestOf(withWorkers);
  const choice = { definitionId: changed.id, deployedId: null, newestIdAtDeploy: 0 };
  if (!before) return choice;
  const isLoadedByWorker = source === "worker";
  // It has been removed.
  if (!current) return isLoadedByWorker ? { ...choice, definitionId: (highest ?? changed).id } : before;
  if (!deployed || (isLoadedByWorker && supersedes(changed, deployed, before.newestIdAtDeploy))) {
    const withoutWorkers = highestOf(source === "api" ? [current, changed] : [current]);
    return { ...choice, definitionId: (highest ?? withoutWorkers ?? current).id };
  }
  const canRun = !deployed.hasFunctions || withWorkers.some(({ id }) => id === deployed.id);
  return { ...before, definitionId: (canRun ? deployed : (highest ?? deployed)).id };
}

function groupByName(versions: readonly StoredVersion[]): Map<string, StoredVersion[]> {
  const groups = new Map<string, StoredVersion[]>();
  for (const version of versions)
    groups.set(nameOf(version), [...(groups.get(nameOf(version)) ?? []), version]);
  return groups;
}

/** Decides anew which version of each workflow concerned is current. The transaction must have counted the change. */
export async function updateCurrentVersions(tx: Database, change: CatalogChange): Promise<void> {
  const { changeCount, now, definitionIds, source } = change;
  if (definitionIds.length === 0) return;
  const servers = await listServers(tx);
  const changedVersions = groupByName(await readVersions(tx, definitionIds));
  const workerVersions = groupByName(await readVersions(tx, [...loadedBy(servers, "worker")]));
  const highest = [...changedVersions.values()].flatMap((versions) => highestOf(versions) ?? []);
  const rows = new Map((await readWorkflows(tx, highest)).map((row) => [nameOf(row), row]));
  const namedIds = [...rows.values()].flatMap((row) => [row.definitionId ?? 0, row.deployedId ?? 0]);
  const named = new Map((await readVersions(tx, namedIds)).map((version) => [version.id, version]));
  const newestIdAtDeploy = source === "deploy" ? await newestVersionId(tx) : 0;

  for (const changed of highest) {
    const { namespace, workflowId } = changed;
    const row = rows.get(nameOf(changed));
    const stored = row && {
      definitionId: row.definitionId,
      deployedId: row.deployedId,
      newestIdAtDeploy: row.newestIdAtDeploy,
    };
    const known =
      source === "deploy"
        ? {
            before: { definitionId: changed.id, deployedId: changed.id, newestIdAtDeploy },
            current: changed,
            deployed: changed,
          }
        : {
            before: stored,
            current: named.get(row?.definitionId ?? 0),
            deployed: named.get(row?.deployedId ?? 0),
          };
    const choice = choose(
      { ...known, changed, withWorkers: workerVersions.get(nameOf(changed)) ?? [] },
      source,
    );
    if (!isDeepStrictEqual(choice, stored))
      await storeWorkflow(
        tx,
        { namespace, workflowId, changeCount, ...choice },
        row?.definitionId ?? null,
        now,
      );
  }
  const runnable = loadedBy(servers, "worker", "temporary");
  const available = definitionIds.filter((id) => runnable.has(id));
  if (available.length > 0) await liftHolds(tx, available);
}
