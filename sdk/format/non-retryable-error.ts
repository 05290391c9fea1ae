/** Throw it from a step to fail the message at once, whatever the node's `retry` allows. */
export class NonRetryableError extends Error {
  override readonly name: string = "NonRetryableError";
  readonly retryable = false;
}
