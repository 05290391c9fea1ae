export interface FailureCause {
  /** The error's `name` or, where its class sets none, the name of that class. */
  readonly name: string;
  readonly message: string;
  /** The error's `code`, such as `ECONNREFUSED`. */
  readonly code: string | null;
}

export interface Failure extends FailureCause {
  readonly nodeId: string | null;
  readonly stack: string | null;
  /** The error's `cause` and inner `errors`, and theirs in turn, outermost first. At most 20. */
  readonly causes: readonly FailureCause[];
}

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
