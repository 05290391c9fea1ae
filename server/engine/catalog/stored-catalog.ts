import type { LimitRule } from "../../../sdk/format/shared-limits.js";
import type { ServerRole } from "../../../sdk/model/lifecycle.js";
import type { Database } from "../../store/database.js";
import { listChangedVersions, type StoredVersion } from "../../store/definitions.js";
import { listServers, type ServerRow } from "../../store/servers.js";
import { listChangedWorkflows, type WorkflowName, type WorkflowRow } from "../../store/workflows.js";

export const NEVER_READ = -1;

// Ids hold no slash.
export const nameOf = ({ namespace, workflowId }: WorkflowName): string => `${namespace}/${workflowId}`;

/** The one with the highest revision and, of those, the newest. */
export function highestOf(versions: readonly StoredVersion[]): StoredVersion | undefined {
  return versions.toSorted((a, b) => a.revision - b.revision || a.id - b.id).at(-1);
}

/** The ids of the versions that the servers with these roles have loaded. */
export function loadedBy(servers: readonly ServerRow[], ...roles: ServerRole[]): Set<number> {
  return new Set(
    servers.filter(({ role }) => roles.includes(role)).flatMap(({ definitionIds }) => definitionIds),
  );
}

/**
 * What the database says of workflows and of the code that servers have loaded. It is the same on every server.
 * A server counts as live until its lease is revoked, so an outage of the database changes nothing here.
 */
export class StoredCatalog {
  /** By id. */
  readonly versions = new Map<number, StoredVersion>();
  /** By name, removed ones included. */
  readonly workflows = new Map<string, WorkflowRow>();
  readonly #versionsByName = new Map<string, Map<number, StoredVersion>>();
  readonly #paused = new Set<string>();
  #workers: readonly ServerRow[] = [];
  #withWorkers: ReadonlySet<number> = new Set();
  #runnable: ReadonlySet<number> = new Set();
  #served: ReadonlySet<number> = new Set();
  /** Whether any version has a shared limit. */
  hasEverHadLimits = false;
  /** Whether any may have a `takeSignals`. */
  anyTakesSignals = false;
  #limitRules: Map<string, LimitRule[]> | undefined;

  /** Reads what has changed since the settings had this `changeCount`, or everything. Returns a function that applies it. */
  async read(db: Database, changeCount: number): Promise<() => StoredVersion[]> {
    // Versions come last, since the others refer to them.
    const servers = await listServers(db);
    const workflows = await listChangedWorkflows(db, changeCount);
    const versions = await listChangedVersions(db, changeCount);
    return () => {
      if (changeCount === NEVER_READ)
        for (const known of [this.versions, this.workflows, this.#versionsByName, this.#paused])
          known.clear();
      this.#workers = servers.filter(({ role }) => role === "worker");
      this.#withWorkers = loadedBy(servers, "worker");
      this.#runnable = loadedBy(servers, "worker", "temporary");
      this.#served = loadedBy(servers, "worker", "api");
      this.#limitRules = undefined;
      this.hasEverHadLimits ||= versions.some(({ limitRules }) => limitRules);
      this.anyTakesSignals ||= versions.some(({ mayTakeSignals }) => mayTakeSignals);
      for (const row of workflows) {
        this.workflows.set(nameOf(row), row);
        if (row.paused) this.#paused.add(nameOf(row));
        else this.#paused.delete(nameOf(row));
      }
      for (const version of versions) {
        const name = nameOf(version);
        this.versions.set(version.id, version);
        this.#versionsByName.set(
          name,
          (this.#versionsByName.get(name) ?? new Map()).set(version.id, version),
        );
      }
      return versions;
    };
  }

  /** Of the graphs with this version, the current one or else the newest. */
  find(workflow: WorkflowName, version: string): StoredVersion | undefined {
    const current = this.current(workflow);
    return current?.version === version
      ? current
      : highestOf(this.versionsOf(workflow).filter((each) => each.version === version));
  }

  versionsOf(workflow: WorkflowName, revision?: number): StoredVersion[] {
    const all = [...(this.#versionsByName.get(nameOf(workflow))?.values() ?? [])];
    return revision === undefined ? all : all.filter((version) => version.revision === revision);
  }

  current(workflow: WorkflowName): StoredVersion | undefined {
    return this.versions.get(this.workflows.get(nameOf(workflow))?.definitionId ?? 0);
  }

  isPaused(workflow: WorkflowName): boolean {
    return this.#paused.size > 0 && this.#paused.has(nameOf(workflow));
  }

  /** The current graph of one revision, if it has one that can run. */
  currentOfRevision(workflow: WorkflowName, revision: number): StoredVersion | undefined {
    const current = this.current(workflow);
    if (!current) return undefined;
    if (current.revision === revision && (!current.hasFunctions || this.isWithWorker(current)))
      return current;
    return highestOf(this.versionsOf(workflow, revision).filter((version) => this.isWithWorker(version)));
  }

  /** The graph that this version's executions move to, once no live server has their own. */
  targetOf(definitionId: number): StoredVersion | undefined {
    const own = this.versions.get(definitionId);
    return own && this.currentOfRevision(own, own.revision);
  }

  /** Whether its executions can stay on it, because it needs no code or a live server can run it. */
  isAvailable({ id, hasFunctions }: StoredVersion): boolean {
    return !hasFunctions || this.#runnable.has(id);
  }

  /** Whether a live, long-running worker has loaded it. */
  isWithWorker({ id }: StoredVersion): boolean {
    return this.#withWorkers.has(id);
  }

  areWithOneWorker(versions: readonly StoredVersion[]): boolean {
    return this.#workers.some(({ definitionIds }) => versions.every(({ id }) => definitionIds.includes(id)));
  }

  /** The current versions that have schedules, unless they came from a file that no server has any more. */
  scheduled(): StoredVersion[] {
    const scheduled: StoredVersion[] = [];
    for (const { definitionId, deployedId } of this.workflows.values()) {
      const current = this.versions.get(definitionId ?? 0);
      if (current?.hasSchedules && (current.id === deployedId || this.#served.has(current.id)))
        scheduled.push(current);
    }
    return scheduled;
  }

  /** What live workers' workflows, and the current ones that need no code, declare under a shared limit's name. */
  limitRules(name: string): readonly LimitRule[] {
    if (!this.#limitRules) {
      const rules = [...this.versions.values()]
        .filter(
          (each) =>
            each.limitRules &&
            (this.#runnable.has(each.id) || (!each.hasFunctions && this.current(each) === each)),
        )
        .flatMap(({ limitRules }) => limitRules ?? []);
      this.#limitRules = new Map();
      for (const rule of new Map(rules.map((each) => [JSON.stringify(each), each])).values())
        this.#limitRules.set(rule.name, [...(this.#limitRules.get(rule.name) ?? []), rule]);
    }
    return this.#limitRules.get(name) ?? [];
  }

  /** The namespaces that a workflow was deployed to through the API. */
  deployedNamespaces(): string[] {
    return [...this.workflows.values()]
      .filter(({ deployedId }) => deployedId !== null)
      .map(({ namespace }) => namespace);
  }
}
