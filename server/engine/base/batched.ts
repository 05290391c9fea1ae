import DataLoader from "dataloader";
import { inEmptyContext } from "./empty-context.js";

export type Read<Key, Value> = (key: Key) => Promise<Value>;

/** Turns a read of many keys into a read of one. The calls of one turn of the event loop go as one. An `Error` among the values is thrown for its key. */
export function batched<Key, Value>(
  read: (keys: readonly Key[]) => Promise<readonly (Value | Error)[]>,
  maxBatchSize: number,
  nameOf: (key: Key) => unknown = (key) => key,
): Read<Key, Value> {
  const loader: DataLoader<Key, Value, unknown> = new DataLoader(
    (keys) => {
      loader.clearAll();
      return inEmptyContext(() => read(keys));
    },
    { maxBatchSize, cacheKeyFn: nameOf, batchScheduleFn: setImmediate },
  );
  return (key) => loader.load(key);
}
