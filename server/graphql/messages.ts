import type { OutputQuery } from "../../sdk/model/backend.js";
import type { Message } from "../../sdk/model/execution.js";
import type { PageRequest } from "../../sdk/model/paging.js";
import { mapPage } from "../../sdk/model/paging.js";
import { builder } from "./builder.js";
import { connect, connectionType, type ListConnection } from "./connection.js";
import type { Context } from "./context.js";

/**
 * A message keeps its id while nodes change its payload, so a client's cache needs a separate id for each occurrence.
 */
export interface LocatedMessage {
  readonly id: string;
  readonly message: Message;
}

/** `place` is the cursor at which the message was emitted, or the id of the wait that holds it. */
export function locateMessage(executionId: string, place: string, message: Message): LocatedMessage {
  return { id: `${executionId}/${place}`, message };
}

export const MessageType = builder.objectRef<LocatedMessage>("Message").implement({
  description: "What passes from one node to the next.",
  fields: (t) => ({
    id: t.exposeID("id", {
      description: "Unique among all messages: it differs for each node that emits or holds this one.",
    }),
    messageId: t.id({
      description: "Kept by every node that transforms or routes the message.",
      resolve: ({ message }) => message.id,
    }),
    traceId: t.id({
      description: "Shared by all the messages that stem from one start.",
      resolve: ({ message }) => message.traceId,
    }),
    correlationId: t.id({
      nullable: true,
      description: "Ties related messages together, such as the items of one split.",
      resolve: ({ message }) => message.correlationId,
    }),
    sequenceNumber: t.int({
      nullable: true,
      description: "An item's place in its split.",
      resolve: ({ message }) => message.sequenceNumber,
    }),
    sequenceSize: t.int({
      nullable: true,
      description: "How many items its split made.",
      resolve: ({ message }) => message.sequenceSize,
    }),
    port: t.string({ description: "The port that it left on.", resolve: ({ message }) => message.port }),
    payload: t.field({
      type: "JSON",
      nullable: true,
      description: "Its value.",
      resolve: ({ message }) => message.payload,
    }),
    metadata: t.field({
      type: "JSON",
      description: "What nodes have noted on it. Empty for a caller who may not see outputs.",
      resolve: ({ message }, _, { access }) => (access.viewer.outputs ? message.metadata : {}),
    }),
  }),
});

export const MessageConnectionType = connectionType(MessageType, { counted: true });

export function connectOutput(
  context: Context,
  query: OutputQuery,
  page: PageRequest,
): ListConnection<LocatedMessage> {
  return connect(context, page, {
    page: async (request) =>
      mapPage(await context.operations.output(query, request), ({ cursor, node }) =>
        locateMessage(query.executionId, cursor, node),
      ),
    count: () => context.operations.countOutput(query),
  });
}
