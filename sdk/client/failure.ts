import type { Failure, FailureCause } from "./model.js";

/** A failure as the engine stores it. What the error does not have is left out. */
export interface StoredFailure extends Omit<Failure, "code" | "causes"> {
  readonly code?: string;
  readonly causes?: Failure["causes"];
  /** The classes that the error and its causes belong to, for `retryOn` and `noRetryOn`. */
  readonly classes?: readonly string[];
}

export function toFailure(stored: StoredFailure): Failure;
export function toFailure(stored: StoredFailure | null | undefined): Failure | null;
export function toFailure(stored: StoredFailure | null | undefined): Failure | null {
  if (!stored) return null;
  const { name, message, code = null, nodeId, stack, causes = [] } = stored;
  return { name, message, code, nodeId, stack, causes };
}

/** A line for a person, such as `Caused by Error [ECONNREFUSED]: connect failed`. */
export function describeCause({ name, message, code }: FailureCause): string {
  return `Caused by ${name}${code === null ? "" : ` [${code}]`}: ${message}`;
}
