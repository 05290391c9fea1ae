import type { Json } from "../format/json.js";
import type { DeployedWorkflow } from "./backend.js";

export const DEPLOY_OUTCOMES = ["STAY", "MOVE", "HOLD"] as const;
export type DeployOutcome = (typeof DEPLOY_OUTCOMES)[number];

/** A workflow that is about to be deployed, without its code. */
export type ProposedWorkflow = Omit<DeployedWorkflow, "id" | "version" | "paused">;

/** Unfinished executions of one workflow that a deploy would treat alike. */
export interface OutcomeGroup {
  readonly namespace: string;
  readonly workflowId: string;
  readonly outcome: DeployOutcome;
  /** A sentence. */
  readonly reason: string;
  readonly count: number;
  /** One of them. */
  readonly executionId: string;
}

/** What an execution was sent under schemas that have changed since. */
export interface StoredValues {
  readonly input?: {
    /** Absent if it was started without input. */
    readonly sent?: Json;
    /** What the former schema made of it. Absent if no node has been given that yet. */
    readonly inUse?: Json;
  };
  readonly signals: readonly {
    readonly nodeId: string;
    readonly name: string;
    readonly sent: Json;
    /** What the former schema made of it, if that has run. */
    readonly inUse?: Json;
  }[];
}

/** An execution that would move if its values fit the new schemas. Only the workflow's code can tell. */
export interface UncheckedMove {
  readonly group: OutcomeGroup;
  /** The index of its new graph among the proposed workflows. */
  readonly workflow: number;
  readonly values: StoredValues;
}

export interface DeployCheckPage {
  readonly groups: readonly OutcomeGroup[];
  readonly unchecked: readonly UncheckedMove[];
  /** The cursor of the next page, if there is one. */
  readonly next: string | null;
}
