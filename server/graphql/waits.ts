import type { Page, WaitSummary } from "../../sdk/client/model.js";
import type { WaitQuery } from "../engine/operations.js";
import { builder, given } from "./builder.js";
import { type Connection, connect, connectionType, pageArguments } from "./connection.js";
import type { Context } from "./context.js";
import { ExecutionType } from "./executions.js";
import { demandExecution, demandList, demandOutputs, visibleExecution } from "./guards.js";
import { MessageType } from "./messages.js";
import { stream } from "./stream.js";

const WaitType = builder.objectRef<WaitSummary>("Wait").implement({
  description: "A message held at a node until a signal comes.",
  fields: (t) => ({
    id: t.exposeID("id", {
      description: "Pass it to `signal` as `waitId` to answer this wait and no other.",
    }),
    executionId: t.exposeID("executionId", { description: "The id of `execution`." }),
    execution: t.field({
      type: ExecutionType,
      description: "The execution that waits.",
      resolve: ({ executionId }, _, context) => demandExecution(context, executionId),
    }),
    nodeId: t.exposeID("nodeId", { description: "The node that waits." }),
    name: t.exposeString("name", { description: "The name of the signal that it waits for." }),
    decisions: t.exposeStringList("decisions", {
      nullable: true,
      description: "The decisions that the node allows; null when it allows any.",
    }),
    message: t.field({
      type: MessageType,
      description: "The message that is held. Only for callers who may see outputs.",
      resolve: (wait, _, context) => {
        demandOutputs(context);
        return context.budget.read(() => context.operations.heldMessage(wait));
      },
    }),
    since: t.expose("since", { type: "DateTime", description: "When it began." }),
    expiresAt: t.expose("expiresAt", { type: "DateTime", nullable: true, description: "When it times out." }),
  }),
});

const WaitConnectionType = connectionType(WaitType, { counted: true });

const filterArguments = builder.args((t) => ({
  namespace: t.string({ description: "Only those in this namespace." }),
  workflowId: t.id({ description: "Only those of this workflow." }),
  executionId: t.id({ description: "Only those of this execution. With it, an access token may ask too." }),
}));

async function demandWaits(context: Context, filter: WaitQuery): Promise<WaitQuery> {
  if (filter.executionId === undefined) return demandList(context, filter);
  await demandExecution(context, filter.executionId);
  return filter;
}

function connectWaits(
  context: Context,
  query: WaitQuery,
  page: () => Page<WaitSummary> | Promise<Page<WaitSummary>>,
): Connection<WaitSummary> {
  return connect(context, {
    page,
    count: () => context.operations.countApprovals(query),
    visible: ({ executionId }) => visibleExecution(context, executionId),
  });
}

builder.objectField(ExecutionType, "waits", (t) =>
  t.field({
    type: [WaitType],
    description: "Its open waits for a signal.",
    resolve: async ({ id }, _, { operations, budget }) => budget.take(await operations.waits(id)),
  }),
);

builder.queryField("approvals", (t) =>
  t.field({
    type: WaitConnectionType,
    description: "Open waits for a signal, oldest first.",
    args: { ...filterArguments, ...pageArguments },
    resolve: async (_, values, context) => {
      const { first, after, ...filter } = given(values);
      const query = await demandWaits(context, filter);
      return connectWaits(context, query, () => context.operations.approvals(query, { first, after }));
    },
  }),
);

builder.subscriptionField("approvals", (t) =>
  t.field({
    type: WaitConnectionType,
    description: "The open waits, now and after each change.",
    args: { ...filterArguments, first: pageArguments.first },
    subscribe: async (_, values, context) => {
      const { first, ...filter } = given(values);
      const query = await demandWaits(context, filter);
      return stream(context, async function* (signal) {
        for await (const page of context.operations.watchApprovals(query, first, signal)) {
          yield connectWaits(context, query, () => page);
        }
      });
    },
    resolve: (connection: Connection<WaitSummary>) => connection,
  }),
);
