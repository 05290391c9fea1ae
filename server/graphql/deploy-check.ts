import { DEFAULT_NAMESPACE } from "../../sdk/format/workflow.js";
import type {
  DeployCheckPage,
  DeployOutcome,
  OutcomeGroup,
  ProposedWorkflow,
  UncheckedMove,
} from "../../sdk/model/deploy-check.js";
import { MillraceError } from "../../sdk/model/errors.js";
import { builder } from "./builder.js";
import type { Context } from "./context.js";
import { demand, demandOutputs, on } from "./guards.js";

const ProposedWorkflowType = builder.inputType("ProposedWorkflow", {
  description: "A workflow that is about to be deployed, without its code.",
  fields: (t) => ({
    namespace: t.string({ description: "The default is `default`." }),
    definition: t.field({ type: "JSON", required: true, description: "Its graph." }),
    inputSchema: t.field({ type: "JSON", description: "As `Workflow.inputSchema`." }),
    signalSchemas: t.field({ type: "JSON", description: "As `Workflow.signalSchemas`." }),
  }),
});

const DeployOutcomeType = builder.enumType("DeployOutcome", {
  description: "What a deploy would do to an unfinished execution.",
  values: {
    STAY: { description: "It stays on its graph." },
    MOVE: { description: "It moves to the new graph when it next has work." },
    HOLD: { description: "It is held." },
  } satisfies Record<DeployOutcome, object>,
});

const OutcomeGroupType = builder.objectRef<OutcomeGroup>("OutcomeGroup").implement({
  description: "Unfinished executions of one workflow that a deploy would treat alike.",
  fields: (t) => ({
    namespace: t.exposeString("namespace", { description: "Their workflow's namespace." }),
    workflowId: t.exposeID("workflowId", { description: "Their workflow." }),
    outcome: t.expose("outcome", { type: DeployOutcomeType, description: "What would become of them." }),
    reason: t.exposeString("reason", { description: "Why, as a sentence." }),
    count: t.exposeInt("count", { description: "How many they are." }),
    executionId: t.exposeID("executionId", { description: "One of them." }),
  }),
});

const UncheckedMoveType = builder.objectRef<UncheckedMove>("UncheckedMove").implement({
  description:
    "An execution that would move if its stored values fit the new schemas, and be held otherwise. Only the " +
    "workflow's code can tell.",
  fields: (t) => ({
    group: t.expose("group", { type: OutcomeGroupType, description: "Its outcome if the values fit." }),
    workflow: t.exposeInt("workflow", { description: "The index of its new graph in `workflows`." }),
    values: t.field({
      type: "JSON",
      description: "Its `input` and `signals`, where their schemas have changed.",
      resolve: ({ values }) => values,
    }),
  }),
});

const DeployCheckPageType = builder.objectRef<DeployCheckPage>("DeployCheckPage").implement({
  description: "The outcomes for some of the unfinished executions. Add up the groups of all pages.",
  fields: (t) => ({
    groups: t.expose("groups", { type: [OutcomeGroupType], description: "Those whose outcome is certain." }),
    unchecked: t.expose("unchecked", { type: [UncheckedMoveType], description: "The others." }),
    next: t.exposeString("next", {
      nullable: true,
      description: "Pass it as `after` for the next page. Null on the last page.",
    }),
  }),
});

/** Refuses the whole page, because a check that left executions out would call an unsafe deploy safe. */
async function demandReadable(context: Context, { groups, unchecked }: DeployCheckPage): Promise<void> {
  const { operations, access } = context;
  if (unchecked.length > 0) demandOutputs(context);
  if (!access.hidesRows) return;
  const verdicts = await Promise.all(
    [...groups, ...unchecked.map(({ group }) => group)].map(async ({ executionId }) => {
      const execution = await operations.execution(executionId);
      return execution !== null && access.allowsOrThrows(on(execution, "read"));
    }),
  );
  if (verdicts.includes(false))
    throw new MillraceError(
      "FORBIDDEN",
      "You are not allowed to read every execution that this check covers.",
    );
}

builder.queryField("checkDeploy", (t) =>
  t.field({
    type: DeployCheckPageType,
    description:
      "What would become of the unfinished executions in these workflows' namespaces if servers had only these " +
      "workflows. It changes nothing, and needs the right to deploy in each namespace.",
    args: {
      workflows: t.arg({
        type: [ProposedWorkflowType],
        required: true,
        description: "All that the servers would load, with sub-workflows.",
      }),
      after: t.arg.string({ description: "The `next` of the previous page." }),
    },
    resolve: async (_, { workflows, after }, context) => {
      // The engine checks the JSON values.
      const proposed = workflows.map(({ namespace, definition, inputSchema, signalSchemas }) => ({
        namespace: namespace ?? DEFAULT_NAMESPACE,
        definition,
        inputSchema: inputSchema ?? null,
        signalSchemas: signalSchemas ?? {},
      })) as ProposedWorkflow[];
      const namespaces = new Set(proposed.map(({ namespace }) => namespace));
      for (const namespace of namespaces.size > 0 ? namespaces : [DEFAULT_NAMESPACE]) {
        await demand(context, { action: "deploy", namespace });
        await demand(context, { action: "list", namespace });
      }
      const page = await context.budget.read(() =>
        context.operations.checkDeploy(proposed, after ?? undefined),
      );
      context.budget.spend(page.groups.length + page.unchecked.length);
      await demandReadable(context, page);
      return page;
    },
  }),
);
