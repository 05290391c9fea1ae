/** The engine's one source of workflow time, in milliseconds since 1970. */
export interface Clock {
  now(): number;
  /** Calls `onDue` once `time` has come, never synchronously. Returns a function that cancels it. */
  at(time: number, onDue: () => void): () => void;
}

// setTimeout fires at once when asked for more than this.
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  at(time: number, onDue: () => void): () => void {
    const arm = (): NodeJS.Timeout =>
      setTimeout(check, Math.max(0, Math.min(time - Date.now(), LONGEST_TIMEOUT_MS)));
    const check = (): void => {
      if (Date.now() >= time) onDue();
      else timer = arm();
    };
    let timer = arm();
    return () => clearTimeout(timer);
  },
};
