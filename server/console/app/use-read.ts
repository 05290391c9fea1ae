import { useQuery } from "@tanstack/react-query";

const SHORTEST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 10_000;
/** A read is followed by a pause this many times as long, so a costly one takes little of the server's time. */
const PAUSE_FACTOR = 5;

export interface Reading<Value> {
  readonly value: Value | undefined;
  readonly error: Error | null | undefined;
  readonly retry?: () => void;
}

export interface ReadOptions<Value> {
  /** Read again, soon, when this differs from what it was at the last read. */
  readonly revision?: unknown;
  /** Read again this often while the page is in view. */
  readonly everyMs?: number;
  /** Whether a value can no longer change. */
  readonly isFinal?: (value: Value) => boolean;
}

/** Returns the result of `read`. `key` identifies it, and must include everything that `read` depends on. */
export function useRead<Value>(
  key: readonly unknown[],
  read: () => Promise<Value>,
  { revision, everyMs, isFinal }: ReadOptions<Value> = {},
): Reading<Value> {
  const { data, error, refetch } = useQuery({
    queryKey: key,
    async queryFn() {
      const began = performance.now();
      return { value: await read(), revision, tookMs: performance.now() - began };
    },
    refetchInterval({ state: { data: last, error } }) {
      if (!last || isFinal?.(last.value)) return false;
      if (error) return LONGEST_PAUSE_MS;
      const pauseMs = last.revision === revision ? everyMs : SHORTEST_PAUSE_MS;
      return (
        pauseMs !== undefined && Math.max(pauseMs, Math.min(last.tookMs * PAUSE_FACTOR, LONGEST_PAUSE_MS))
      );
    },
  });
  return { value: data?.value, error, retry: () => void refetch() };
}
