import { LRUCache } from "lru-cache";
import type { Workflow } from "../../../sdk/format/workflow.js";
import type { Limits } from "../../../sdk/model/limits.js";
import { withoutParameters } from "../../store/database-error.js";
import {
  type DefinitionRow,
  type GraphRow,
  readDefinitions,
  readSettings,
  type StoredVersion,
} from "../../store/definitions.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { WorkflowName } from "../../store/workflows.js";
import { batched, type Read } from "../base/batched.js";
import type { Services } from "../base/services.js";
import { type CompiledWorkflow, compileWorkflow, withLayout } from "./compiled-workflow.js";
import { limitsInForce, NO_LIMITS } from "./limits.js";
import { type LoadedVersion, OwnCode } from "./own-code.js";
import { highestOf, NEVER_READ, StoredCatalog } from "./stored-catalog.js";

const CACHED_LAYOUTS = 1000;

type Deps = Pick<Services, "db" | "settings" | "telemetry">;

/** This server's copy of the stored workflows and limits, joined to the code that it has loaded. */
export class Catalog {
  /** The settings' `changeCount` when they were last read. */
  changeCount: number = NEVER_READ;
  limits: Limits = NO_LIMITS;
  readonly stored = new StoredCatalog();
  readonly own = new OwnCode();
  /** The outdated versions whose executions this server claims, in order to move or hold them. */
  toMove: readonly StoredVersion[] = [];
  /** The ids of the versions whose executions this server claims: those that it can run, and those `toMove`. */
  claimable: readonly number[] = [];
  /** The ids of the versions without functions that this server leaves to one that can start their children. */
  leftToOthers: ReadonlySet<number> = new Set();
  readonly #deps: Deps;
  readonly #listeners = new Set<() => void | Promise<void>>();
  readonly #readDefinition: Read<number, DefinitionRow | undefined>;
  readonly #readChangeCount: Read<"all", number>;
  readonly #compiled = new Map<number, Promise<CompiledWorkflow>>();
  readonly #laidOut = new LRUCache<string, { base: CompiledWorkflow; workflow: CompiledWorkflow }>({
    max: CACHED_LAYOUTS,
  });
  #refreshing: Promise<void> = Promise.resolve();
  #changing: Promise<void> = Promise.resolve();

  constructor(deps: Deps) {
    this.#deps = deps;
    this.#readDefinition = batched(async (ids) => {
      const rows = await readDefinitions(deps.db, ids);
      return ids.map((id) => rows.find((row) => row.id === id));
    }, 100);
    this.#readChangeCount = batched(async () => [(await readSettings(deps.db)).changeCount], 1);
  }

  /** Calls `listener` as the last step of each refresh. Returns a function that unsubscribes. */
  subscribe(listener: () => void | Promise<void>): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Runs `work` when no other change to this server's code, or to what its lease says of that, is under way. */
  exclusively(work: () => Promise<void>): Promise<void> {
    this.#changing = this.#changing.then(work, work);
    return this.#changing;
  }

  /** Replaces this server's code. */
  setCode(loaded: readonly LoadedVersion[]): void {
    for (const { row } of this.own.replace(loaded))
      for (const { id } of this.stored.versionsOf(row)) this.#compiled.delete(id);
  }

  /** Reads the workflows and limits again, unless it already has them as of `changeCount`. */
  refresh(changeCount?: number): Promise<void> {
    return this.#inTurn(async () =>
      changeCount === this.changeCount ? undefined : this.#read(this.changeCount),
    );
  }

  /** Reads them all again, and forgets those that are no longer stored. */
  readAll(): Promise<void> {
    return this.#inTurn(() => this.#read(NEVER_READ));
  }

  /** One at a time, so that an older reading never replaces a newer. */
  #inTurn(read: () => Promise<void>): Promise<void> {
    this.#refreshing = this.#refreshing.then(read, read);
    return this.#refreshing;
  }

  /** Refreshes if anything has changed. */
  async catchUp(): Promise<void> {
    await this.refresh(await this.#readChangeCount("all"));
  }

  /** What `find` returns, after a refresh if that is nothing: another server may have deployed it a moment ago. */
  async lookUp(find: () => StoredVersion | undefined): Promise<CompiledWorkflow | undefined> {
    let found = find();
    if (!found) {
      await this.catchUp();
      found = find();
    }
    return found && this.compiled(found.id);
  }

  async #read(since: number): Promise<void> {
    const {
      db,
      settings: { role },
      telemetry,
    } = this.#deps;
    const settings = await readSettings(db);
    const apply = await this.stored.read(db, since);
    for (const { id } of apply()) this.#compiled.delete(id);
    this.changeCount = settings.changeCount;
    this.limits = limitsInForce(settings);
    const versions = [...this.stored.versions.values()];
    const namespaces = this.ownNamespaces();
    // Other applications' executions are left to them. A worker without any code belongs to none in particular.
    const isOurs = ({ namespace }: StoredVersion): boolean =>
      namespaces.has(namespace) || this.own.namespaces.size === 0;
    this.toMove = versions.filter(
      (version) =>
        role === "worker" && isOurs(version) && !this.own.has(version.id) && this.isOutdated(version.id),
    );
    this.leftToOthers = new Set(versions.filter((each) => this.#needsOtherWorker(each)).map(({ id }) => id));
    const canRun = ({ id, hasFunctions }: StoredVersion): boolean =>
      hasFunctions ? this.own.has(id) : !this.leftToOthers.has(id);
    const runnable = role === "api" ? [] : versions.filter(canRun);
    this.claimable = [...runnable, ...this.toMove].map(({ id }) => id);
    const notify = async (listener: () => void | Promise<void>): Promise<void> => {
      try {
        await listener();
      } catch (error) {
        telemetry.logger.error(
          { err: withoutParameters(error) },
          "A listener for changes to workflows threw an error",
        );
      }
    };
    await Promise.all([...this.#listeners].map(notify));
  }

  /** Only a server that has a child's code can check the child's input. */
  #needsOtherWorker({ id, namespace, calls }: StoredVersion): boolean {
    if (!calls || (this.#deps.settings.role === "temporary" && this.own.has(id))) return false;
    const checked = calls
      .flatMap(({ workflowId, revision }) => this.current({ namespace, workflowId }, revision) ?? [])
      .filter(({ hasInputSchema }) => hasInputSchema);
    return checked.some((child) => !this.own.has(child.id)) && this.stored.areWithOneWorker(checked);
  }

  /** Whether no live server can run it, and it is for this server to move or hold its executions. */
  isOutdated(definitionId: number): boolean {
    const version = this.stored.versions.get(definitionId);
    if (!version || this.#deps.settings.role === "temporary" || this.stored.isAvailable(version))
      return false;
    // A move is left to the servers that have the new graph's code, since its schemas may have to be checked.
    const target = this.stored.targetOf(definitionId);
    return !target || this.own.has(target.id) || !this.stored.isWithWorker(target);
  }

  compiled(definitionId: number): Promise<CompiledWorkflow> {
    let workflow = this.#compiled.get(definitionId);
    if (!workflow) {
      workflow = this.#compile(definitionId);
      this.#compiled.set(definitionId, workflow);
      workflow.catch(() => this.#compiled.delete(definitionId));
    }
    return workflow;
  }

  /** An execution's workflow, with the node indexes of its journal. */
  of({ definitionId, layout }: Pick<ExecutionRow, "definitionId" | "layout">): Promise<CompiledWorkflow> {
    const compiled = this.compiled(definitionId);
    if (layout === null) return compiled;
    return compiled.then((base) => {
      const key = `${definitionId} ${JSON.stringify(layout)}`;
      const cached = this.#laidOut.get(key);
      if (cached?.base === base) return cached.workflow;
      const workflow = withLayout(base, layout);
      this.#laidOut.set(key, { base, workflow });
      return workflow;
    });
  }

  async #compile(definitionId: number): Promise<CompiledWorkflow> {
    const row = this.own.get(definitionId)?.row ?? (await this.#readDefinition(definitionId));
    if (!row) throw new Error(`The workflow version ${definitionId} is missing from the database.`);
    return this.compile(row, this.own.ofRevision(row, row.revision)?.workflow, this.own.has(definitionId));
  }

  /** `code` is of the same revision. Its functions are used only if it `isSameGraph`. */
  compile(row: GraphRow, code?: Workflow, isSameGraph = false): CompiledWorkflow {
    const {
      settings: { allowCommands, maxMessageBytes },
      telemetry: { logger },
    } = this.#deps;
    const functions = code && isSameGraph ? code.functions : new Map();
    return compileWorkflow(row, code, { functions, allowCommands, maxMessageBytes, logger });
  }

  /** The version that this server starts: of one revision or, by default, of the current one. */
  current(workflow: WorkflowName, revision?: number): StoredVersion | undefined {
    const { stored } = this;
    const current = stored.current(workflow);
    const shared =
      revision === undefined || current?.revision === revision
        ? current
        : stored.currentOfRevision(workflow, revision);
    const isTemporary = this.#deps.settings.role === "temporary";
    if (!isTemporary && (!current || (shared && this.canStart(shared)))) return shared;
    // During a rolling deploy, a server that lacks the new code goes on starting the version that it has.
    const own = stored.versions.get(this.own.ofRevision(workflow, revision)?.row.id ?? 0);
    return own ?? shared ?? (current && highestOf(stored.versionsOf(workflow, revision)));
  }

  /** Whether this server has all the code that a start of it needs. */
  canStart({ id, hasFunctions, hasInputSchema }: StoredVersion): boolean {
    return this.own.has(id) || !(hasFunctions || hasInputSchema);
  }

  /** In order of namespace and id. */
  currentVersions(namespace?: string): StoredVersion[] {
    return [...this.stored.workflows]
      .filter(([, row]) => namespace === undefined || row.namespace === namespace)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([, row]) => this.current(row) ?? []);
  }

  /** The namespaces that this server's retention and auto-resume act on. Any other belongs to another application. */
  ownNamespaces(): Set<string> {
    return new Set([...this.own.namespaces, ...this.stored.deployedNamespaces()]);
  }
}
