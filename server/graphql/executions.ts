import { type ExecutionSummary, hasEnded } from "../../sdk/client/model.js";
import { builder, given } from "./builder.js";
import { pageArguments } from "./connection.js";
import type { Context } from "./context.js";
import { connectHistory, EventConnectionType, historyArguments } from "./events.js";
import { demandOutputs, visibleExecution } from "./guards.js";
import { connectOutput, MessageConnectionType } from "./messages.js";
import { ExecutionStatusType, FailureType } from "./statuses.js";

const DEFAULT_WAIT_MS = 30_000;

export const ExecutionType = builder.objectRef<ExecutionSummary>("Execution");

ExecutionType.implement({
  description: "One run of a workflow.",
  fields: (t) => {
    const link = (id: "originId" | "continuedAsId" | "parentId", description: string) =>
      t.field({
        type: ExecutionType,
        nullable: true,
        description: `${description} Null, too, if the caller may not see it.`,
        resolve: (execution, _, context) => visibleExecution(context, execution[id]),
      });
    return {
      id: t.exposeID("id", { description: "Unique among all executions." }),
      namespace: t.exposeString("namespace", { description: "Its workflow's namespace." }),
      workflowId: t.exposeID("workflowId", { description: "The workflow that it runs." }),
      version: t.exposeString("version", { description: "The workflow's version, which it stays on." }),
      status: t.expose("status", { type: ExecutionStatusType, description: "Where it stands." }),
      priority: t.exposeInt("priority", { description: "Higher ones leave the queue first." }),
      startedBy: t.exposeString("startedBy", {
        nullable: true,
        description: "Who started it or, for a restart, retry or resume, its origin.",
      }),
      createdAt: t.expose("createdAt", { type: "DateTime", description: "When it was started." }),
      endedAt: t.expose("endedAt", { type: "DateTime", nullable: true, description: "When it ended." }),
      error: t.expose("error", { type: FailureType, nullable: true, description: "Why it did not succeed." }),
      originId: t.exposeID("originId", { nullable: true, description: "The id of `origin`." }),
      continuedAsId: t.exposeID("continuedAsId", { nullable: true, description: "The id of `continuedAs`." }),
      parentId: t.exposeID("parentId", { nullable: true, description: "The id of `parent`." }),
      origin: link("originId", "The execution of which this is a restart, retry or resume."),
      continuedAs: link("continuedAsId", "The retry or resume that goes on from this one."),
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
        resolve: async ({ id }, _, context) => {
          const { edges, hasNextPage } = await connectOutput(
            context,
            { executionId: id },
            { first: 1 },
          ).read();
          return hasNextPage ? null : edges[0]?.node.payload;
        },
      }),
      results: t.field({
        type: MessageConnectionType,
        description: "The messages that reached a terminal, in order.",
        args: pageArguments,
        resolve: ({ id }, page, context) => connectOutput(context, { executionId: id }, given(page)),
      }),
      events: t.field({
        type: EventConnectionType,
        description: "The events so far, oldest first.",
        args: { nodeId: t.arg.id({ description: "Only this node's." }), ...historyArguments },
        resolve: ({ id }, values, context) => connectHistory(context, { ...given(values), executionId: id }),
      }),
      blockedBy: t.string({
        nullable: true,
        description: "Why it is not moving, when no wait or timer explains that.",
        resolve: ({ id }, _, { operations }) => operations.blockedBy(id),
      }),
      awaitEnd: t.field({
        type: ExecutionType,
        description: "Resolves when the execution has ended, or with its present state after timeoutMs.",
        args: { timeoutMs: t.arg.int({ defaultValue: DEFAULT_WAIT_MS, description: "How long to wait." }) },
        resolve: (execution, { timeoutMs }, context) =>
          awaitEnd(context, execution, timeoutMs ?? DEFAULT_WAIT_MS),
      }),
    };
  },
});

/** An interrupted wait gives the present state, not an error, which would take a fresh execution's id with it. */
async function awaitEnd(
  context: Context,
  execution: ExecutionSummary,
  timeoutMs: number,
): Promise<ExecutionSummary> {
  // An aborted one may be about to be resumed, and then the engine holds on for its successor.
  if (hasEnded(execution.status) && execution.status !== "ABORTED") return execution;
  const hold = context.hold();
  const timer = setTimeout(hold.interrupt, Math.max(timeoutMs, 0));
  try {
    return await context.operations.awaitEnd(execution.id, hold.signal);
  } finally {
    clearTimeout(timer);
    hold.release();
  }
}
