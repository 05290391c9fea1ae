import type { InputFieldMap } from "@pothos/core";
import {
  type BulkCommand,
  type BulkOperation,
  type BulkOptions,
  type BulkRefusal,
  unknownBulkOperation,
} from "../../sdk/model/bulk.js";
import type { Sender } from "../../sdk/model/commands.js";
import { MillraceError } from "../../sdk/model/errors.js";
import type { Action, Permission } from "./access.js";
import { builder, given } from "./builder.js";
import { connect, connectionType, pageArguments } from "./connection.js";
import type { Context } from "./context.js";
import { ExecutionFilterType, type FilterInput, filterOf } from "./execution-filter.js";
import { demand, demandList, on } from "./guards.js";

/** What a caller must be allowed to do to each execution. */
const ACTION_OF = {
  retryAll: "retryNode",
  resumeAll: "resume",
  cancelAll: "cancel",
  upgradeAll: "upgrade",
  erase: "erase",
} as const satisfies Record<BulkCommand, Action>;

const BulkStatusType = builder.enumType("BulkStatus", {
  description: "The state of a bulk operation.",
  values: {
    DRY_RUN: { description: "Only counted, and not stored." },
    RUNNING: { description: "The servers are carrying it out." },
    DONE: { description: "It has dealt with all its executions." },
    STOPPED: { description: "It was stopped before that." },
  } satisfies Record<BulkOperation["status"], object>,
});

const BulkRefusalType = builder.objectRef<BulkRefusal>("BulkRefusal").implement({
  description: "An execution for which a bulk operation was refused.",
  fields: (t) => ({
    executionId: t.exposeID("executionId", { description: "The execution." }),
    code: t.exposeString("code", { description: "The code of the error." }),
    message: t.exposeString("message", { description: "Why it was refused." }),
  }),
});

const BulkRefusalConnectionType = connectionType(BulkRefusalType, { counted: false });

const BulkOperationType = builder.objectRef<BulkOperation>("BulkOperation").implement({
  description: "A command for all the executions that matched a filter when it was sent.",
  fields: (t) => ({
    id: t.exposeID("id", { description: "Unique among all bulk operations." }),
    command: t.exposeString("command", { description: "Such as `retryAll`." }),
    status: t.expose("status", { type: BulkStatusType, description: "How far it has come." }),
    filter: t.field({
      type: "JSON",
      description: "Its filter. The values of `key`, `tags` and `error` are not stored, and show as `*`.",
      resolve: ({ filter }) => filter,
    }),
    namespaces: t.exposeStringList("namespaces", { description: "Those of its executions." }),
    perSecond: t.exposeFloat("perSecond", { nullable: true, description: "Its rate, if that is limited." }),
    total: t.exposeInt("total", { description: "How many executions it has." }),
    done: t.exposeInt("done", { description: "For how many it has been carried out." }),
    skipped: t.exposeInt("skipped", {
      description: "How many no longer needed it, as they had been continued or had ended.",
    }),
    refused: t.exposeInt("refused", { description: "For how many it was refused." }),
    refusals: t.field({
      type: BulkRefusalConnectionType,
      description: "Those, each with the reason.",
      args: pageArguments,
      resolve: ({ id, status }, page, context) =>
        connect(context, given(page), {
          page: async (request) =>
            status === "DRY_RUN"
              ? { edges: [], hasNextPage: false }
              : context.operations.bulkRefusals(id, request),
        }),
    }),
    by: t.exposeString("by", { nullable: true, description: "Who sent it." }),
    createdAt: t.expose("createdAt", { type: "DateTime", description: "When it was sent." }),
    endedAt: t.expose("endedAt", {
      type: "DateTime",
      nullable: true,
      description: "When it was done or stopped.",
    }),
  }),
});

const BulkOperationConnectionType = connectionType(BulkOperationType, { counted: false });

/** Where `authorize` hides rows, an operation's counts would tell of them, so a caller sees only its own. */
function maySee({ access: { viewer, hidesRows } }: Context, { by, namespaces }: BulkOperation): boolean {
  if (hidesRows && (by === null || by !== viewer.name)) return false;
  const allowed = viewer.namespaces;
  return !allowed || (namespaces.length > 0 && namespaces.every((namespace) => allowed.includes(namespace)));
}

