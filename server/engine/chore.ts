/** Background work that runs one at a time. Asking while it runs makes it run once more. */
export class Chore {
  readonly #work: () => Promise<void>;
  readonly #onError: (error: unknown) => void;
  #running: Promise<void> | undefined;
  #again = false;
  #stopped = false;

  constructor(work: () => Promise<void>, onError: (error: unknown) => void) {
    this.#work = work;
    this.#onError = onError;
  }

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  /** Resolves once it has nothing more to do. It never rejects: a chore that failed is asked for again by the next survey. */
  request(): Promise<void> {
    this.#again = true;
    this.#running ??= this.#repeat();
    return this.#running;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#running;
  }

  async #repeat(): Promise<void> {
    do {
      // Gathers the requests of one turn, and keeps the embedded database from starving the event loop.
      await new Promise(setImmediate);
      this.#again = false;
      if (!this.#stopped) await this.#work().catch(this.#onError);
    } while (this.#again);
    this.#running = undefined;
  }
}
