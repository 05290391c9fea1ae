export const range = (count: number) => Array.from({ length: count }, (_, index) => index);

export function percentile(values: readonly number[], fraction: number) {
  return values.toSorted((a, b) => a - b)[
    Math.min(values.length - 1, Math.floor(values.length * fraction))
  ] as number;
}

export const median = (values: readonly number[]) => percentile(values, 0.5);

/** In milliseconds. */
export async function timed(work: () => Promise<unknown>) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** The median time of so many calls, one after another. */
export async function medianTime(calls: number, work: (index: number) => Promise<unknown>) {
  const times: number[] = [];
  for (const index of range(calls)) times.push(await timed(() => work(index)));
  return median(times);
}

/** Calls `work` so many times, with `inFlight` under way at once. */
export async function repeat(calls: number, inFlight: number, work: (index: number) => Promise<unknown>) {
  let next = 0;
  await Promise.all(
    range(inFlight).map(async () => {
      while (next < calls) await work(next++);
    }),
  );
}

/** Calls a second, with `inFlight` under way at once. Every call that starts is counted, and timed to its end. */
export async function rate(inFlight: number, seconds: number, work: () => Promise<unknown>) {
  const deadline = performance.now() + seconds * 1000;
  let calls = 0;
  const elapsed = await timed(() =>
    Promise.all(
      range(inFlight).map(async () => {
        for (; performance.now() < deadline; calls++) await work();
      }),
    ),
  );
  return calls / (elapsed / 1000);
}

const WARM_UP_SECONDS = 3;
const MEASURED_SECONDS = 5;

export async function steadyRate(inFlight: number, work: () => Promise<unknown>) {
  await rate(inFlight, WARM_UP_SECONDS, work);
  return rate(inFlight, MEASURED_SECONDS, work);
}

export function heapMegabytes() {
  globalThis.gc?.();
  globalThis.gc?.();
  return process.memoryUsage().heapUsed / 1e6;
}
