import type { ExecutionChange, ExecutionSummary } from "../../sdk/model/execution.js";
import type { ExecutionQuery } from "../../sdk/model/filters.js";
import type { PageRequest } from "../../sdk/model/paging.js";
import { builder, given } from "./builder.js";
import { connect, connectionType, type ListConnection, pageArguments } from "./connection.js";
import type { Context } from "./context.js";
import { descendantsArgument } from "./events.js";
import { filterArgument, filterOf } from "./execution-filter.js";
import { ExecutionType } from "./executions.js";
import { confined, demand, demandExecution, demandList, demandOutputs, on } from "./guards.js";
import { stream } from "./stream.js";
import { workflowAddress } from "./workflow-ids.js";

const ExecutionConnectionType = connectionType(ExecutionType, { counted: true });

const ExecutionChangeType = builder.objectRef<ExecutionChange>("ExecutionChange").implement({
  description: "An execution that has started or changed status.",
  fields: (t) => ({
    cursor: t.exposeString("cursor", { description: "Pass it as `after` to go on from here." }),
    execution: t.expose("execution", {
      type: ExecutionType,
      nullable: true,
      description: "Null in the first item of a new feed, which only gives a cursor.",
    }),
  }),
});

export const keyArguments = builder.args((t) => ({
  workflowId: t.id({ required: true, description: "The workflow that has the key." }),
  namespace: t.string({ description: "The workflow's namespace. The default is `default`." }),
  key: t.string({ required: true, description: "What the workflow's `key` gave for the execution's input." }),
}));

const idArgument = builder.args((t) => ({
  id: t.id({ required: true, description: "The execution's id." }),
}));

function connectExecutions(
  context: Context,
  query: ExecutionQuery,
  page: PageRequest,
): ListConnection<ExecutionSummary> {
  return connect(context, page, {
    page: (request) => context.operations.executions(query, request),
    count: () => context.operations.countExecutions(query),
    visible: (execution) => context.access.allows(on(execution, "read")),
  });
}

builder.objectField(ExecutionType, "children", (t) =>
  t.field({
    type: ExecutionConnectionType,
    description: "The sub-workflows that it started, newest first.",
    args: pageArguments,
    resolve: ({ id }, page, context) => connectExecutions(context, { parentId: id }, given(page)),
  }),
);

builder.objectField(ExecutionType, "restarts", (t) =>
  t.field({
    type: ExecutionConnectionType,
    description: "Its restarts that do not take its place, newest first.",
    args: pageArguments,
    resolve: ({ id }, page, context) => {
      // An access token does not cover them.
      const query = context.access.viewer.role === null ? { status: [] } : { restartOf: id };
      return connectExecutions(context, query, given(page));
    },
  }),
);

builder.queryFields((t) => ({
  execution: t.field({
    type: ExecutionType,
    nullable: true,
    description: "One execution; null if there is none with that id.",
    args: idArgument,
    resolve: async (_, { id }, context) => {
      const execution = await context.operations.execution(id);
      if (execution) await demand(context, on(execution, "read"));
      return execution;
    },
  }),
  executionByKey: t.field({
    type: ExecutionType,
    nullable: true,
    description: "The latest execution with a key; null if there is none, or if the caller may not see it.",
    args: keyArguments,
    resolve: async (_, address, context) => {
      // This is a search by key too, unless it is a token's, which finds only what it covers.
      if (context.access.viewer.role !== null) demandOutputs(context);
      const execution = await context.operations.executionByKey(workflowAddress(given(address)));
      return execution && (await context.access.allowsOrThrows(on(execution, "read"))) ? execution : null;
    },
  }),
  executions: t.field({
    type: ExecutionConnectionType,
    description: "Newest first.",
    args: { ...filterArgument, ...pageArguments },
    resolve: async (_, { filter, ...page }, context) =>
      connectExecutions(context, await demandList(context, filterOf(context, filter)), given(page)),
  }),
}));

builder.subscriptionFields((t) => ({
  execution: t.field({
    type: ExecutionType,
    description: "The execution now and after each change, coalesced; completes when it ends.",
    args: { ...idArgument, ...descendantsArgument },
    subscribe: (_, { id, descendants }, context) =>
      stream(context, {
        demand: (asking) => demandExecution(asking, id),
        open: (signal) => context.operations.watchExecution(id, signal, given({ descendants })),
      }),
    resolve: (execution: ExecutionSummary) => execution,
  }),
  executions: t.field({
    type: ExecutionType,
    description:
      "Executions as they start or change status, from now on. To miss none while disconnected, use `executionChanges`.",
    args: filterArgument,
    subscribe: (_, { filter }, context) => {
      const query = confined(context, filterOf(context, filter));
      return stream(context, {
        demand: (asking) => demandList(asking, query),
        open: (signal) => context.operations.watchExecutions(query, signal),
        visible: (execution) => context.access.allows(on(execution, "read")),
      });
    },
    resolve: (execution: ExecutionSummary) => execution,
  }),
  executionChanges: t.field({
    type: ExecutionChangeType,
    description:
      "The same as `executions`, with cursors. After a cursor, the changes of the last few seconds before it may come again.",
    args: { ...filterArgument, after: t.arg.string({ description: "The last cursor that was received." }) },
    subscribe: (_, { filter, after }, context) => {
      const query = confined(context, filterOf(context, filter));
      return stream(context, {
        demand: (asking) => demandList(asking, query),
        open: (signal) => context.operations.watchExecutionChanges(query, after ?? undefined, signal),
        visible: ({ execution }) => !execution || context.access.allows(on(execution, "read")),
      });
    },
    resolve: (change: ExecutionChange) => change,
  }),
}));
