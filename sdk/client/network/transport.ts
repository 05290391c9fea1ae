import type { Problem } from "../../format/definition.js";
import { ERROR_STATUSES, type ErrorCode, MillraceError } from "../../model/errors.js";

export interface Operation {
  readonly query: string;
  readonly variables?: object;
}

export interface GraphQLError {
  readonly message: string;
  readonly path?: readonly (string | number)[];
  readonly extensions?: {
    readonly code?: string;
    readonly problems?: readonly Problem[];
    readonly holderId?: string;
  };
}

export interface Reply {
  readonly data?: unknown;
  readonly errors?: readonly GraphQLError[];
}

export type Replies = AsyncIterable<Reply> | readonly Reply[];

/**
 * Sends one operation and resolves once the server is reached. If the connection fails, then or later, it throws
 * `UNAVAILABLE`. Aborting `signal` releases the connection.
 */
export type Transport = (
  operation: Operation,
  key: string | undefined,
  signal: AbortSignal,
) => Promise<Replies>;

/** A connection that receives nothing for this long is treated as broken. Servers send heartbeats. */
export const SILENCE_MS = 45_000;

/** A response that is neither data nor an expected error: a bug in the server or the query, or a wrong address. */
export class ServerError extends Error {
  override readonly name = "ServerError";
  readonly errors: readonly GraphQLError[];

  constructor(message: string, errors: readonly GraphQLError[] = []) {
    super(message);
    this.errors = errors;
  }
}

export function dataOf({ data, errors }: Reply): unknown {
  const error = errors?.[0];
  if (!error) return data;
  const { code = "", problems, holderId } = error.extensions ?? {};
  throw Object.hasOwn(ERROR_STATUSES, code)
    ? new MillraceError(code as ErrorCode, error.message, { problems, holderId })
    : new ServerError(error.message, errors);
}

export function unreachable(url: string, cause?: unknown): MillraceError {
  // Node.js reports the cause, such as ECONNREFUSED; browsers do not.
  const reason = (cause as { cause?: { code?: string } } | undefined)?.cause?.code;
  const message = `Cannot reach the Millrace server at ${url}${reason ? ` (${reason})` : ""}.`;
  return new MillraceError("UNAVAILABLE", message, { cause });
}

export function isUnavailable(error: unknown): boolean {
  return error instanceof MillraceError && error.code === "UNAVAILABLE";
}
