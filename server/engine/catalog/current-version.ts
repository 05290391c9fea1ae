import type { ServerRole } from "../../../sdk/model/lifecycle.js";
import type { Database } from "../../store/database.js";
import { markServed, readVersions, type StoredVersion } from "../../store/definitions.js";
import { liftHolds } from "../../store/moves.js";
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

type Choice = Pick<WorkflowRow, "definitionId" | "deployedId">;

/** What is known of one workflow. */
interface Candidates {
  readonly current: StoredVersion | undefined;
  /** The version that was last deployed through the API, unless a worker's files have taken its place. */
  readonly deployed: StoredVersion | undefined;
  /** Those that live, long-running workers have loaded. */
  readonly withWorkers: readonly StoredVersion[];
  /** The highest of those that the change is about. */
  readonly changed: StoredVersion;
}

/** Whether a worker's file takes the place of a version from the API. That of a replica which restarts does not. */
function supersedes(loaded: StoredVersion, deployed: StoredVersion): boolean {
  if (loaded.revision !== deployed.revision) return loaded.revision > deployed.revision;
  return loaded.id === deployed.id || !loaded.wasServed;
}

function choose(
  { current, deployed: before, withWorkers, changed }: Candidates,
  source: CatalogChange["source"],
): Choice {
  const highest = highestOf(withWorkers);
  const isSuperseded =
    source === "worker" && before !== undefined && (!current || supersedes(changed, before));
  const deployed = source === "deploy" ? changed : isSuperseded ? undefined : before;
  if (deployed) {
    const canRun = !deployed.hasFunctions || withWorkers.some(({ id }) => id === deployed.id);
    return { definitionId: (canRun ? deployed : (highest ?? deployed)).id, deployedId: deployed.id };
  }
  // While no worker has the workflow its current version stays, so that starts are queued during a restart.
  const kept = current && highestOf(source === "api" ? [current, changed] : [current]);
  return { definitionId: (highest ?? kept ?? changed).id, deployedId: null };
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

  for (const changed of highest) {
    const { namespace, workflowId } = changed;
    const row = rows.get(nameOf(changed));
    const staysRemoved = row?.definitionId === null && source !== "worker" && source !== "deploy";
    if (staysRemoved) continue;
    const [current, deployed] = [named.get(row?.definitionId ?? 0), named.get(row?.deployedId ?? 0)];
    const choice = choose(
      { current, deployed, changed, withWorkers: workerVersions.get(nameOf(changed)) ?? [] },
      source,
    );
    if (choice.definitionId !== row?.definitionId || choice.deployedId !== row.deployedId)
      await storeWorkflow(
        tx,
        { namespace, workflowId, changeCount, ...choice },
        row?.definitionId ?? null,
        now,
      );
  }
  if (source === "worker") await markServed(tx, definitionIds);
  const runnable = loadedBy(servers, "worker", "temporary");
  const available = definitionIds.filter((id) => runnable.has(id));
  if (available.length > 0) await liftHolds(tx, available);
}
