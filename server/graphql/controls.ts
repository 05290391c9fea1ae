import type { Sender } from "../../sdk/model/commands.js";
import { MillraceError } from "../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../sdk/model/execution.js";
import type { Action } from "./access.js";
import { builder } from "./builder.js";
import type { Context } from "./context.js";
import { ExecutionType } from "./executions.js";
import { demand, demandExecution, on } from "./guards.js";

async function control(
  context: Context,
  action: Action,
  executionId: string,
  perform: (sender: Sender) => Promise<ExecutionSummary>,
): Promise<ExecutionSummary> {
  const target = await demandExecution(context, executionId, action);
  // The response is an execution with the same input, so the caller must be allowed to read this one.
  await demand(context, on(target, "read"));
  return perform(context.access.viewer);
}

const target = builder.args((t) => ({
  executionId: t.id({ required: true, description: "The execution to act on." }),
}));

builder.mutationFields((t) => ({
  restart: t.field({
    type: ExecutionType,
    description: "Runs an execution again, as a new one with the same input. Cancels it if it has not ended.",
    args: {
      ...target,
      fromNodeId: t.arg.id({ description: "Run only this node and those after it, on recorded output." }),
      idempotencyKey: t.arg.string({ description: "A repeat with the same key returns the first restart." }),
    },
    resolve: (_, values, context) =>
      control(context, "restart", values.executionId, (sender) =>
        context.operations.restart(
          values.executionId,
          values.fromNodeId ?? undefined,
          { idempotencyKey: values.idempotencyKey ?? undefined },
          sender,
        ),
      ),
  }),
  retryNode: t.field({
    type: ExecutionType,
    description: "Continues from a failed node, as a new execution. Nothing that was recorded runs again.",
    args: {
      ...target,
      nodeId: t.arg.id({ required: true, description: "A node that failed or timed out." }),
    },
    resolve: (_, values, context) =>
      control(context, "retryNode", values.executionId, (sender) =>
        context.operations.retryNode(values.executionId, values.nodeId, sender),
      ),
  }),
  redoFailed: t.field({
    type: ExecutionType,
    description:
      "Continues an ended execution, as a new one, with only the messages that a node dropped or sent to `errors`.",
    args: {
      ...target,
      nodeId: t.arg.id({ required: true, description: "The node at which they failed." }),
      runAgain: t.arg.idList({
        description: "The nodes with side effects that may run again, for all their messages.",
      }),
    },
    resolve: (_, { executionId, nodeId, runAgain }, context) =>
      control(context, "redoFailed", executionId, (sender) =>
        context.operations.redoFailed(executionId, nodeId, { runAgain: runAgain ?? undefined }, sender),
      ),
  }),
  pause: t.field({
    type: ExecutionType,
    description: "Pauses an execution and its descendants. Running attempts finish, and no new one begins.",
    args: target,
    resolve: (_, { executionId }, context) =>
      control(context, "pause", executionId, (sender) => context.operations.pause(executionId, sender)),
  }),
  unpause: t.field({
    type: ExecutionType,
    description: "Lets a paused execution go on. What fell due meanwhile is decided now, signals first.",
    args: target,
    resolve: (_, { executionId }, context) =>
      control(context, "unpause", executionId, (sender) => context.operations.unpause(executionId, sender)),
  }),
  resume: t.field({
    type: ExecutionType,
    description: "Continues an execution that a crash aborted, as a new execution.",
    args: {
      ...target,
      onStartedVersion: t.arg.boolean({
        description: "Resume even if its version is no longer the current one.",
      }),
    },
    resolve: (_, values, context) =>
      control(context, "resume", values.executionId, (sender) =>
        context.operations.resume(values.executionId, values.onStartedVersion ?? undefined, sender),
      ),
  }),
  upgrade: t.field({
    type: ExecutionType,
    description:
      "Moves an unfinished execution to the current graph of its revision, where new nodes behind it count as " +
      "passed. It keeps its id.",
    args: {
      ...target,
      from: t.arg.id({
        description: "Move to the current version, of any revision, and run again from this node of it.",
      }),
    },
    resolve: (_, values, context) =>
      control(context, "upgrade", values.executionId, (sender) =>
        context.operations.upgrade(values.executionId, values.from ?? undefined, sender),
      ),
  }),
  cancel: t.field({
    type: ExecutionType,
    description: "Stops an execution and all its descendants. An aborted one can then no longer be resumed.",
    args: {
      ...target,
      undo: t.arg.boolean({
        description:
          "With `false`, nothing is undone. That also gives up the pending, held or failed undo of one that has ended.",
      }),
    },
    resolve: (_, values, context) =>
      control(context, "cancel", values.executionId, (sender) => {
        if (values.undo === false && context.access.tokenSubject !== undefined)
          throw new MillraceError("FORBIDDEN", "An access token cannot cancel without the undo.");
        return context.operations.cancel(values.executionId, { undo: values.undo ?? undefined }, sender);
      }),
  }),
  undo: t.field({
    type: ExecutionType,
    description: "Begins an undo that is pending or was skipped, or tries a failed or held one again.",
    args: target,
    resolve: (_, values, context) =>
      control(context, "undo", values.executionId, (sender) =>
        context.operations.undo(values.executionId, sender),
      ),
  }),
}));
