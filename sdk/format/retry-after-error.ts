import { type Duration, toMilliseconds } from "./duration.js";

/** Throw it from a step to say when to try again. If the step has a `limit`, no attempt with its key begins until then. */
export class RetryAfterError extends Error {
  override readonly name: string = "RetryAfterError";
  readonly retryAfterMs: number;
  readonly setsDelay = true;

  constructor(message: string, { after, ...options }: ErrorOptions & { readonly after: Duration }) {
    super(message, options);
    this.retryAfterMs = toMilliseconds(after);
  }
}
