import type { WorkflowDefinition } from "../../../sdk/format/definition.js";
import type { Workflow, WorkflowFunction } from "../../../sdk/format/workflow.js";
import type { Limits } from "../../../sdk/model/limits.js";
import { withoutParameters } from "../../store/database-error.js";
import {
  type DefinitionRow,
  listDefinitions,
  readDefinitions,
  readSettings,
  type StoredVersion,
} from "../../store/definitions.js";
import { batched, type Read } from "../base/batched.js";
import type { Services } from "../base/services.js";
import { type CompiledWorkflow, compileWorkflow } from "./compiled-workflow.js";
import { limitsInForce, NO_LIMITS } from "./limits.js";

// Ids hold no slash.
export const nameOf = (namespace: string, workflowId: string): string => `${namespace}/${workflowId}`;
const revisionNameOf = (namespace: string, { workflowId, revision = 1 }: WorkflowDefinition): string =>
  `${nameOf(namespace, workflowId)}/${revision}`;

type Deps = Pick<Services, "db" | "settings" | "telemetry">;

/** This server's copy of the stored workflows and limits, joined to the code that it has loaded. */
export class Catalog {
  /** The settings' `changeCount` when they were last read. */
  changeCount = 0;
  limits: Limits = NO_LIMITS;
  /** Every stored version. */
  versions: readonly StoredVersion[] = [];
  /** The ids of the versions that this server has the code for. */
  runnable: readonly number[] = [];
  readonly #deps: Deps;
  readonly #listeners = new Set<() => void | Promise<void>>();
  readonly #readDefinition: Read<number, DefinitionRow | undefined>;
  readonly #readChangeCount: Read<"all", number>;
  readonly #code = new Map<string, Workflow>();
  /** By namespace and name. */
  readonly #functions = new Map<string, Map<string, WorkflowFunction>>();
  /** The version of each workflow that this server last loaded. */
  readonly #loaded = new Map<string, string>();
  #current = new Map<string, StoredVersion>();
  #compiled = new Map<number, Promise<CompiledWorkflow>>();
  #refreshing: Promise<void> = Promise.resolve();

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

  /** Takes effect with the next `refresh`. */
  addCode(workflow: Workflow, currentVersion: string | undefined): void {
    const { namespace, id, definition, functions } = workflow;
    this.#code.set(revisionNameOf(namespace, definition), workflow);
    this.#functions.set(namespace, new Map([...(this.#functions.get(namespace) ?? []), ...functions]));
    if (currentVersion) this.#loaded.set(nameOf(namespace, id), currentVersion);
  }

  /** Reads the workflows and limits again, unless it already has them as of `changeCount`. */
  refresh(changeCount?: number): Promise<void> {
    const read = async (): Promise<void> => (changeCount === this.changeCount ? undefined : this.#read());
    // One at a time, so that an older reading never replaces a newer.
    this.#refreshing = this.#refreshing.then(read, read);
    return this.#refreshing;
  }

  /** What `find` returns, after a refresh if that is nothing: another server may have deployed it a moment ago. */
  async lookUp(find: () => StoredVersion | undefined): Promise<CompiledWorkflow | undefined> {
    if (!find()) await this.refresh(await this.#readChangeCount("all"));
    const found = find();
    return found && this.compiled(found.id);
  }

  async #read(): Promise<void> {
    const { db, telemetry } = this.#deps;
    const settings = await readSettings(db);
    const versions = await listDefinitions(db);
    const canRun = ({ namespace, functions }: StoredVersion): boolean =>
      functions.every((name) => this.#functions.get(namespace)?.has(name));
    const current = new Map<string, StoredVersion>();
    for (const each of versions) if (each.current) current.set(nameOf(each.namespace, each.workflowId), each);
    // During a rolling deploy, a server that lacks the new code goes on starting the version that it has.
    for (const each of versions) {
      const name = nameOf(each.namespace, each.workflowId);
      const stored = current.get(name);
      if (this.#loaded.get(name) === each.version && stored && !canRun(stored)) current.set(name, each);
    }
    this.changeCount = settings.changeCount;
    this.limits = limitsInForce(settings);
    this.versions = versions;
    this.runnable = versions.filter(canRun).map(({ id }) => id);
    this.#current = current;
    this.#compiled = new Map();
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

  compiled(definitionId: number): Promise<CompiledWorkflow> {
    const cache = this.#compiled;
    let workflow = cache.get(definitionId);
    if (!workflow) {
      workflow = this.#compile(definitionId);
      cache.set(definitionId, workflow);
      workflow.catch(() => cache.delete(definitionId));
    }
    return workflow;
  }

  async #compile(definitionId: number): Promise<CompiledWorkflow> {
    const row = await this.#readDefinition(definitionId);
    if (!row) throw new Error(`The workflow version ${definitionId} is missing from the database.`);
    const { allowCommands, maxMessageBytes } = this.#deps.settings;
    const functions = this.#functions.get(row.namespace) ?? new Map();
    const code = this.#code.get(revisionNameOf(row.namespace, row.definition));
    return compileWorkflow(row, code, {
      functions,
      allowCommands,
      maxMessageBytes,
      logger: this.#deps.telemetry.logger,
    });
  }

  current(namespace: string, workflowId: string): StoredVersion | undefined {
    return this.#current.get(nameOf(namespace, workflowId));
  }

  currentVersions(namespace?: string): StoredVersion[] {
    return [...this.#current.values()].filter(
      (each) => namespace === undefined || each.namespace === namespace,
    );
  }

  currentWorkflows(namespace?: string): Promise<CompiledWorkflow[]> {
    return Promise.all(this.currentVersions(namespace).map(({ id }) => this.compiled(id)));
  }
}
