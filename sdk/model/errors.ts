import type { Problem } from "../format/definition.js";
import { quote } from "../format/problem.js";
import { matchEveryCopy } from "./every-copy.js";

/** Each reason for a refusal, with the HTTP status that it stands for. */
export const ERROR_STATUSES = {
  BAD_INPUT: 400,
  INVALID_WORKFLOW: 400,
  NODE_NOT_FAILED: 400,
  PARENT_NOT_FINISHED: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  NOT_ABORTED: 409,
  ALREADY_RESUMED: 409,
  ALREADY_RETRIED: 409,
  DEFINITION_CHANGED: 409,
  RESTART_IN_PROGRESS: 409,
  NOT_WAITING: 409,
  CANNOT_UPGRADE: 409,
  HAS_UNFINISHED: 409,
  ALREADY_RUNNING: 409,
  UNDONE: 409,
  NOTHING_TO_UNDO: 409,
  HAS_ENDED: 409,
  HAS_PARENT: 409,
  PAUSED_ELSEWHERE: 409,
  WOULD_REPEAT: 409,
  TOO_LARGE: 413,
  LIMIT_REACHED: 429,
  UNAVAILABLE: 503,
} as const;
export type ErrorCode = keyof typeof ERROR_STATUSES;

/** A refusal, the same in process and over the network. Its message is a sentence for a person. */
export class MillraceError extends Error {
  static {
    matchEveryCopy(MillraceError, "MillraceError");
  }

  override readonly name: string = "MillraceError";
  readonly code: ErrorCode;
  readonly status: number;
  readonly problems: readonly Problem[];
  /** For `ALREADY_RUNNING`: the execution that holds the key. */
  readonly holderId: string | undefined;

  constructor(
    code: ErrorCode,
    message: string,
    details: ErrorOptions & { problems?: readonly Problem[]; holderId?: string } = {},
  ) {
    super(message, details);
    this.code = code;
    this.status = ERROR_STATUSES[code];
    this.problems = details.problems ?? [];
    this.holderId = details.holderId;
  }
}

export function unknownExecution(id: string): MillraceError {
  const message = `There is no execution ${quote(id)}. If retention or an erasure has deleted it, it is no longer restartable.`;
  return new MillraceError("NOT_FOUND", message);
}

export function unknownKey({ workflowId, key }: { workflowId: string; key: string }): MillraceError {
  return new MillraceError(
    "NOT_FOUND",
    `Workflow ${quote(workflowId)} has no execution with the key ${quote(key)}.`,
  );
}
