import type { ExecutionSummary } from "../../sdk/model/execution.js";
import { isUndoing, isUnfinished } from "../../sdk/model/lifecycle.js";
import type { PageRequest } from "../../sdk/model/paging.js";
import { AttemptConnectionType, connectAttempts } from "./attempts.js";
import { builder, given } from "./builder.js";
import { connect, type ListConnection, pageArguments } from "./connection.js";
import type { Context } from "./context.js";
import { connectHistory, descendantsArgument, EventConnectionType, historyArguments } from "./events.js";
import { demandOutputs, visibleExecution } from "./guards.js";
import { connectOutput, type LocatedMessage, MessageConnectionType } from "./messages.js";
import { changingField, readPart } from "./snapshot.js";
import { ExecutionStatusType, FailureType } from "./statuses.js";
import { UndoConnectionType, UndoSummaryType } from "./undos.js";
import type { Slice } from "./visible-rows.js";

const DEFAULT_WAIT_MS = 30_000;
// A shorter wait counts as part of the request that was authenticated.
const REAUTHENTICATE_AFTER_MS = 1000;

export const ExecutionType = builder.objectRef<ExecutionSummary>("Execution");

ExecutionType.implement({
  description: "One run of a workflow.",
  fields: (t) => {
    const link = (id: "originId" | "continuedAsId" | "parentId", description: string) =>
      t.field({
        type: ExecutionType,
        nullable: true,
        description: `${description} Null, too, if the caller may not see it.`,
        resolve: async (execution, values, context) =>
          visibleExecution(context, await changingField(id)(execution, values, context)),
      });
    return {
      id: t.exposeID("id", { description: "Unique among all executions." }),
      namespace: t.exposeString("namespace", { description: "Its workflow's namespace." }),
      workflowId: t.exposeID("workflowId", { description: "The workflow that it runs." }),
      version: t.string({
        description: "The version of the workflow that it runs. It changes when the execution moves.",
        resolve: changingField("version"),
      }),
      status: t.field({
        type: ExecutionStatusType,
        description: "Its current status.",
        resolve: changingField("status"),
      }),
      held: t.boolean({
        description:
          "Whether no live worker has its graph and it cannot move to another. `blockedBy` says why.",
        resolve: changingField("held"),
      }),
      paused: t.boolean({
        description: "Whether it is paused: by itself, with an ancestor or with its workflow.",
        resolve: changingField("paused"),
      }),
      key: t.string({
        nullable: true,
        description: "Its key, if its workflow has one. Null, too, for a caller who may not see outputs.",
        resolve: ({ key }, _, { access }) => (access.viewer.outputs ? key : null),
      }),
      tags: t.field({
        type: "JSON",
        description: "An object with its tags. Empty for a caller who may not see outputs.",
        resolve: ({ tags }, _, { access }) => (access.viewer.outputs ? tags : {}),
      }),
      undo: t.field({
        type: UndoSummaryType,
        nullable: true,
        description: "The state of its undo. Null until it has ended, and if it has nothing to undo.",
        resolve: changingField("undo"),
      }),
      undos: t.field({
        type: UndoConnectionType,
        description: "What there is to undo, latest step first.",
        args: pageArguments,
        resolve: ({ id }, page, context) =>
          connect(context, given(page), { page: (request) => context.operations.undos(id, request) }),
      }),
      priority: t.exposeInt("priority", { description: "Higher ones leave the queue first." }),
      startedBy: t.exposeString("startedBy", {
        nullable: true,
        description: "Who started it or, for a restart, retry or resume, its origin.",
      }),
      createdAt: t.expose("createdAt", { type: "DateTime", description: "When it was started." }),
      startAt: t.expose("startAt", {
        type: "DateTime",
        nullable: true,
        description: "The `startAt` that it was started with.",
      }),
      endedAt: t.field({
        type: "DateTime",
        nullable: true,
        description: "When it ended.",
        resolve: changingField("endedAt"),
      }),
      error: t.field({
        type: FailureType,
        nullable: true,
        description: "Why it did not succeed.",
        resolve: changingField("error"),
      }),
      originId: t.exposeID("originId", { nullable: true, description: "The id of `origin`." }),
      continuedAsId: t.id({
        nullable: true,
        description: "The id of `continuedAs`.",
        resolve: changingField("continuedAsId"),
      }),
      parentId: t.exposeID("parentId", { nullable: true, description: "The id of `parent`." }),
      origin: link("originId", "The execution of which this is a restart, retry or resume."),
      continuedAs: link(
        "continuedAsId",
        "The retry or resume that continues this one, or the execution that its `continueAsNew` started.",
      ),
      parent: link("parentId", "The execution that started this one as a sub-workflow."),
      input: t.field({
        type: "JSON",
        nullable: true,
        description: "What it was started with. Only for callers who may see outputs.",
        resolve: ({ id }, _, context) => {
          demandOutputs(context);
          return context.budget.read(() => context.operations.input(id));
        },
      }),
      result: t.field({
        type: "JSON",
        nullable: true,
        description: "The result, when there is exactly one.",
        resolve: async (execution, _, context) => {
          const { edges, hasNextPage } = await connectResults(context, execution, { first: 1 }).read();
          return hasNextPage ? null : edges[0]?.node.message.payload;
        },
      }),
      results: t.field({
        type: MessageConnectionType,
        description: "The messages that reached a terminal, in order.",
        args: pageArguments,
        resolve: (execution, page, context) => connectResults(context, execution, given(page)),
      }),
      events: t.field({
        type: EventConnectionType,
        description: "The events so far, oldest first.",
        args: {
          nodeId: t.arg.id({ description: "Only this node's." }),
          ...descendantsArgument,
          ...historyArguments,
        },
        resolve: ({ id }, values, context) => connectHistory(context, { ...given(values), executionId: id }),
      }),
      attempts: t.field({
        type: AttemptConnectionType,
        description: "A node's failed attempts, oldest first.",
        args: { nodeId: t.arg.id({ required: true, description: "The node." }), ...pageArguments },
        resolve: ({ id }, { nodeId, ...page }, context) =>
          connectAttempts(context, { executionId: id, nodeId }, given(page)),
      }),
      blockedBy: t.string({
        nullable: true,
        description: "Why it is not making progress, when no wait or timer explains that.",
        resolve: (execution, _, context) =>
          readPart(context, execution, () => context.operations.blockedBy(execution.id)),
      }),
      awaitEnd: t.field({
        type: ExecutionType,
        description:
          "Resolves when the execution has ended and its undo is not running, or with its present state after timeoutMs.",
        args: { timeoutMs: t.arg.int({ defaultValue: DEFAULT_WAIT_MS, description: "How long to wait." }) },
        resolve: (execution, { timeoutMs }, context) =>
          awaitEnd(context, execution, timeoutMs ?? DEFAULT_WAIT_MS),
      }),
    };
  },
});

