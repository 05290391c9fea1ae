import type { AccessToken, AccessTokenRequest } from "../../sdk/model/access-token.js";
import type { DateTime, ExecutionSummary } from "../../sdk/model/execution.js";

/** In order of increasing rights. Each role includes those before it. */
export const ROLES = ["VIEWER", "OPERATOR", "ADMIN"] as const;
export type Role = (typeof ROLES)[number];

/** Everything that a caller can ask to do. `verb` completes the message that refuses it. */
export const ACTIONS = {
  read: { minimumRole: "VIEWER", verb: "read" },
  list: { minimumRole: "VIEWER", verb: "list executions" },
  readWorkflow: { minimumRole: "VIEWER", verb: "read workflows" },
  readLimits: { minimumRole: "VIEWER", verb: "read the limits" },
  start: { minimumRole: "OPERATOR", verb: "start" },
  signal: { minimumRole: "OPERATOR", verb: "send that signal to" },
  restart: { minimumRole: "OPERATOR", verb: "restart" },
  retryNode: { minimumRole: "OPERATOR", verb: "retry a node of" },
  redoFailed: { minimumRole: "OPERATOR", verb: "redo the failed messages of" },
  resume: { minimumRole: "OPERATOR", verb: "resume" },
  upgrade: { minimumRole: "OPERATOR", verb: "upgrade" },
  cancel: { minimumRole: "OPERATOR", verb: "cancel" },
  undo: { minimumRole: "OPERATOR", verb: "undo" },
  pause: { minimumRole: "OPERATOR", verb: "pause" },
  unpause: { minimumRole: "OPERATOR", verb: "unpause" },
  createAccessToken: { minimumRole: "OPERATOR", verb: "create an access token for" },
  deploy: { minimumRole: "ADMIN", verb: "deploy workflows" },
  removeWorkflow: { minimumRole: "ADMIN", verb: "remove workflows" },
  erase: { minimumRole: "ADMIN", verb: "erase" },
  setLimits: { minimumRole: "ADMIN", verb: "set the limits" },
} as const satisfies Record<string, { minimumRole: Role; verb: string }>;
export type Action = keyof typeof ACTIONS;

/** What a caller asks to do, and to what. */
export interface Permission {
  readonly action: Action;
  readonly namespace?: string;
  readonly workflowId?: string;
  readonly execution?: ExecutionSummary;
  /** The signal's name, when the action is `signal`. */
  readonly signal?: string;
}

/** The caller, as the API shows it. */
export interface Viewer {
  readonly name: string | null;
  /** Null for the holder of an access token. */
  readonly role: Role | null;
  readonly namespaces: readonly string[] | null;
  readonly outputs: boolean;
  readonly stacks: boolean;
  readonly expiresAt: DateTime | null;
}

export interface IssuedToken extends AccessToken {
  /** What `startedBy`, `signal.by` and the record of commands call its holder. */
  readonly name: string;
}

/** One caller's rights, which the transport works out from what the caller sent. */
export interface Access {
  readonly viewer: Viewer;
  /** Whether lists may hold rows that the caller may not read, even within the caller's namespaces. */
  readonly hidesRows: boolean;
  /** Identifies a caller whose idempotency keys are kept apart from everyone else's. */
  readonly idempotencyScope?: string;
  /** Identifies a token's holder. It is stored with the executions that the holder starts. */
  readonly tokenSubject?: string;
  /** If the application's `authorize` throws, this logs the error and returns false. */
  allows(permission: Permission): boolean | Promise<boolean>;
  /** Like `allows`, but passes on an error from `authorize`. */
  allowsOrThrows(permission: Permission): boolean | Promise<boolean>;
  /** Throws if the caller's credential no longer has these rights. Absent where they cannot change. */
  reauthenticate?(): Promise<void>;
  /** Makes a token in the caller's name, for something in `namespace`. Absent for a token's holder. */
  signToken?(request: AccessTokenRequest, namespace: string): Promise<IssuedToken>;
}
