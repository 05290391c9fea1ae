import { PGlite } from "@electric-sql/pglite";
import { PLANNER_SETTINGS } from "./database.js";
import { EmbeddedFiles, fromEmscripten } from "./embedded-files.js";

const SETTINGS = {
  ...PLANNER_SETTINGS,
  // Emscripten's `fdatasync` does nothing.
  wal_sync_method: "fsync",
  // Its `posix_fallocate` reserves no space, so a full disk would show only when committed pages are written out.
  file_extend_method: "write_zeros",
  // The timer for this would outlive a start that fails, and keep the process alive.
  log_startup_progress_interval: "0",
};

const START_PARAMETERS = [
  ...PGlite.defaultStartParams.filter((parameter) => parameter !== "-F"),
  ...Object.entries(SETTINGS).flatMap(([name, value]) => ["-c", `${name}=${value}`]),
];

// The exit status with which PGlite unwinds the stack after an ordinary SQL error.
const SQL_ERROR_STATUS = 100;

const FATAL_LINE = /^\S+ \S+ \S+ \[\d+\] (?:FATAL|PANIC): +(.*)/;

interface Log {
  /** Why PostgreSQL stopped. What it throws does not say. */
  fatalMessage?: string;
}

/** Has the SQLSTATE of a full disk or of a crash, so that either counts as an outage. */
function crashError(reason: string): Error {
  const code = reason.includes("No space left on device") ? "53100" : "57P02";
  return Object.assign(new Error(`The embedded database stopped: ${reason}`), { code });
}

/**
 * PGlite ignores an abort or exit of PostgreSQL, such as follows a failed write to its log, and calls it again in an
 * endless loop. This makes the statement throw what `onCrash` returns, and runs no more of that PostgreSQL's code.
 */
function stopAtCrash({ Module: module }: PGlite, onCrash: (thrown: unknown) => Error): void {
  // Every function that `execProtocolRawSync` calls to do work, in its `try`, `catch` and `finally` blocks.
  const entries = [
    "_PostgresMainLoopOnce",
    "_PostgresMainLongJmp",
    "_PostgresSendReadyForQueryIfNecessary",
  ] as const;
  for (const entry of entries) {
    const call = module[entry];
    module[entry] = () => {
      try {
        call();
      } catch (thrown) {
        if ((thrown as { status?: number }).status === SQL_ERROR_STATUS) throw thrown;
        const crash = onCrash(thrown);
        const fail = (): never => {
          throw crash;
        };
        // The loop's `catch` begins with `stackRestore`, so throwing there is the only way out of it.
        for (const name of [...entries, "stackRestore"] as const) module[name] = fail;
        fail();
      }
    };
  }
}

/** One run of PostgreSQL in this process, from its start until it is closed or crashes. */
export class Instance extends PGlite {
  /** Set once it has crashed. Its files are then closed, and every call throws this error. */
  crash: Error | undefined;
  readonly #files: EmbeddedFiles | undefined;
  readonly #log: Log;
  #isWatched = false;

  private constructor(files: EmbeddedFiles | undefined, log: Log) {
    const onStderr = (line: string): boolean => {
      log.fatalMessage ??= FATAL_LINE.exec(line)?.[1];
      return false;
    };
    super({ fs: files, startParams: START_PARAMETERS, onStderr });
    this.#files = files;
    this.#log = log;
  }

  /** Starts on the files in `cluster`, or without one in memory. After a crash it replays their log first. */
  static async start(cluster?: string): Promise<Instance> {
    const instance = new Instance(cluster === undefined ? undefined : new EmbeddedFiles(cluster), {});
    await instance.waitReady.catch((thrown: unknown) => {
      const crash = instance.#abandon(thrown);
      throw instance.#log.fatalMessage === undefined ? fromEmscripten(thrown) : crash;
    });
    return instance;
  }

  // Watching begins here, since PGlite runs a statement of its own before it is ready.
  override execProtocolRawSync(message: Uint8Array): ReturnType<PGlite["execProtocolRawSync"]> {
    if (!this.#isWatched) stopAtCrash(this, (thrown) => this.#abandon(thrown));
    this.#isWatched = true;
    return super.execProtocolRawSync(message);
  }

  // `close` calls this once the queued statements have run. After a crash it must not write its memory to disk.
  override _checkReady(): Promise<void> {
    return this.crash ? Promise.reject(this.crash) : super._checkReady();
  }

  #abandon(thrown: unknown): Error {
    this.crash ??= crashError(this.#log.fatalMessage ?? String((thrown as Error).message));
    this.#files?.abandon();
    return this.crash;
  }
}
