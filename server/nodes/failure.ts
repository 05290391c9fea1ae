import { inspect } from "node:util";
import type { Failure } from "../../sdk/client/model.js";
import { shorten } from "../../sdk/format/problem.js";
import { type Message, withMetadata } from "./message.js";

const MAX_NAME_LENGTH = 256;
const MAX_MESSAGE_LENGTH = 8_000;
const MAX_STACK_LENGTH = 16_000;

/** Takes anything that can be thrown, and never throws itself. */
export function describeFailure(error: unknown, nodeId: string): Failure {
  const message = typeof error === "string" ? error : textAt(error, "message");
  const stack = textAt(error, "stack");
  return {
    name: shorten(textAt(error, "name") || "Error", MAX_NAME_LENGTH),
    message: shorten(
      message ?? `Something other than an Error was thrown: ${show(error)}`,
      MAX_MESSAGE_LENGTH,
    ),
    nodeId,
    stack: stack === undefined ? null : shorten(stack, MAX_STACK_LENGTH),
  };
}

/** The message as it goes to an error port. */
export function withFailure(message: Message, failure: Failure, attempts: number, now: number): Message {
  return withMetadata(message, {
    "failure.attempts": attempts,
    "failure.exception": failure.name,
    "failure.message": failure.message,
    "failure.time": new Date(now).toISOString(),
    failureReason: failure.message,
  });
}

/** An error that `retryOn` and `noRetryOn` can pick out by its name. */
export class NodeError extends Error {
  readonly retryable: boolean;

  constructor(name: string, message: string, details: ErrorOptions & { retryable?: boolean } = {}) {
    super(message, details);
    this.name = name;
    this.retryable = details.retryable ?? true;
  }
}

function textAt(value: unknown, key: string): string | undefined {
  try {
    const field = (value as Record<string, unknown>)[key];
    return typeof field === "string" ? field : undefined;
  } catch {
    return undefined;
  }
}

function show(value: unknown): string {
  try {
    return inspect(value, { customInspect: false, breakLength: Number.POSITIVE_INFINITY });
  } catch {
    return "a value that cannot be read";
  }
}
