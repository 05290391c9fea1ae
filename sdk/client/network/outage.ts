const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 3000;

/** A series of failed attempts. The backoff doubles, with jitter so that clients do not all reconnect together. */
export class Outage {
  readonly #since = Date.now();
  #pauseMs = FIRST_PAUSE_MS;

  get durationMs(): number {
    return Date.now() - this.#since;
  }

  pause(signal?: AbortSignal): Promise<void> {
    const ms = this.#pauseMs * (0.5 + Math.random() / 2);
    this.#pauseMs = Math.min(this.#pauseMs * 2, LONGEST_PAUSE_MS);
    return pause(ms, signal);
  }
}

/** Ends early when `signal` fires. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", wake);
  });
}
