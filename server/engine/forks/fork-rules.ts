import { quote } from "../../../sdk/format/problem.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { isFailure } from "../../../sdk/model/lifecycle.js";
import type { ExecutionDetail } from "../../store/executions.js";
import type { Fork } from "../../store/schema.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import type { NodeHead } from "../journal/head.js";
import { nodeRunsOf } from "../journal/node-runs.js";
import { findUnreplayable, sentSinceAdded } from "../journal/replay.js";
import { planFork } from "./fork-plan.js";

export interface ForkCase {
  readonly fork: Fork;
  readonly origin: ExecutionDetail;
  /** Whether the fork takes the origin's place, as a retry or resume does, and the restart of an awaited child. */
  readonly continues: boolean;
  readonly workflow: CompiledWorkflow;
  readonly heads: readonly NodeHead[];
  /** The origin's earlier forks that have not ended. */
  readonly liveForks: readonly Pick<ExecutionDetail, "id" | "fork">[];
}

function continuationRefusal({ fork, origin, workflow, heads }: ForkCase): MillraceError | undefined {
  if (origin.continuedAsId !== null) {
    const code = fork.kind === "resume" ? "ALREADY_RESUMED" : "ALREADY_RETRIED";
    return new MillraceError(
      code,
      `Execution ${origin.id} has been continued already, as ${origin.continuedAsId}.`,
    );
  }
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
  const refusal = forkCase.continues ? continuationRefusal(forkCase) : undefined;
  if (refusal) return refusal;
  const restart = forkCase.liveForks.find((earlier) => earlier.fork?.kind === "restart");
  if (restart) {
    return new MillraceError(
      "RESTART_IN_PROGRESS",
      `An earlier restart of this execution, ${restart.id}, has not ended.`,
    );
  }
  return (
    (forkCase.origin.layout ? passedNodeRefusal(forkCase) : undefined) ??
    (forkCase.fork.kind === "restart" ? unfinishedParentRefusal(forkCase) : undefined)
  );
}
