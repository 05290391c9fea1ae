import { type FailedAttempt, LOG_LEVELS, type LogLine } from "../../sdk/model/attempts.js";
import type { OutputQuery } from "../../sdk/model/backend.js";
import { mapPage, type PageRequest } from "../../sdk/model/paging.js";
import { builder } from "./builder.js";
import { connect, connectionType, type ListConnection } from "./connection.js";
import type { Context } from "./context.js";
import { type LocatedMessage, locateMessage, MessageType } from "./messages.js";
import { FailureType } from "./statuses.js";

type LocatedAttempt = Omit<FailedAttempt, "input"> & { readonly input: LocatedMessage | null };

export const LogLineType = builder.objectRef<LogLine>("LogLine").implement({
  description: "One call of `ctx.log`.",
  fields: (t) => ({
    at: t.expose("at", { type: "DateTime", description: "When it was called." }),
    level: t.exposeString("level", { description: `One of ${LOG_LEVELS.join(", ")}.` }),
    message: t.exposeString("message", { description: "Its text." }),
    fields: t.field({
      type: "JSON",
      nullable: true,
      description: "The object that came with it.",
      resolve: ({ fields }) => fields,
    }),
  }),
});

const AttemptOutcomeType = builder.enumType("AttemptOutcome", {
  description: "What became of a message after a failed attempt.",
  values: {
    RETRIED: { description: "It got another attempt." },
    DROPPED: { description: "It was dropped." },
    SET_ASIDE: { description: "It went to `errors`." },
    FAILED: { description: "The node failed with it." },
  } satisfies Record<FailedAttempt["outcome"], object>,
});

const FailedAttemptType = builder.objectRef<LocatedAttempt>("FailedAttempt").implement({
  description: "An attempt at a message that failed.",
  fields: (t) => ({
    nodeId: t.exposeID("nodeId", { description: "The node." }),
    messageId: t.exposeID("messageId", { description: "The `messageId` of its message." }),
    attempt: t.exposeInt("attempt", { description: "Which attempt, counting from 1." }),
    at: t.expose("at", { type: "DateTime", description: "When it failed." }),
    input: t.field({
      type: MessageType,
      nullable: true,
      description:
        "What the node was called with. Null if release 0.1.0 recorded it, and for a caller who may not see outputs.",
      resolve: ({ input }, _, { access }) => (access.viewer.outputs ? input : null),
    }),
    error: t.expose("error", { type: FailureType, description: "Why it failed." }),
    logs: t.field({
      type: [LogLineType],
      description: "Its latest lines. Empty for a caller who may not see outputs.",
      resolve: ({ logs }, _, { access, budget }) => (access.viewer.outputs ? budget.take([...logs]) : []),
    }),
    outcome: t.expose("outcome", { type: AttemptOutcomeType, description: "What became of its message." }),
    retryAt: t.expose("retryAt", {
      type: "DateTime",
      nullable: true,
      description: "When the next attempt was due.",
    }),
    inherited: t.exposeBoolean("inherited", {
      description: "Whether an execution made it of which this one is a fork.",
    }),
  }),
});

export const AttemptConnectionType = connectionType(FailedAttemptType, { counted: false });

export function connectAttempts(
  context: Context,
  query: Required<OutputQuery>,
  page: PageRequest,
): ListConnection<LocatedAttempt> {
  return connect(context, page, {
    page: async (request) =>
      mapPage(await context.operations.attempts(query, request), ({ cursor, node }) => ({
        ...node,
        input: node.input && locateMessage(query.executionId, cursor, node.input),
      })),
  });
}
