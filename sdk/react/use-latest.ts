import { useEffect, useState } from "react";
import { Outage } from "../client/network/outage.js";
import { isUnavailable } from "../client/network/transport.js";

export type Opener<Value> = (abortSignal: AbortSignal) => AsyncIterable<Value>;

export interface Latest<Value> {
  readonly value?: Value;
  readonly error?: Error;
}

/**
 * Returns the latest value of the stream that `open` returns, which stays open while the component is shown. When
 * `open` changes, no value of the old stream is returned, not even for one render. If the server cannot be reached,
 * the error is returned and the stream is opened again.
 */
export function useLatest<Value>(open: Opener<Value> | undefined): Latest<Value> {
  const [latest, setLatest] = useState<Latest<Value> & { readonly from?: Opener<Value> }>({});

  useEffect(() => {
    if (!open) return;
    const closing = new AbortController();
    const { signal } = closing;
    const follow = async (): Promise<void> => {
      for (const outage = new Outage(); !signal.aborted; await outage.pause(signal)) {
        try {
          for await (const value of open(signal)) if (!signal.aborted) setLatest({ from: open, value });
          return;
        } catch (thrown) {
          if (signal.aborted) return;
          const error = thrown as Error;
          setLatest(({ from, value }) => ({ from: open, value: from === open ? value : undefined, error }));
          if (!isUnavailable(error)) return;
        }
      }
    };
    void follow();
    return () => closing.abort();
  }, [open]);

  return latest.from === open ? latest : {};
}
