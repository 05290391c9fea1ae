import { quote } from "../../../sdk/format/problem.js";
import { type ErrorCode, MillraceError } from "../../../sdk/model/errors.js";
import { isFailure, isUnfinished } from "../../../sdk/model/lifecycle.js";
import type { ExecutionDetail } from "../../store/executions.js";
import type { KeyState } from "../../store/keys.js";
import type { Fork } from "../../store/schema.js";
import { isUndone, undone } from "../base/executions.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import type { NodeHead } from "../journal/head.js";
import { nodeRunsOf } from "../journal/node-runs.js";
import { findUnreplayable, sentSinceAdded } from "../journal/replay.js";
import { alreadyRunning } from "../keys/holders.js";
import { isPlainRestart, planFork } from "./fork-plan.js";
import { hasUndoAhead } from "./origins.js";

export interface ForkCase {
  readonly fork: Fork;
  readonly origin: ExecutionDetail;
  /** Whether the fork takes the origin's place, as a retry or resume does, and the restart of an awaited child. */
  readonly continues: boolean;
  /** The engine asked. A parent that continues its child is responsible for all of that child's work. */
  readonly isAutomatic: boolean | undefined;
  readonly workflow: CompiledWorkflow;
  readonly heads: readonly NodeHead[];
  /** The origin's earlier forks that have not ended. */
  readonly liveForks: readonly Pick<ExecutionDetail, "id" | "fork">[];
  /** The execution that has the origin's undos: the origin, unless a fork has taken them over. */
  readonly undoOwner: ExecutionDetail;
  /** The key that the fork is to have. */
  readonly key: KeyState | undefined;
}

function continuedRefusal({ fork, origin, continues }: ForkCase): MillraceError | undefined {
  if (!continues || origin.continuedAsId === null) return undefined;
  const code = fork.kind === "resume" ? "ALREADY_RESUMED" : "ALREADY_RETRIED";
  return new MillraceError(
    code,
    `Execution ${origin.id} has been continued already, as ${origin.continuedAsId}.`,
  );
}

/** Two executions cannot share work that either may undo. */
function undoRefusal({
  fork,
  origin,
  isAutomatic,
  undoOwner,
  liveForks,
}: ForkCase): MillraceError | undefined {
  const takenOver = (code: ErrorCode, state: string): MillraceError =>
    new MillraceError(
      code,
      `Execution ${undoOwner.id} has taken over this execution's work and its undos, and ${state}. Restart that one instead.`,
    );
  const isTakenOver = undoOwner.id !== origin.id;
  if (isPlainRestart(fork))
    return isTakenOver && hasUndoAhead(undoOwner)
      ? takenOver("ALREADY_RETRIED", "may yet be undone")
      : undefined;
  if (isUndone(undoOwner)) return undone(undoOwner.id);
  if (origin.undoStatus !== "HANDED_OVER" || origin.undoId === null) return undefined;
  const other = isTakenOver && isUnfinished(undoOwner) ? undoOwner : liveForks[0];
  const message = `Execution ${other?.id} has taken over this execution's work and its undos, and has not ended.`;
  if (other) return new MillraceError("RESTART_IN_PROGRESS", message);
  if (undoOwner.layout?.length !== origin.layout?.length)
    return takenOver("DEFINITION_CHANGED", "has moved to another graph");
  return isTakenOver && !isAutomatic && undoOwner.status === "SUCCESS"
    ? takenOver("ALREADY_RETRIED", "has succeeded")
    : undefined;
}

function keyRefusal({ origin, key }: ForkCase): MillraceError | undefined {
  const holder = key?.holders.find(({ id, isHandingOver }) => id !== origin.id || isHandingOver);
  return holder && alreadyRunning(origin.workflowId, holder.id);
}

function continuationRefusal({ fork, origin, workflow, heads }: ForkCase): MillraceError | undefined {
  const isRetry = fork.kind === "retry";
  const named =
    !isRetry || fork.node === undefined ? undefined : nodeRunsOf(workflow.plan, origin, heads)[fork.node];
  if (named && !isFailure(named.status)) {
    const message = `Node ${quote(named.nodeId)} is ${named.status}; only one that is FAILURE or TIMED_OUT can be retried.`;
    return new MillraceError("NODE_NOT_FAILED", message);
  }
  if (fork.kind === "resume" && (origin.status !== "ABORTED" || origin.cancelRequested)) {
    const status = origin.cancelRequested ? "being cancelled" : origin.status;
    return new MillraceError(
      "NOT_ABORTED",
      `Execution ${origin.id} is ${status}; only an ABORTED one can be resumed.`,
    );
  }
  return undefined;
}

function unfinishedParentRefusal({ fork, origin, workflow, heads }: ForkCase): MillraceError | undefined {
  if (origin.endedAt !== null) return undefined;
  const { cleared } = planFork(workflow, heads, fork);
  const unfinished = [...cleared]
    .flatMap((node) => node.inputs.map((link) => link.source))
    .find((parent) => !cleared.has(parent) && !heads[parent.index]?.head.end);
  if (!unfinished) return undefined;
  const message = `Node ${quote(unfinished.id)} has not finished, so its output cannot be replayed yet. Wait for it, or restart from it.`;
  return new MillraceError("PARENT_NOT_FINISHED", message);
}

function passedNodeRefusal({ fork, workflow, heads }: ForkCase): MillraceError | undefined {
  const node = findUnreplayable({
    rerun: planFork(workflow, heads, fork).cleared,
    passedOf: ({ passed }) => passed,
    combines: (each) => workflow.behaviourOf(each).kind === "collector",
    historyOf: (link) => [...link.history, ...sentSinceAdded(link, heads)],
  });
  if (!node) return undefined;
  const message = `Node ${quote(node.id)} came with a move and has not run, so its output cannot be replayed. Restart from before it.`;
  return new MillraceError("PARENT_NOT_FINISHED", message);
}

/** Why a restart, retry or resume may not go ahead. */
export function forkRefusal(forkCase: ForkCase): MillraceError | undefined {
  const refusal =
    continuedRefusal(forkCase) ??
    undoRefusal(forkCase) ??
    (forkCase.continues ? continuationRefusal(forkCase) : undefined);
  if (refusal) return refusal;
  const restart = forkCase.liveForks.find((earlier) => earlier.fork?.kind === "restart");
  if (restart) {
    return new MillraceError(
      "RESTART_IN_PROGRESS",
      `An earlier restart of this execution, ${restart.id}, has not ended.`,
    );
  }
  return (
    keyRefusal(forkCase) ??
    (forkCase.origin.layout ? passedNodeRefusal(forkCase) : undefined) ??
    (forkCase.fork.kind === "restart" ? unfinishedParentRefusal(forkCase) : undefined)
  );
}
