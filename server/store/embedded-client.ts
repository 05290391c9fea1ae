import fs from "node:fs";
import type { PGlite, QueryOptions, Results, Transaction } from "@electric-sql/pglite";
import { isDiskFull } from "./database-error.js";
import { Instance } from "./embedded-instance.js";

// Two files of the write-ahead log. With less, a restart would soon be followed by the next crash.
const RESTART_BYTES = 32 * 1024 * 1024;
// A restart blocks the process for about half a second, so one that did not help is not repeated at once.
const RESTART_PAUSE_MS = 3000;

/** The part of PGlite that Drizzle uses. If PostgreSQL has crashed, the next statement restarts it or throws the cause. */
export class EmbeddedClient implements Pick<PGlite, "query" | "transaction" | "close"> {
  readonly #cluster: string | undefined;
  #instance: Instance;
  #restart: Promise<void> | undefined;
  #restartError: Error | undefined;
  #nextRestartAt = 0;
  #isClosed = false;

  private constructor(cluster: string | undefined, instance: Instance) {
    this.#cluster = cluster;
    this.#instance = instance;
  }

  /** Without a folder, the database is in memory and cannot be restarted. */
  static async open(cluster?: string): Promise<EmbeddedClient> {
    return new EmbeddedClient(cluster, await Instance.start(cluster));
  }

  query<Row>(text: string, values?: unknown[], options?: QueryOptions): Promise<Results<Row>> {
    return this.#use((client) => client.query<Row>(text, values, options));
  }

  transaction<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> {
    return this.#use((client) => client.transaction(work));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#restart;
    await this.#instance.close().catch((error: unknown) => {
      if (error !== this.#instance.crash) throw error;
    });
  }

  #use<Result>(work: (client: PGlite) => Promise<Result>): Promise<Result> {
    if (this.#isClosed) return Promise.reject(new Error("The embedded database is closed"));
    const { crash } = this.#instance;
    return crash ? this.#recover(crash).then(() => this.#use(work)) : work(this.#instance);
  }

  async #recover(crash: Error): Promise<void> {
    if (!this.#restart && this.#mayRestart(crash)) this.#restart = this.#startAgain();
    await this.#restart;
    if (this.#instance.crash) throw this.#restartError ?? this.#instance.crash;
  }

  #mayRestart(crash: Error): boolean {
    if (this.#cluster === undefined || performance.now() < this.#nextRestartAt) return false;
    if (!isDiskFull(crash)) return true;
    const { bavail, bsize } = fs.statfsSync(this.#cluster);
    return bavail * bsize >= RESTART_BYTES;
  }

  async #startAgain(): Promise<void> {
    try {
      this.#instance = await Instance.start(this.#cluster);
      this.#restartError = undefined;
    } catch (error) {
      this.#restartError = error as Error;
    }
    this.#nextRestartAt = performance.now() + RESTART_PAUSE_MS;
    this.#restart = undefined;
  }
}
