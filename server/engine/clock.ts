/** The engine's one source of workflow time, in milliseconds since 1970. */
export interface Clock {
  now(): number;
  /** Calls `ring` once `time` has come, never synchronously. Returns the way to cancel. */
  at(time: number, ring: () => void): () => void;
}

// setTimeout fires at once when asked for more than this.
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  at(time: number, ring: () => void): () => void {
    const arm = (): NodeJS.Timeout =>
      setTimeout(check, Math.max(0, Math.min(time - Date.now(), LONGEST_TIMEOUT_MS)));
    const check = (): void => {
      if (Date.now() >= time) ring();
      else timer = arm();
    };
    let timer = arm();
    return () => clearTimeout(timer);
  },
};
