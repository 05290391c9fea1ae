import { useCallback, useEffect, useMemo, useRef } from "react";
import type { ExecutionHandle, ProgressEvent, TreeEvent } from "../client/index.js";
import { notify } from "../client/listener.js";
import { isUnavailable } from "../client/network/transport.js";
import { ProgressLog } from "./progress-log.js";
import { type Latest, type Opener, useLatest } from "./use-latest.js";

const NO_PROGRESS: readonly ProgressEvent[] = [];

/**
 * Gives each event to a reader once, and returns the latest value that it has returned for one. Without a handle it
 * does nothing. `createReader` is called for each execution, and must not change between renders.
 */
function useEventReader<Value>(
  handle: ExecutionHandle | undefined,
  descendants: boolean,
  createReader: () => (event: TreeEvent) => Value | undefined,
): Latest<Value> {
  const open = useMemo((): Opener<Value> | undefined => {
    if (!handle) return undefined;
    const read = createReader();
    // React may close and reopen the stream, as when a hidden component is shown again.
    let after: string | undefined;
    return async function* (abortSignal) {
      for await (const event of handle.events({ after, descendants, abortSignal })) {
        if (abortSignal.aborted) return;
        after = event.cursor;
        const value = read(event);
        if (value !== undefined) yield value;
      }
    };
  }, [handle, descendants, createReader]);

  const { value, error } = useLatest(open);
  // The stream is opened again after an outage, and may give no value that would clear this error.
  return { value, error: isUnavailable(error) ? undefined : error };
}

/** Calls the latest `onEvent` once for each event. Returns the error that ended the stream, if any. */
export function useEvents(
  handle: ExecutionHandle | undefined,
  descendants: boolean,
  onEvent: ((event: TreeEvent) => void) | undefined,
): Error | undefined {
  const listener = useRef(onEvent);
  useEffect(() => {
    listener.current = onEvent;
  });
  const createReader = useCallback(
    () => (event: TreeEvent) => void notify("onEvent", listener.current, event),
    [],
  );
  return useEventReader(onEvent && handle, descendants, createReader).error;
}

/** The value is a function, so that the list is copied once for each render and not for each event. */
function createProgressReader(): (event: TreeEvent) => (() => ProgressEvent[]) | undefined {
  const log = new ProgressLog();
  return (event) => (log.add(event) ? () => log.reports() : undefined);
}

export function useProgress(
  handle: ExecutionHandle | undefined,
  descendants: boolean,
): { readonly progress: readonly ProgressEvent[]; readonly error: Error | undefined } {
  const { value: readReports, error } = useEventReader(handle, descendants, createProgressReader);
  return { progress: useMemo(() => readReports?.() ?? NO_PROGRESS, [readReports]), error };
}
