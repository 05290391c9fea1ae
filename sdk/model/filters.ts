import type { Time } from "../format/time.js";
import type { TagValues } from "./execution.js";
import type { ExecutionStatus } from "./lifecycle.js";

/** Every field that is set must match. With `false`, a flag selects the others. */
export interface ExecutionFilter {
  readonly namespace?: string;
  readonly workflowId?: string;
  readonly status?: readonly ExecutionStatus[];
  readonly key?: string | number;
  /** Only those that have all of these. */
  readonly tags?: TagValues;
  /** The beginning of the id, or all of it. */
  readonly idPrefix?: string;
  /** The end of the id, which is how lists abbreviate it. No index has that. */
  readonly idSuffix?: string;
  /** Only these, of which there may be 1,000. */
  readonly ids?: readonly string[];
  /** At this time or later. */
  readonly createdAfter?: Time;
  readonly createdBefore?: Time;
  /** The node that its error names. */
  readonly failedAt?: string;
  /** Its error's name, or the `error` of a `FailureGroup`. */
  readonly error?: string;
  readonly held?: boolean;
  readonly paused?: boolean;
  /** Those that are not children. */
  readonly root?: boolean;
  /** Those that have a successor. */
  readonly continued?: boolean;
  /** Those whose undo has failed or is held. */
  readonly undoBlocked?: boolean;
}

/** A filter with what only the server may add to it. */
export interface ExecutionQuery extends ExecutionFilter {
  /** Only these namespaces, as for a caller whose key is confined to them. */
  readonly within?: readonly string[];
  readonly parentId?: string;
  /** Only the restarts of this execution. */
  readonly restartOf?: string;
}

export interface WaitQuery extends Pick<ExecutionQuery, "namespace" | "workflowId" | "within"> {
  readonly executionId?: string;
  readonly nodeId?: string;
}

export type CommandQuery = Pick<WaitQuery, "executionId" | "within">;
