import { AsyncResource } from "node:async_hooks";

// Node.js has no public way to leave every AsyncLocalStorage, and even this module may be imported inside a request.
// These are the fields in which it keeps an async resource's stores: the first up to version 22, the second from 24.
const CONTEXT_FIELDS = ["kResourceStore", "context_frame"];

const root = new AsyncResource("Millrace");
for (const field of Object.getOwnPropertySymbols(root)) {
  if (CONTEXT_FIELDS.includes(field.description ?? "")) Reflect.set(root, field, undefined);
}

const newResource = (): AsyncResource => new AsyncResource("Millrace");

/**
 * Calls `work` outside every AsyncLocalStorage, and so outside OpenTelemetry's context too. The engine batches the
 * work of many callers, which would otherwise all run in the context of whichever came first. Each call has its own
 * context, so what one function sets with `enterWith` reaches no other.
 */
export function inEmptyContext<Result>(work: () => Result): Result {
  return root.runInAsyncScope(newResource).runInAsyncScope(work);
}