function connectResults(
  context: Context,
  execution: ExecutionSummary,
  page: PageRequest,
): ListConnection<LocatedMessage> {
  const results = (): ListConnection<LocatedMessage> =>
    connectOutput(context, { executionId: execution.id }, page);
  let loaded: Promise<Slice<LocatedMessage>> | undefined;
  return {
    ...results(),
    read: () => (loaded ??= readPart(context, execution, () => results().read())),
    count: () =>
      readPart(context, execution, () => context.operations.countOutput({ executionId: execution.id })),
  };
}

/** If the wait is interrupted, returns the current state. An error would hide a new execution's id from the caller. */
async function awaitEnd(
  context: Context,
  execution: ExecutionSummary,
  timeoutMs: number,
): Promise<ExecutionSummary> {
  // An aborted execution may be about to resume automatically, in which case the engine waits until it has.
  if (!isUnfinished(execution) && !isUndoing(execution)) return execution;
  const request = context.openLongRequest();
  const timer = setTimeout(request.interrupt, Math.max(timeoutMs, 0));
  const began = performance.now();
  try {
    const latest = await context.operations.awaitEnd(execution.id, request.signal);
    if (context.access.reauthenticate && performance.now() - began > REAUTHENTICATE_AFTER_MS) {
      await context.access.reauthenticate();
    }
    return latest;
  } finally {
    clearTimeout(timer);
    request.release();
  }
}
