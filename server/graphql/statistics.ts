import { MillraceError } from "../../sdk/model/errors.js";
import type { ExecutionQuery } from "../../sdk/model/filters.js";
import type { Activity, FailureGroup, NextTick, SharedLimit } from "../../sdk/model/statistics.js";
import { builder } from "./builder.js";
import type { Context } from "./context.js";
import { type FilterInput, filterArgument, filterOf } from "./execution-filter.js";
import { demand, demandList } from "./guards.js";
import { WorkflowType } from "./workflows.js";

const FailureGroupType = builder.objectRef<FailureGroup>("FailureGroup").implement({
  description:
    "The executions of one workflow that failed or timed out at one node, with errors that are alike.",
  fields: (t) => ({
    namespace: t.exposeString("namespace", { description: "Their workflow's namespace." }),
    workflowId: t.exposeID("workflowId", { description: "Their workflow." }),
    nodeId: t.exposeID("nodeId", {
      nullable: true,
      description: "Null if the error is the whole execution's, such as its deadline.",
    }),
    error: t.exposeString("error", {
      description:
        "The error's name and the first line of its message, with `*` for each word that has a digit or an `@`.",
    }),
    count: t.exposeInt("count", { description: "How many there are." }),
    executionId: t.exposeID("executionId", { description: "The newest of them." }),
    lastAt: t.expose("lastAt", { type: "DateTime", description: "When the last of them ended." }),
  }),
});

const ActivityType = builder.objectRef<Activity>("Activity").implement({
  description: "The executions that were created in one part of a span of time.",
  fields: (t) => ({
    from: t.expose("from", { type: "DateTime", description: "When the part begins." }),
    started: t.exposeInt("started", { description: "How many there are." }),
    failed: t.exposeInt("failed", { description: "How many of them failed or timed out." }),
    medianMs: t.exposeFloat("medianMs", {
      nullable: true,
      description: "From start to end, of those that succeeded.",
    }),
  }),
});

const ScheduleType = builder.objectRef<NextTick>("Schedule").implement({
  description: "One schedule of a workflow.",
  fields: (t) => ({
    cron: t.exposeString("cron", { description: "Its pattern." }),
    timeZone: t.exposeString("timeZone", { nullable: true, description: "Null for UTC." }),
    nextAt: t.expose("nextAt", {
      type: "DateTime",
      nullable: true,
      description: "Its next tick, if it has one.",
    }),
  }),
});

const RateType = builder.objectRef<NonNullable<SharedLimit["rate"]>>("Rate").implement({
  description: "How many attempts may begin in any window of some length.",
  fields: (t) => ({
    max: t.exposeFloat("max", { description: "How many." }),
    perMs: t.exposeFloat("perMs", { description: "The window's length." }),
  }),
});

const SharedLimitType = builder.objectRef<SharedLimit>("SharedLimit").implement({
  description: "A limit that steps share, as the current workflows declare it.",
  fields: (t) => ({
    name: t.exposeString("name", { description: "Its name." }),
    rate: t.expose("rate", { type: RateType, nullable: true, description: "Its rate for each key." }),
    concurrency: t.exposeFloat("concurrency", {
      nullable: true,
      description: "How many attempts may run at once for each key.",
    }),
    waiting: t.exposeInt("waiting", { description: "How many messages wait for a permit." }),
    waitingKeys: t.exposeInt("waitingKeys", { description: "Under how many keys they wait." }),
  }),
});

/** The database counts these, and cannot ask `authorize` about each execution. */
function demandAllRows({ access }: Context): void {
  if (access.hidesRows)
    throw new MillraceError(
      "FORBIDDEN",
      "These counts are only for callers who may see every execution of their namespaces.",
    );
}

async function countable(context: Context, filter: FilterInput | null | undefined): Promise<ExecutionQuery> {
  const query = await demandList(context, filterOf(context, filter));
  demandAllRows(context);
  return query;
}

builder.objectField(WorkflowType, "schedules", (t) =>
  t.field({
    type: [ScheduleType],
    description: "Its schedules, each with its next tick.",
    resolve: async (workflow, _, context) =>
      context.budget.take(await context.operations.nextTicks(workflow)),
  }),
);

builder.queryFields((t) => ({
  failures: t.field({
    type: [FailureGroupType],
    description:
      "The executions that failed or timed out, counted by workflow, node and error. The largest groups come first.",
    args: {
      ...filterArgument,
      first: t.arg.int({ description: "How many groups. The default is 100, and the maximum is 1,000." }),
    },
    resolve: async (_, { filter, first }, context) =>
      context.budget.take(
        await context.operations.failures(await countable(context, filter), first ?? undefined),
      ),
  }),
  activity: t.field({
    type: [ActivityType],
    description:
      "Counts executions from the filter's `createdAfter`, which it needs, until its `createdBefore` or now.",
    args: {
      ...filterArgument,
      parts: t.arg.int({
        description: "In how many equal parts. The default is 24, and the maximum is 200.",
      }),
    },
    resolve: async (_, { filter, parts }, context) =>
      context.budget.take(
        await context.operations.activity(await countable(context, filter), parts ?? undefined),
      ),
  }),
  sharedLimits: t.field({
    type: [SharedLimitType],
    description: "The shared limits that the caller's workflows declare, with their queues.",
    resolve: async (_, __, context) => {
      await demand(context, { action: "readLimits" });
      demandAllRows(context);
      return context.budget.take(
        await context.operations.sharedLimits(context.access.viewer.namespaces ?? undefined),
      );
    },
  }),
}));
