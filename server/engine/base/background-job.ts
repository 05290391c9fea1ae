import { inEmptyContext } from "./empty-context.js";
import type { Telemetry } from "./telemetry.js";

/** Background work whose runs never overlap. A request during a run causes one more run. */
export class BackgroundJob {
  readonly #work: () => Promise<void>;
  readonly #onError: (error: unknown) => void;
  #running: Promise<void> | undefined;
  #next: Promise<void> | undefined;
  #stopped = false;

  constructor(work: () => Promise<void>, onError: (error: unknown) => void) {
    this.#work = work;
    this.#onError = onError;
  }

  get isRunning(): boolean {
    return (this.#running ?? this.#next) !== undefined;
  }

  /** Resolves after a run that began after the call. It never rejects: the next poll asks again for what failed. */
  request(): Promise<void> {
    this.#next ??= this.#runNext();
    return this.#next;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await (this.#next ?? this.#running);
  }

  async #runNext(): Promise<void> {
    await this.#running;
    // Gathers the requests of one turn, and keeps the embedded database from starving the event loop.
    await new Promise(setImmediate);
    this.#next = undefined;
    if (this.#stopped) return;
    this.#running = inEmptyContext(this.#work)
      .catch(this.#onError)
      .finally(() => {
        this.#running = undefined;
      });
    await this.#running;
  }
}

/** A job whose errors are logged. */
export function backgroundJob(
  telemetry: Pick<Telemetry, "backgroundError">,
  work: () => Promise<void>,
): BackgroundJob {
  return new BackgroundJob(work, (error) => telemetry.backgroundError(error));
}