type Scope = Pick<Permission, "namespace" | "workflowId">;

/** What `authorize` was asked about when the operation began. */
function scopeOf({ filter: { namespace, workflowId } }: BulkOperation): Scope {
  return { namespace, workflowId } as Scope;
}

async function findVisible(context: Context, id: string): Promise<BulkOperation | null> {
  const found = await context.operations.bulkOperation(id);
  const operation = found && maySee(context, found) ? found : null;
  await demandList(context, operation && context.access.hidesRows ? scopeOf(operation) : {});
  return operation;
}

async function begin(
  context: Context,
  command: BulkCommand,
  input: FilterInput,
  options: BulkOptions,
): Promise<BulkOperation> {
  const { access } = context;
  const action = ACTION_OF[command];
  const empty = Object.entries(input).find(([, value]) => value === null);
  if (empty) throw new MillraceError("BAD_INPUT", `The filter's ${empty[0]} has no value.`);
  const query = await demandList(context, filterOf(context, input));
  await demand(context, { action, namespace: query.namespace, workflowId: query.workflowId });
  const allows: Sender["allows"] = async (execution) =>
    (await access.allowsOrThrows(on(execution, "read"))) && access.allowsOrThrows(on(execution, action));
  return context.operations[command](query, options, {
    name: access.viewer.name,
    allows: access.hidesRows ? allows : undefined,
  });
}

function bulkMutation(command: BulkCommand, description: string, options: InputFieldMap = {}): void {
  builder.mutationField(command, (t) =>
    t.field({
      type: BulkOperationType,
      description,
      args: {
        filter: t.arg({ type: ExecutionFilterType, required: true, description: "Which executions." }),
        dryRun: t.arg.boolean({ description: "Only count them." }),
        perSecond: t.arg.float({ description: "At most this many a second. There is no limit by default." }),
        ...options,
      },
      resolve: (_, { filter, ...values }, context) => begin(context, command, filter, given(values)),
    }),
  );
}

bulkMutation(
  "retryAll",
  "Retries the executions that have failed or timed out, and have not been continued.",
);
bulkMutation(
  "resumeAll",
  "Resumes the executions that await a resume.",
  builder.args((t) => ({ onStartedVersion: t.boolean({ description: "As for `resume`." }) })),
);
bulkMutation(
  "cancelAll",
  "Cancels the executions that are unfinished.",
  builder.args((t) => ({ undo: t.boolean({ description: "With `false`, nothing is undone." }) })),
);
bulkMutation(
  "upgradeAll",
  "Upgrades the live executions that are not on the graph that `upgrade` would move them to.",
  builder.args((t) => ({ from: t.id({ description: "As for `upgrade`." }) })),
);
bulkMutation(
  "erase",
  "Deletes executions for good, each with its descendants, origins and forks. A child whose root does not match is refused.",
  builder.args((t) => ({
    cancel: t.boolean({ description: "Cancel what is unfinished, and wait for its undo." }),
  })),
);

const idArgument = builder.args((t) => ({
  id: t.id({ required: true, description: "The operation's id." }),
}));

builder.mutationField("stopBulkOperation", (t) =>
  t.field({
    type: BulkOperationType,
    description: "Stops a bulk operation. What it has done stays done.",
    args: idArgument,
    resolve: async (_, { id }, context) => {
      const operation = await findVisible(context, id);
      if (!operation) throw unknownBulkOperation(id);
      await demand(context, { action: ACTION_OF[operation.command], ...scopeOf(operation) });
      return context.operations.stopBulkOperation(id, context.access.viewer);
    },
  }),
);

builder.queryFields((t) => ({
  bulkOperation: t.field({
    type: BulkOperationType,
    nullable: true,
    description: "One bulk operation. It is kept for a week after its end.",
    args: idArgument,
    resolve: (_, { id }, context) => findVisible(context, id),
  }),
  bulkOperations: t.field({
    type: BulkOperationConnectionType,
    description: "Newest first.",
    args: pageArguments,
    resolve: async (_, page, context) => {
      await demandList(context, {});
      return connect(context, given(page), {
        page: (request) => context.operations.bulkOperations(request),
        visible: (operation) => maySee(context, operation),
        hidesRows: true,
      });
    },
  }),
}));
