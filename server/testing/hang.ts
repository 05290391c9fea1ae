import type { StepContext } from "../../sdk/builder/context.js";

const hanging = new WeakSet<AbortSignal>();

/** Whether the attempt that has this abort signal is inside `hang`. */
export function isHanging(abortSignal: AbortSignal): boolean {
  return hanging.has(abortSignal);
}

/**
 * For a step in a test: waits in a way that `advance` and `settle` do not wait for, so that the clock can move to a
 * time-out. It resolves with `until`, if that is given, and rejects when the attempt is aborted.
 */
export function hang<Value = never>(
  { abortSignal }: Pick<StepContext, "abortSignal">,
  until?: PromiseLike<Value>,
): Promise<Value> {
  hanging.add(abortSignal);
  return new Promise<Value>((resolve, reject) => {
    abortSignal.throwIfAborted();
    abortSignal.addEventListener("abort", () => reject(abortSignal.reason));
    until?.then(resolve, reject);
  }).finally(() => hanging.delete(abortSignal));
}
