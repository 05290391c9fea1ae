import { useState, useSyncExternalStore } from "react";
import { createStore } from "./store.js";

const MOST_KEPT = 2000;

const values = new Map<string, unknown>();
/** Counts the changes that components must be told of. */
const changes = createStore(0);

export function recall<Value>(name: readonly unknown[]): Value | undefined {
  return values.get(JSON.stringify(name)) as Value | undefined;
}

/** Keeps a value until the page is reloaded, or until it is the oldest of too many. */
export function keep(name: readonly unknown[], value: unknown): void {
  const key = JSON.stringify(name);
  values.delete(key);
  values.set(key, value);
  if (values.size > MOST_KEPT) values.delete(values.keys().next().value as string);
}

/** State that outlasts its component, for whatever a person has typed or chosen. Components with one name share it. */
export function useKept<Value>(name: readonly unknown[], initial: Value): [Value, (value: Value) => void] {
  const [fallback] = useState(initial);
  const value = useSyncExternalStore(changes.subscribe, () => recall<Value>(name) ?? fallback);
  function set(next: Value): void {
    keep(name, next);
    changes.set(changes.get() + 1);
  }
  return [value, set];
}
