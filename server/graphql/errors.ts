import { GraphQLError } from "graphql";
import { MillraceError } from "../../sdk/model/errors.js";
import type { Logger } from "../nodes/behaviour.js";
import { describeFault } from "./fault.js";

function rootOf(error: unknown): unknown {
  return error instanceof GraphQLError && error.originalError ? rootOf(error.originalError) : error;
}

/** The error code and status for the client, and the HTTP status to use if the error is the whole response. */
type Verdict = { message: string; extensions: object; http?: object };

function refusal({ message, code, status, problems, holderId }: MillraceError): Verdict {
  const listsProblems = problems.length > 0 || code === "BAD_INPUT";
  return {
    message,
    extensions: { code, status, ...(listsProblems && { problems }), ...(holderId && { holderId }) },
  };
}

function judge(error: unknown, path: GraphQLError["path"], logger: Logger): Verdict {
  const root = rootOf(error);
  if (root instanceof MillraceError) return refusal(root);
  // GraphQL's errors about a request have no path, or point at an argument. Any other is a bug in the server.
  if (root instanceof GraphQLError && (!path || root.nodes)) {
    const { message } = error as GraphQLError;
    const badInput = new MillraceError("BAD_INPUT", message, { problems: [{ message }] });
    return { ...refusal(badInput), http: { status: 400, spec: true } };
  }
  const reference = crypto.randomUUID();
  logger.error({ reference, path, fault: describeFault(root) }, "A request failed unexpectedly");
  return {
    message: `The server failed unexpectedly. Its log has the reference ${reference}.`,
    extensions: { code: "INTERNAL_SERVER_ERROR", status: 500 },
    http: { status: 500 },
  };
}

/**
 * Converts a thrown value into the error for the client: an expected error with its code, or a generic internal one.
 */
export function presentError(error: unknown, logger: Logger): GraphQLError {
  const located = error instanceof GraphQLError ? error : undefined;
  if (located?.extensions.status !== undefined) return located;
  const { source, positions, path } = located ?? {};
  const verdict = judge(error, path, logger);
  const http = located?.extensions.http ?? (path ? undefined : verdict.http);
  // Yoga reads `http` to choose the response's status. It is not for clients.
  const extensions = Object.defineProperty({ ...verdict.extensions }, "http", {
    value: http,
    writable: true,
  });
  return new GraphQLError(verdict.message, { source, positions, path, extensions });
}
