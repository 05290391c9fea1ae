import { useEffect, useState } from "react";

export type Opener<Value> = (abortSignal: AbortSignal) => AsyncIterable<Value>;

export interface Latest<Value> {
  readonly value?: Value;
  readonly error?: Error;
}

/**
 * Returns the latest value of the stream that `open` returns, which stays open while the component is shown. When
 * `open` changes, no value of the old stream is returned, not even for one render.
 */
export function useLatest<Value>(open: Opener<Value> | undefined): Latest<Value> {
  const [latest, setLatest] = useState<Latest<Value> & { readonly from?: Opener<Value> }>({});

  useEffect(() => {
    if (!open) return;
    const closing = new AbortController();
    const follow = async (): Promise<void> => {
      for await (const value of open(closing.signal)) {
        if (!closing.signal.aborted) setLatest({ from: open, value });
      }
    };
    follow().catch((error: Error) => {
      if (closing.signal.aborted) return;
      setLatest(({ from, value }) => ({ from: open, value: from === open ? value : undefined, error }));
    });
    return () => closing.abort();
  }, [open]);

  return latest.from === open ? latest : {};
}
