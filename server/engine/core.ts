import type { Logger } from "../nodes/behaviour.js";
import type { Database, OpenDatabase } from "../store/database.js";
import { Catalog } from "./catalog/catalog.js";
import { Changes } from "./changes.js";
import type { Clock } from "./clock.js";
import { Admission } from "./control/admission.js";
import { createReads, type Reads } from "./reads.js";
import type { Settings } from "./settings.js";
import { Telemetry } from "./telemetry.js";
import { Upkeep } from "./upkeep/upkeep.js";
import { Worker } from "./worker/worker.js";

/** The parts of one engine that hold state. Commands and views are functions over it. */
export class Core {
  readonly connection: OpenDatabase;
  readonly db: Database;
  readonly settings: Settings;
  readonly clock: Clock;
  readonly telemetry: Telemetry;
  readonly reads: Reads;
  readonly catalog: Catalog;
  readonly admission: Admission;
  readonly worker: Worker;
  readonly upkeep: Upkeep;
  readonly changes: Changes;
  /** By execution id, the last of the senders that are taking turns. */
  readonly signalTurns = new Map<string, Promise<unknown>>();
  isClosed = false;

  constructor(connection: OpenDatabase, settings: Settings, clock: Clock, logger: Logger) {
    this.connection = connection;
    this.db = connection.db;
    this.settings = settings;
    this.clock = clock;
    this.telemetry = new Telemetry(logger);
    this.reads = createReads(this.db);
    this.catalog = new Catalog(this.db, settings, logger);
    this.admission = new Admission(this);
    this.worker = new Worker(this);
    this.upkeep = new Upkeep(this);
    this.changes = new Changes(connection);
  }
}
