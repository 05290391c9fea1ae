import type { WorkflowDefinition } from "../../../sdk/format/definition.js";
import type { Workflow, WorkflowFunction } from "../../../sdk/format/workflow.js";
import type { Limits } from "../../../sdk/model/limits.js";
import type { Logger } from "../../nodes/behaviour.js";
import type { Database } from "../../store/database.js";
import {
  type DefinitionRow,
  type Listing,
  listDefinitions,
  readDefinitions,
  readSettings,
} from "../../store/definitions.js";
import { limitsInForce, NO_LIMITS } from "../control/limits.js";
import { batched } from "../reads.js";
import type { Settings } from "../settings.js";
import { type CompiledWorkflow, compileWorkflow } from "./program.js";

// Ids hold no slash.
export const nameOf = (namespace: string, workflowId: string): string => `${namespace}/${workflowId}`;
export const revisionNameOf = (namespace: string, { workflowId, revision = 1 }: WorkflowDefinition): string =>
  `${nameOf(namespace, workflowId)}/${revision}`;

/** This server's copy of the stored workflows and limits, joined to the code that it has loaded. */
export class Catalog {
  revision = -1;
  limits: Limits = NO_LIMITS;
  /** Every stored version. */
  listings: readonly Listing[] = [];
  /** The versions that this server has the code for. */
  runnable: readonly number[] = [];
  readonly listeners = new Set<() => void>();
  readonly #db: Database;
  readonly #settings: Settings;
  readonly #logger: Logger;
  readonly #readDefinition: (id: number) => Promise<DefinitionRow | undefined>;
  readonly #code = new Map<string, Workflow>();
  /** By namespace and name. */
  readonly #functions = new Map<string, Map<string, WorkflowFunction>>();
  /** The version of each workflow that this server last loaded. */
  readonly #loaded = new Map<string, string>();
  #current = new Map<string, Listing>();
  #programs = new Map<number, Promise<CompiledWorkflow>>();
  #refreshing: Promise<void> = Promise.resolve();

  constructor(db: Database, settings: Settings, logger: Logger) {
    this.#db = db;
    this.#settings = settings;
    this.#logger = logger;
    this.#readDefinition = batched(async (ids) => {
      const rows = await readDefinitions(db, ids);
      return ids.map((id) => rows.find((row) => row.id === id));
    }, 100);
  }

  /** Takes effect with the next `refresh`. */
  addCode(workflow: Workflow, currentVersion: string | undefined): void {
    const { namespace, id, definition, functions } = workflow;
    this.#code.set(revisionNameOf(namespace, definition), workflow);
    this.#functions.set(namespace, new Map([...(this.#functions.get(namespace) ?? []), ...functions]));
    if (currentVersion) this.#loaded.set(nameOf(namespace, id), currentVersion);
  }

  /** One at a time, so that an older reading never replaces a newer. */
  refresh(): Promise<void> {
    const read = (): Promise<void> => this.#read();
    this.#refreshing = this.#refreshing.then(read, read);
    return this.#refreshing;
  }

  async #read(): Promise<void> {
    const settings = await readSettings(this.#db);
    const listings = await listDefinitions(this.#db);
    const canRun = ({ namespace, functions }: Listing): boolean =>
      functions.every((name) => this.#functions.get(namespace)?.has(name));
    const current = new Map<string, Listing>();
    for (const listing of listings)
      if (listing.current) current.set(nameOf(listing.namespace, listing.workflowId), listing);
    // During a rolling deploy, a server that lacks the new code goes on starting the version that it has.
    for (const listing of listings) {
      const name = nameOf(listing.namespace, listing.workflowId);
      const stored = current.get(name);
      if (this.#loaded.get(name) === listing.version && stored && !canRun(stored)) current.set(name, listing);
    }
    this.revision = settings.revision;
    this.limits = limitsInForce(settings);
    this.listings = listings;
    this.runnable = listings.filter(canRun).map((listing) => listing.id);
    this.#current = current;
    this.#programs = new Map();
    for (const listener of this.listeners) {
      try {
        listener();
      } catch (error) {
        this.#logger.error({ err: error }, "A listener for changes to workflows threw an error");
      }
    }
  }

  program(definitionId: number): Promise<CompiledWorkflow> {
    const programs = this.#programs;
    let program = programs.get(definitionId);
    if (!program) {
      program = this.#compile(definitionId);
      programs.set(definitionId, program);
      program.catch(() => programs.delete(definitionId));
    }
    return program;
  }

  async #compile(definitionId: number): Promise<CompiledWorkflow> {
    const row = await this.#readDefinition(definitionId);
    if (!row) throw new Error(`The workflow version ${definitionId} is missing from the database.`);
    const { allowCommands, maxMessageBytes } = this.#settings;
    const functions = this.#functions.get(row.namespace) ?? new Map();
    const code = this.#code.get(revisionNameOf(row.namespace, row.definition));
    return compileWorkflow(row, code, { functions, allowCommands, maxMessageBytes, logger: this.#logger });
  }

  current(namespace: string, workflowId: string): Listing | undefined {
    return this.#current.get(nameOf(namespace, workflowId));
  }

  currentListings(namespace?: string): Listing[] {
    return [...this.#current.values()].filter(
      (listing) => namespace === undefined || listing.namespace === namespace,
    );
  }

  currentPrograms(namespace?: string): Promise<CompiledWorkflow[]> {
    return Promise.all(this.currentListings(namespace).map((listing) => this.program(listing.id)));
  }
}
