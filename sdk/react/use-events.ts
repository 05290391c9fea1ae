import { useEffect, useMemo, useRef } from "react";
import type { ExecutionHandle, WorkflowEvent, WorkflowTypes } from "../client/index.js";
import { notify } from "../client/listener.js";
import { isUnavailable } from "../client/network/transport.js";
import { type Opener, useLatest } from "./use-latest.js";

/**
 * Calls the latest `onEvent` once for each of the execution's events. Returns the error that ended the stream, if
 * any.
 */
export function useEvents<Types extends WorkflowTypes>(
  handle: ExecutionHandle<Types> | undefined,
  onEvent: ((event: WorkflowEvent<Types>) => void) | undefined,
): Error | undefined {
  const listener = useRef(onEvent);
  useEffect(() => {
    listener.current = onEvent;
  });

  const isListening = onEvent !== undefined;
  const open = useMemo((): Opener<void> | undefined => {
    if (!handle || !isListening) return undefined;
    // React may close and reopen the stream, as when a hidden component is shown again.
    let after: string | undefined;
    // biome-ignore lint/correctness/useYield: an event goes to the listener, and causes no render by itself
    return async function* (abortSignal) {
      for await (const event of handle.events({ after, abortSignal })) {
        after = event.cursor;
        void notify("onEvent", listener.current, event);
      }
    };
  }, [handle, isListening]);

  const { error } = useLatest(open);
  // The stream is opened again after an outage, and gives no value that would clear this error.
  return isUnavailable(error) ? undefined : error;
}
