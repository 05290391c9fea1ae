import type { FieldMap, ObjectFieldBuilder } from "@pothos/core";
import { LRUCache } from "lru-cache";
import { offer, quote } from "../../sdk/format/problem.js";
import type { OutputQuery, TreeOptions } from "../../sdk/model/backend.js";
import { MillraceError } from "../../sdk/model/errors.js";
import type { ExecutionEvent } from "../../sdk/model/events.js";
import type { PageRequest } from "../../sdk/model/paging.js";
import { builder, given } from "./builder.js";
import { connect, connectionType, type ListConnection, pageArguments } from "./connection.js";
import type { Context } from "./context.js";
import { demandExecution, readableExecution } from "./guards.js";
import { stream } from "./stream.js";

type EventOf<Type> = Extract<ExecutionEvent, { type: Type }>;

const REMEMBERED_DESCENDANTS = 1000;
const VERDICT_MS = 1000;

const EventType = builder.interfaceRef<ExecutionEvent>("Event").implement({
  description:
    "Something that happened in an execution. Each kind has a type of its own; the first event is " +
    "`ExecutionCreated` and the last `ExecutionEnded`.",
  resolveType: ({ type }) => type,
  fields: (t) => ({
    type: t.exposeString("type", { description: "The kind of event, which is its type's name." }),
    cursor: t.exposeString("cursor", {
      description: "Pass it as `after`, to any server, to continue from here.",
    }),
    at: t.expose("at", { type: "DateTime", description: "When it happened." }),
    executionId: t.exposeID("executionId", { description: "Whose event it is." }),
    workflowId: t.exposeID("workflowId", { description: "That execution's workflow." }),
    inherited: t.exposeBoolean("inherited", {
      description: "Whether it happened in an execution of which that one is a fork.",
    }),
  }),
});

const NodeEventType = builder
  .interfaceRef<Extract<ExecutionEvent, { nodeId: string }>>("NodeEvent")
  .implement({
    description: "An event that concerns one node.",
    interfaces: [EventType],
    resolveType: ({ type }) => type,
    fields: (t) => ({ nodeId: t.exposeID("nodeId", { description: "The node." }) }),
  });

const declared = new Set<ExecutionEvent["type"]>();

/** Fields of the same name must have the same type in every event, or one selection could not hold both. */
export function eventType<Type extends ExecutionEvent["type"]>(
  type: Type,
  description: string,
  fields?: (t: ObjectFieldBuilder<typeof builder.$inferSchemaTypes, EventOf<Type>>) => FieldMap,
): void {
  declared.add(type);
  const interfaces =
    type.startsWith("Execution") || type === "SignalRefused" ? [EventType] : [EventType, NodeEventType];
  builder.objectRef<EventOf<Type>>(type).implement({ description, interfaces: interfaces as [], fields });
}

export const EventConnectionType = connectionType(EventType, { counted: false });

function maySee({ access }: Context, type: ExecutionEvent["type"]): boolean {
  return access.viewer.outputs || (type !== "MessageEmitted" && type !== "Logged");
}

/** A cursor names the descendants to go on with, and a caller can make one up, so each is checked. */
function coverage(context: Context, rootId: string): (event: ExecutionEvent) => unknown {
  const verdicts = new LRUCache<string, Promise<unknown>>({ max: REMEMBERED_DESCENDANTS, ttl: VERDICT_MS });
  return ({ executionId }) => {
    if (executionId === rootId) return true;
    const verdict = verdicts.get(executionId) ?? readableExecution(context, executionId);
    verdicts.set(executionId, verdict, { noUpdateTTL: true });
    return verdict;
  };
}

export const descendantsArgument = builder.args((t) => ({
  descendants: t.boolean({ description: "Cover its children, and theirs, too." }),
}));

export const historyArguments = {
  ...builder.args((t) => ({
    types: t.stringList({ description: "Only events of these types, such as `AttemptFailed`." }),
  })),
  ...pageArguments,
};

function asEventType(name: string): ExecutionEvent["type"] {
  const type = name as ExecutionEvent["type"];
  if (declared.has(type)) return type;
  throw new MillraceError("BAD_INPUT", `There is no event type ${quote(name)}${offer(name, [...declared])}`);
}

export function connectHistory(
  context: Context,
  { types, first, after, ...whose }: OutputQuery & TreeOptions & PageRequest & { types?: readonly string[] },
): ListConnection<ExecutionEvent> {
  const query = {
    ...whose,
    types: (types?.map(asEventType) ?? [...declared]).filter((type) => maySee(context, type)),
  };
  return connect(
    context,
    { first, after },
    {
      page: (request) => context.operations.history(query, request),
      ...(whose.descendants && { visible: coverage(context, whose.executionId), hidesRows: true }),
    },
  );
}

builder.subscriptionField("events", (t) =>
  t.field({
    type: EventType,
    description:
      "Every event after the cursor, in order, with no gap or repeat, from any server; completes when the " +
      "execution ends.",
    args: {
      executionId: t.arg.id({ required: true, description: "The execution to follow." }),
      after: t.arg.string({
        description: "The cursor of the last event seen. Without it, from the beginning.",
      }),
      ...descendantsArgument,
    },
    subscribe: (_, values, context) => {
      const { executionId, after, descendants } = given(values);
      const isCovered = coverage(context, executionId);
      return stream(context, {
        demand: (asking) => demandExecution(asking, executionId),
        open: (signal) => context.operations.events(executionId, after, signal, { descendants }),
        visible: (event) => maySee(context, event.type) && isCovered(event),
      });
    },
    resolve: (event: ExecutionEvent) => event,
  }),
);
