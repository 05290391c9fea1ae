import { toMermaid } from "../../sdk/format/mermaid.js";
import { nodeTypesByName } from "../../sdk/format/node-types/index.js";
import { portsOf } from "../../sdk/format/ports.js";
import { DEFAULT_NAMESPACE } from "../../sdk/format/workflow.js";
import { builder, given } from "./builder.js";
import type { Context } from "./context.js";
import { ExecutionType } from "./executions.js";
import { demand, readableWorkflows } from "./guards.js";
import { changingField } from "./snapshot.js";
import { partsOfWorkflowId, type ShownWorkflow, uniqueWorkflowId, workflowAddress } from "./workflow-ids.js";

export const WorkflowType = builder.objectRef<ShownWorkflow>("Workflow").implement({
  description: "One version of a workflow.",
  fields: (t) => ({
    id: t.id({
      description:
        "Unique among all workflows, and accepted wherever a workflow's id is. For the current version it is " +
        "`workflowId` in the default namespace and `NAMESPACE/ID` in another. For `Execution.workflow` or a " +
        "version that was asked for, it is `NAMESPACE/ID/VERSION`.",
      resolve: uniqueWorkflowId,
    }),
    workflowId: t.exposeID("id", { description: "The id that its author gave it, unique in its namespace." }),
    namespace: t.exposeString("namespace", { description: "The group that it belongs to." }),
    version: t.exposeString("version", {
      description: "A hash of its graph and options, never of source code.",
    }),
    paused: t.exposeBoolean("paused", {
      description: "Whether the workflow is paused, in all its versions.",
    }),
    description: t.string({
      nullable: true,
      description: "The description that its author wrote.",
      resolve: ({ definition }) => definition.description,
    }),
    definition: t.field({ type: "JSON", description: "Its graph.", resolve: ({ definition }) => definition }),
    setAsidePorts: t.stringList({
      description:
        "The ports of a node, such as `error`, whose messages travel only on an edge that names them.",
      args: { nodeId: t.arg.id({ required: true, description: "The node." }) },
      resolve: ({ definition }, { nodeId }) => {
        const node = definition.nodes.find((each) => each.nodeId === nodeId);
        const type = node && nodeTypesByName.get(node.type);
        return type ? [...portsOf(type, node.config ?? {}).setAside] : [];
      },
    }),
    mermaid: t.string({
      description: "Its graph as a Mermaid flowchart.",
      resolve: ({ definition }) => toMermaid(definition),
    }),
    inputSchema: t.field({
      type: "JSON",
      nullable: true,
      description:
        "JSON Schema of its input: `{}` for a schema that cannot be converted, and null for no schema.",
      resolve: ({ inputSchema }) => inputSchema,
    }),
    signalSchemas: t.field({
      type: "JSON",
      description: "JSON Schema of each declared signal's data, by the signal's name.",
      resolve: ({ signalSchemas }) => signalSchemas,
    }),
  }),
});

async function findWorkflow(
  context: Context,
  {
    workflowId,
    namespace = DEFAULT_NAMESPACE,
    version,
  }: { workflowId: string; namespace?: string; version?: string },
): Promise<ShownWorkflow | null> {
  await demand(context, { action: "readWorkflow", namespace, workflowId });
  const workflow = await context.operations.workflow(workflowId, namespace, version);
  return workflow && { ...workflow, isPinned: version !== undefined };
}

builder.objectField(ExecutionType, "workflow", (t) =>
  t.field({
    type: WorkflowType,
    nullable: true,
    description: "The version of the workflow that it runs. Not for holders of an access token.",
    resolve: async (execution, values, context) =>
      findWorkflow(context, {
        ...execution,
        version: await changingField("version")(execution, values, context),
      }),
  }),
);

builder.queryFields((t) => ({
  workflows: t.field({
    type: [WorkflowType],
    description: "The current version of each workflow that the caller may see.",
    args: { namespace: t.arg.string({ description: "Only those in this namespace." }) },
    resolve: async (_, values, context) => {
      const filter = given(values);
      await demand(context, { action: "readWorkflow", ...filter });
      return readableWorkflows(context.access, await context.operations.workflows(filter.namespace));
    },
  }),
  workflow: t.field({
    type: WorkflowType,
    nullable: true,
    description: "One workflow; null if there is no such workflow or version.",
    args: {
      id: t.arg.id({ required: true, description: "The workflow's id." }),
      namespace: t.arg.string({ description: "The default is `default`." }),
      version: t.arg.string({ description: "The default is the current version." }),
    },
    resolve: (_, values, context) => {
      const { id: workflowId, namespace, version } = given(values);
      const address = partsOfWorkflowId({ workflowId, namespace }) ?? { workflowId, namespace, version };
      return findWorkflow(context, { ...address, version: version ?? address.version });
    },
  }),
}));

const PAUSE_DESCRIPTIONS = {
  pause: "Pauses all of a workflow's executions, with their descendants. Its starts queue.",
  unpause: "Lets a paused workflow's executions go on, unless they are paused by themselves.",
};

for (const action of ["pause", "unpause"] as const) {
  builder.mutationField(`${action}Workflow`, (t) =>
    t.field({
      type: WorkflowType,
      description: PAUSE_DESCRIPTIONS[action],
      args: {
        workflowId: t.arg.id({ required: true, description: "The workflow." }),
        namespace: t.arg.string({ description: "The default is `default`." }),
      },
      resolve: async (_, values, context) => {
        const { workflowId, namespace = DEFAULT_NAMESPACE } = workflowAddress(given(values));
        await demand(context, { action, namespace, workflowId });
        await demand(context, { action: "readWorkflow", namespace, workflowId });
        return context.operations[`${action}Workflow`](workflowId, namespace, context.access.viewer);
      },
    }),
  );
}
