import type { JsonObject } from "../../sdk/format/json.js";
import type { CommandRecord } from "../../sdk/model/commands.js";
import type { CommandQuery } from "../../sdk/model/filters.js";
import type { PageRequest } from "../../sdk/model/paging.js";
import type { Access, Permission } from "./access.js";
import { builder, given } from "./builder.js";
import { connect, connectionType, type ListConnection, pageArguments } from "./connection.js";
import type { Context } from "./context.js";
import { ExecutionType } from "./executions.js";
import { demandList, on } from "./guards.js";

/** The filter and the total of someone else's bulk command may be about executions that the caller may not see. */
function visibleDetails({ viewer, hidesRows }: Access, { by, details }: CommandRecord): JsonObject {
  const seesAll = !hidesRows && viewer.namespaces === null;
  if (seesAll || details.bulkId === undefined || (by !== null && by === viewer.name)) return details;
  const { filter: _, total: __, ...others } = details;
  return others;
}

const CommandType = builder.objectRef<CommandRecord>("Command").implement({
  description: "A mutation that took effect, and who sent it. For `start`, see `Execution.startedBy`.",
  fields: (t) => ({
    command: t.exposeString("command", { description: "What was done, such as `cancel` or `deploy`." }),
    by: t.exposeString("by", { nullable: true, description: "Who sent it; null on a server without keys." }),
    namespace: t.exposeString("namespace", {
      nullable: true,
      description: "The namespace that it concerned.",
    }),
    executionId: t.exposeID("executionId", {
      nullable: true,
      description: "The execution that it addressed.",
    }),
    details: t.field({
      type: "JSON",
      description: "Its arguments and outcome, without any payload.",
      resolve: (command, _, { access }) => visibleDetails(access, command),
    }),
    at: t.expose("at", { type: "DateTime", description: "When it took effect." }),
  }),
});

const CommandConnectionType = connectionType(CommandType, { counted: false });

/** Returns the permission needed to see a command: to read its execution, its workflow, its namespace or the limits. */
async function subjectOf(
  { operations }: Context,
  { executionId, namespace, details }: CommandRecord,
): Promise<Permission> {
  const execution = executionId === null ? null : await operations.execution(executionId);
  if (execution) return on(execution, "read");
  if (namespace === null) return { action: "readLimits" };
  return { action: "readWorkflow", namespace, workflowId: details.workflowId as string | undefined };
}

function connectCommands(
  context: Context,
  query: CommandQuery,
  page: PageRequest,
): ListConnection<CommandRecord> {
  return connect(context, page, {
    page: (request) => context.operations.commands(query, request),
    visible: async (command) => context.access.allows(await subjectOf(context, command)),
  });
}

builder.queryField("commands", (t) =>
  t.field({
    type: CommandConnectionType,
    description: "The record of commands, newest first.",
    args: pageArguments,
    resolve: async (_, page, context) => connectCommands(context, await demandList(context, {}), given(page)),
  }),
);

builder.objectField(ExecutionType, "commands", (t) =>
  t.field({
    type: CommandConnectionType,
    description: "The commands that were sent to it, newest first. Not for holders of an access token.",
    args: pageArguments,
    resolve: async ({ id, namespace, workflowId }, page, context) => {
      await demandList(context, { namespace, workflowId });
      return connectCommands(context, { executionId: id }, given(page));
    },
  }),
);
