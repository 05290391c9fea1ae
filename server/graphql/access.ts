import type { DateTime, ExecutionSummary } from "../../sdk/client/model.js";

/** Weakest first: each may do all that those before it may. */
export const ROLES = ["VIEWER", "OPERATOR", "ADMIN"] as const;
export type Role = (typeof ROLES)[number];

export type Action =
  | "read"
  | "list"
  | "readWorkflow"
  | "readLimits"
  | "start"
  | "signal"
  | "restart"
  | "retryNode"
  | "resume"
  | "cancel"
  | "createAccessToken"
  | "deploy"
  | "setLimits";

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

/** One caller's rights, which the transport works out from what the caller sent. */
export interface Access {
  readonly viewer: Viewer;
  allows(permission: Permission): boolean | Promise<boolean>;
}
