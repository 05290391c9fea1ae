import { GraphQLError } from "graphql";
import { MillraceError } from "../../sdk/client/errors.js";
import type { Logger } from "../nodes/behaviour.js";

interface Fault {
  readonly name: string;
  readonly code?: unknown;
  readonly frames?: readonly string[];
  readonly cause?: Fault;
}

/** What may be logged of an unexpected error. Its message may quote a statement's values or a password. */
export function describeFault(error: unknown, depth = 0): Fault {
  if (!(error instanceof Error)) return { name: typeof error };
  const trace = error.stack?.replace(error.message, "") ?? "";
  return {
    name: error.name,
    code: "code" in error ? error.code : undefined,
    frames: trace.match(/(?<=^ +at ).+/gm) ?? [],
    cause: error.cause === undefined || depth === 3 ? undefined : describeFault(error.cause, depth + 1),
  };
}

function rootOf(error: unknown): unknown {
  return error instanceof GraphQLError && error.originalError ? rootOf(error.originalError) : error;
}

/** Turns whatever was thrown into what a client is told: a refusal with its code, or a bare internal error. */
export function presentError(error: unknown, logger: Logger): GraphQLError {
  const located = error instanceof GraphQLError ? error : undefined;
  if (located?.extensions.status !== undefined) return located;
  const present = (message: string, extensions: object): GraphQLError =>
    new GraphQLError(message, {
      source: located?.source,
      positions: located?.positions,
      path: located?.path,
      extensions: { http: located?.extensions.http, ...extensions },
    });
  const refuse = ({ message, code, status, problems }: MillraceError): GraphQLError =>
    present(message, { code, status, ...((problems.length > 0 || code === "BAD_INPUT") && { problems }) });

  const root = rootOf(error);
  if (root instanceof MillraceError) return refuse(root);
  // GraphQL's own complaints come before any field is resolved: syntax, validation, variables.
  if (located && root instanceof GraphQLError && !located.path) {
    return refuse(
      new MillraceError("BAD_INPUT", located.message, { problems: [{ message: located.message }] }),
    );
  }
  const reference = crypto.randomUUID();
  logger.error(
    { reference, path: located?.path, fault: describeFault(root) },
    "A request failed unexpectedly",
  );
  return present(`The server failed unexpectedly. Its log has the reference ${reference}.`, {
    code: "INTERNAL_SERVER_ERROR",
    status: 500,
    ...(!located?.path && { http: { status: 500 } }),
  });
}
