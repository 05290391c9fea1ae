import type { Message, PageRequest } from "../../sdk/client/model.js";
import type { OutputQuery } from "../engine/operations.js";
import { builder } from "./builder.js";
import { type Connection, connect, connectionType } from "./connection.js";
import type { Context } from "./context.js";

export const MessageType = builder.objectRef<Message>("Message").implement({
  description: "What passes from one node to the next.",
  fields: (t) => ({
    id: t.exposeID("id", { description: "Kept by every node that transforms or routes the message." }),
    traceId: t.exposeID("traceId", { description: "Shared by all the messages that stem from one start." }),
    correlationId: t.exposeID("correlationId", {
      nullable: true,
      description: "Ties related messages together, such as the items of one split.",
    }),
    sequenceNumber: t.exposeInt("sequenceNumber", {
      nullable: true,
      description: "An item's place in its split.",
    }),
    sequenceSize: t.exposeInt("sequenceSize", {
      nullable: true,
      description: "How many items its split made.",
    }),
    port: t.exposeString("port", { description: "The port that it left on." }),
    payload: t.field({
      type: "JSON",
      nullable: true,
      description: "Its value.",
      resolve: ({ payload }) => payload,
    }),
    metadata: t.field({
      type: "JSON",
      description: "What nodes have noted on it. Empty for a caller who may not see outputs.",
      resolve: (message, _, { access }) => (access.viewer.outputs ? message.metadata : {}),
    }),
  }),
});

export const MessageConnectionType = connectionType(MessageType, { counted: true });

export function connectOutput(context: Context, query: OutputQuery, page: PageRequest): Connection<Message> {
  return connect(context, {
    page: () => context.operations.output(query, page),
    count: () => context.operations.countOutput(query),
  });
}
