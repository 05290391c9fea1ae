/** The engine's one source of workflow time, in milliseconds since 1970. */
export interface Clock {
  now(): number;
  /** Calls `onDue` once `time` has come, never synchronously. Returns a function that cancels it. */
  at(time: number, onDue: () => void): () => void;
}

// setTimeout does not notice when a clock is set forward, so a timer looks at its clock again this often.
const LONGEST_TIMEOUT_MS = 1000;

export function clockOf(now: () => number): Clock {
  return {
    now,
    at(time: number, onDue: () => void): () => void {
      const arm = (): NodeJS.Timeout =>
        setTimeout(check, Math.max(0, Math.min(time - now(), LONGEST_TIMEOUT_MS)));
      const check = (): void => {
        if (now() >= time) onDue();
        else timer = arm();
      };
      let timer = arm();
      return () => clearTimeout(timer);
    },
  };
}

export const systemClock: Clock = clockOf(() => Date.now());

/** For grace periods, which pass in real time whatever a clock is set to. Its times mean nothing outside this process. */
export const monotonicClock: Clock = clockOf(() => performance.now());
