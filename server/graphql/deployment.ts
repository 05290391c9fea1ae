import type { Problem } from "../../sdk/format/definition.js";
import { isRecord } from "../../sdk/format/json.js";
import { describeNodeTypes, type NodeTypeDescription } from "../../sdk/format/node-types/index.js";
import { DEFAULT_NAMESPACE } from "../../sdk/format/workflow.js";
import type { DeployedWorkflow, RemovedWorkflow } from "../../sdk/model/backend.js";
import type { Action } from "./access.js";
import { builder, given } from "./builder.js";
import type { Context } from "./context.js";
import { demand } from "./guards.js";
import { workflowAddress } from "./workflow-ids.js";
import { WorkflowType } from "./workflows.js";

interface Submission {
  readonly definition?: unknown;
  readonly namespace?: string;
}

/** A bundle may name its own namespace, so the caller needs the permission there as well as in the argument's. */
async function demandNamespaces(context: Context, action: Action, submission: Submission): Promise<void> {
  const { definition, namespace } = submission;
  const own =
    isRecord(definition) && typeof definition.sessionId === "string" ? definition.sessionId : undefined;
  for (const name of new Set([
    namespace ?? own ?? DEFAULT_NAMESPACE,
    own ?? namespace ?? DEFAULT_NAMESPACE,
  ])) {
    await demand(context, { action, namespace: name });
  }
}

async function deploy(context: Context, submission: Submission): Promise<DeployedWorkflow[]> {
  await demandNamespaces(context, "deploy", submission);
  return context.operations.deploy(submission.definition, submission.namespace, context.access.viewer);
}

const submission = builder.args((t) => ({
  definition: t.field({
    type: "JSON",
    required: true,
    description: "A workflow or a bundle, in the JSON format.",
  }),
  namespace: t.string({ description: "The default is the bundle's own namespace, or else `default`." }),
}));

const ProblemType = builder.objectRef<Problem>("Problem").implement({
  description: "One thing that is wrong with a workflow.",
  fields: (t) => ({
    message: t.exposeString("message", { description: "What is wrong." }),
    nodeId: t.exposeID("nodeId", { nullable: true, description: "The node that caused it." }),
    path: t.exposeString("path", {
      nullable: true,
      description: "The invalid option, such as `config.condition`.",
    }),
  }),
});

const NodeTypeType = builder.objectRef<NodeTypeDescription>("NodeType").implement({
  description: "A kind of node that a workflow can use.",
  fields: (t) => ({
    type: t.exposeString("type", { description: "Its name, such as `SPLITTER`." }),
    description: t.exposeString("description", { description: "What it does." }),
    optionsSchema: t.field({
      type: "JSON",
      description: "JSON Schema of its `config`.",
      resolve: ({ optionsSchema }) => optionsSchema,
    }),
  }),
});

const RemovedWorkflowType = builder.objectRef<RemovedWorkflow>("RemovedWorkflow").implement({
  description: "A workflow that has been removed.",
  fields: (t) => ({
    workflowId: t.exposeID("id", { description: "The id that its author gave it." }),
    namespace: t.exposeString("namespace", { description: "The group that it belonged to." }),
    cancelled: t.exposeInt("cancelled", { description: "How many unfinished executions were cancelled." }),
  }),
});

builder.queryFields((t) => ({
  nodeTypes: t.field({
    type: [NodeTypeType],
    description: "Every kind of node.",
    resolve: describeNodeTypes,
  }),
  validateWorkflow: t.field({
    type: [ProblemType],
    description: "Every problem with a definition; none if it could be deployed. Nothing is stored.",
    args: submission,
    resolve: async (_, values, context) => {
      const submitted = given(values);
      await demandNamespaces(context, "readWorkflow", submitted);
      return context.operations.validate(submitted.definition, submitted.namespace);
    },
  }),
}));

builder.mutationFields((t) => ({
  deployWorkflow: t.field({
    type: WorkflowType,
    description:
      "Stores a workflow and makes it current. For a bundle, deploys all of it and returns the first.",
    args: submission,
    resolve: async (_, values, context) => (await deploy(context, given(values)))[0] as DeployedWorkflow,
  }),
  deployWorkflows: t.field({
    type: [WorkflowType],
    description: "As `deployWorkflow`, but returns every workflow of a bundle.",
    args: submission,
    resolve: (_, values, context) => deploy(context, given(values)),
  }),
  removeWorkflow: t.field({
    type: RemovedWorkflowType,
    description:
      "Takes a workflow off the list and stops its schedules. Its versions and ended executions stay.",
    args: {
      id: t.arg.id({ required: true, description: "The workflow's id." }),
      namespace: t.arg.string({ description: "The default is `default`." }),
      cancel: t.arg.boolean({
        description:
          "Cancel its unfinished executions. Without this, the removal is refused while there are any.",
      }),
    },
    resolve: async (_, values, context) => {
      const { id, cancel, ...within } = given(values);
      const { workflowId, namespace = DEFAULT_NAMESPACE } = workflowAddress({ ...within, workflowId: id });
      await demand(context, { action: "removeWorkflow", namespace, workflowId });
      await demand(context, { action: "deploy", namespace });
      return context.operations.removeWorkflow(workflowId, { namespace, cancel }, context.access.viewer);
    },
  }),
}));
