import { ownIdOf } from "../../sdk/format/renames.js";
import type { OutputQuery } from "../../sdk/model/backend.js";
import type { ExecutionSummary, NodeRun } from "../../sdk/model/execution.js";
import { builder, given } from "./builder.js";
import { pageArguments } from "./connection.js";
import type { Context } from "./context.js";
import { connectHistory, EventConnectionType, historyArguments } from "./events.js";
import { ExecutionType } from "./executions.js";
import { demandOutputs } from "./guards.js";
import { connectOutput, MessageConnectionType } from "./messages.js";
import { changingField, readPart } from "./snapshot.js";
import { FailureType, NodeStatusType } from "./statuses.js";

type LocatedRun = NodeRun & Required<OutputQuery>;

const NodeRunType = builder.objectRef<LocatedRun>("NodeRun").implement({
  description: "One node in one execution.",
  fields: (t) => ({
    nodeId: t.exposeID("nodeId", { description: "The node's id in its workflow." }),
    type: t.exposeString("type", { description: "The node's type, such as `STEP`." }),
    status: t.expose("status", { type: NodeStatusType, description: "Its current status." }),
    replayed: t.exposeBoolean("replayed", {
      description: "Whether its whole checkpoint was kept from the execution's origin.",
    }),
    received: t.exposeInt("received", { description: "How many messages it has taken." }),
    emitted: t.exposeInt("emitted", { description: "How many messages it has emitted." }),
    dropped: t.exposeInt("dropped", {
      description: "How many messages it dropped after their last attempt failed.",
    }),
    setAside: t.exposeInt("setAside", {
      description:
        "How many it sent to `errors`, or to the port for those that are rejected, timed out or invalid.",
    }),
    error: t.expose("error", { type: FailureType, nullable: true, description: "Why it did not succeed." }),
    output: t.field({
      type: MessageConnectionType,
      description:
        "The node's checkpoint: all that it emitted, in order. Only for callers who may see outputs.",
      args: pageArguments,
      resolve: ({ executionId, nodeId }, page, context) => {
        demandOutputs(context);
        return connectOutput(context, { executionId, nodeId }, given(page));
      },
    }),
    events: t.field({
      type: EventConnectionType,
      description: "The node's events so far, failed attempts included, oldest first.",
      args: historyArguments,
      resolve: ({ executionId, nodeId }, values, context) =>
        connectHistory(context, { ...given(values), executionId, nodeId }),
    }),
  }),
});

async function runsOf(context: Context, execution: ExecutionSummary): Promise<LocatedRun[]> {
  const runs = await readPart(context, execution, () => context.operations.nodes(execution.id));
  return runs.map((run) => ({ ...run, executionId: execution.id }));
}

/** Finds a node by its id in the execution's graph, by a former id, or by the id that the current version gives it. */
async function findRun(
  context: Context,
  execution: ExecutionSummary,
  id: string,
): Promise<LocatedRun | undefined> {
  const [runs, version] = await Promise.all([
    runsOf(context, execution),
    changingField("version")(execution, {}, context),
  ]);
  const byId = new Map(runs.map((run) => [run.nodeId, run]));
  if (byId.has(id)) return byId.get(id);
  const { workflowId, namespace } = execution;
  const [own, current] = await Promise.all([
    context.operations.workflow(workflowId, namespace, version),
    context.operations.workflow(workflowId, namespace),
  ]);
  return own ? byId.get(ownIdOf(own.definition, current?.definition, id)) : undefined;
}

builder.objectFields(ExecutionType, (t) => ({
  nodes: t.field({
    type: [NodeRunType],
    description: "Every node of the graph that it is on.",
    resolve: async (execution, _, context) => context.budget.take(await runsOf(context, execution)),
  }),
  node: t.field({
    type: NodeRunType,
    nullable: true,
    description: "One node; null if the workflow has none with that id.",
    args: { id: t.arg.id({ required: true, description: "The node's id, before or after a rename." }) },
    resolve: (execution, { id }, context) => findRun(context, execution, id),
  }),
}));
