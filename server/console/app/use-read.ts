import { keepPreviousData, useQuery } from "@tanstack/react-query";

const SHORTEST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 10_000;
const PAUSE_AFTER_FIRST_FAILURE_MS = 2000;
/** A read is followed by a pause this many times as long, so a costly one takes little of the server's time. */
const PAUSE_FACTOR = 5;

export interface Reading<Value> {
  readonly value: Value | undefined;
  readonly error: Error | null | undefined;
  /** With `keepsPrevious`: whether the value is still that of the key before. */
  readonly isPrevious?: boolean;
  readonly retry?: () => void;
}

export interface ReadOptions<Value> {
  /** Read again, soon, when this differs from what it was at the last read. */
  readonly revision?: unknown;
  /** Read again this often while the page is in view. */
  readonly everyMs?: number;
  /** Whether a value can no longer change. */
  readonly isFinal?: (value: Value) => boolean;
  /** When the key changes, return the old value until the new one has been read. */
  readonly keepsPrevious?: boolean;
  /** Read nothing for now. */
  readonly isOff?: boolean;
}

/** Returns the result of `read`. `key` identifies it, and must include everything that `read` depends on. */
export function useRead<Value>(
  key: readonly unknown[],
  read: (signal: AbortSignal) => Promise<Value>,
  { revision, everyMs, isFinal, keepsPrevious, isOff }: ReadOptions<Value> = {},
): Reading<Value> {
  const { data, error, refetch, isPlaceholderData } = useQuery({
    queryKey: key,
    enabled: !isOff,
    placeholderData: keepsPrevious ? keepPreviousData : undefined,
    async queryFn({ signal }) {
      const began = performance.now();
      return { value: await read(signal), revision, tookMs: performance.now() - began };
    },
    refetchInterval({ state: { data: last, error, errorUpdateCount } }) {
      if (last && isFinal?.(last.value)) return false;
      if (error) return Math.min(PAUSE_AFTER_FIRST_FAILURE_MS * errorUpdateCount, LONGEST_PAUSE_MS);
      if (!last) return false;
      const pauseMs = last.revision === revision ? everyMs : SHORTEST_PAUSE_MS;
      return (
        pauseMs !== undefined && Math.max(pauseMs, Math.min(last.tookMs * PAUSE_FACTOR, LONGEST_PAUSE_MS))
      );
    },
  });
  return { value: data?.value, error, isPrevious: isPlaceholderData, retry: () => void refetch() };
}
