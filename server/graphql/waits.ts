import { setTimeout as sleep } from "node:timers/promises";
import type { WaitOutcome, WaitSummary } from "../../sdk/model/execution.js";
import type { WaitQuery } from "../../sdk/model/filters.js";
import type { PageRequest } from "../../sdk/model/paging.js";
import { LARGEST_PAGE } from "../../sdk/model/paging.js";
import { builder, given } from "./builder.js";
import { connect, connectionType, type ListConnection, pageArguments } from "./connection.js";
import type { Context } from "./context.js";
import { descendantsArgument } from "./events.js";
import { ExecutionType } from "./executions.js";
import { confined, demandExecution, demandList, demandOutputs, keep, readableExecution } from "./guards.js";
import { locateMessage, MessageType } from "./messages.js";
import { readPart } from "./snapshot.js";
import { stream } from "./stream.js";
import { workflowAddress } from "./workflow-ids.js";

const POLL_MS = 1000;

/** A restart, retry or resume has the same wait ids as its origin, so their unique ids include the execution's id. */
async function uniqueWaitId({ operations }: Context, { id, executionId }: WaitSummary): Promise<string> {
  return (await operations.execution(executionId))?.originId ? `${id}/${executionId}` : id;
}

export function plainWaitId(id: string | undefined): string | undefined {
  return id?.split("/", 1)[0];
}

const WaitType = builder.objectRef<WaitSummary>("Wait").implement({
  description: "A message held at a node until a signal comes.",
  fields: (t) => ({
    id: t.id({
      description:
        "Unique among all waits. Pass it to `signal` as `waitId` to answer this wait and no other.",
      resolve: (wait, _, context) => uniqueWaitId(context, wait),
    }),
    waitId: t.exposeID("id", {
      description:
        "The id in its events, which it keeps in a restart, retry or resume. `signal` takes this too.",
    }),
    executionId: t.exposeID("executionId", { description: "The id of `execution`." }),
    execution: t.field({
      type: ExecutionType,
      description: "The execution that waits.",
      resolve: ({ executionId }, _, context) => demandExecution(context, executionId),
    }),
    nodeId: t.exposeID("nodeId", { description: "The node that waits." }),
    name: t.exposeString("name", { description: "The name of the signal that it waits for." }),
    names: t.exposeStringList("names", {
      description: "All the signals that can answer it. `name` is the first.",
    }),
    decisions: t.exposeStringList("decisions", {
      nullable: true,
      description: "The decisions that the node allows; null when it allows any.",
    }),
    message: t.field({
      type: MessageType,
      description: "The message that is held. Only for callers who may see outputs.",
      resolve: async (wait, _, context) => {
        demandOutputs(context);
        const message = await context.budget.read(() => context.operations.heldMessage(wait));
        return locateMessage(wait.executionId, wait.id, message);
      },
    }),
    since: t.expose("since", { type: "DateTime", description: "When it began." }),
    expiresAt: t.expose("expiresAt", { type: "DateTime", nullable: true, description: "When it times out." }),
  }),
});

const WaitStatusType = builder.enumType("WaitOutcomeStatus", {
  description: "Why a wait closed.",
  values: {
    ANSWERED: { description: "A signal answered it." },
    TIMED_OUT: { description: "No signal came in time." },
    STOPPED: { description: "Its node or execution stopped first. A retry may open it again." },
  },
});

const WaitOutcomeType = builder.objectRef<WaitOutcome>("WaitOutcome").implement({
  description: "How a wait closed.",
  fields: (t) => ({
    status: t.expose("status", { type: WaitStatusType, description: "Why it closed." }),
    name: t.exposeString("name", { nullable: true, description: "The signal that answered it." }),
    decision: t.exposeString("decision", { nullable: true, description: "What was decided." }),
    by: t.exposeString("by", { nullable: true, description: "Who sent the signal." }),
  }),
});

const WaitConnectionType = connectionType(WaitType, { counted: true });

const filterArguments = builder.args((t) => ({
  namespace: t.string({ description: "Only those in this namespace." }),
  workflowId: t.id({ description: "Only those of this workflow." }),
  executionId: t.id({ description: "Only those of this execution. With it, an access token may ask too." }),
  nodeId: t.id({ description: "Only those of nodes with this id." }),
}));

function demandWaits(context: Context, query: WaitQuery): Promise<unknown> {
  return query.executionId === undefined
    ? demandList(context, query)
    : demandExecution(context, query.executionId);
}

function waitQuery(context: Context, filter: WaitQuery): WaitQuery {
  const query = workflowAddress(filter);
  return query.executionId === undefined ? confined(context, query) : query;
}

function connectWaits(context: Context, query: WaitQuery, page: PageRequest): ListConnection<WaitSummary> {
  return connect(context, page, {
    page: (request) => context.operations.approvals(query, request),
    count: () => context.operations.countApprovals(query),
    // The waits of one execution are all visible to a caller who may read it.
    visible:
      query.executionId === undefined
        ? ({ executionId }) => readableExecution(context, executionId)
        : undefined,
  });
}

async function* watchAllWaits(
  context: Context,
  query: WaitQuery,
  first: number | undefined,
  signal: AbortSignal,
): AsyncGenerator<ListConnection<WaitSummary>, void> {
  for await (const page of context.operations.watchApprovals(query, first, signal)) {
    yield connect(
      context,
      {},
      { page: async () => page, count: () => context.operations.countApprovals(query) },
    );
  }
}

/** Yields only when the caller's own page changes, so that it reveals nothing about hidden waits. */
async function* watchVisibleWaits(
  context: Context,
  query: WaitQuery,
  first: number | undefined,
  signal: AbortSignal,
): AsyncGenerator<ListConnection<WaitSummary>, void> {
  let shown: string | undefined;
  while (!signal.aborted) {
    for await (const watched of context.operations.watchApprovals(query, LARGEST_PAGE, signal)) {
      context.budget.renew();
      const connection = connectWaits(context, query, { first });
      const { edges, hasNextPage } = await connection.read();
      const state = `${edges.map(({ cursor }) => cursor)} ${hasNextPage}`;
      if (state !== shown) yield connection;
      shown = state;
      // The engine reports changes to one page only, so a longer list is polled.
      if (watched.hasNextPage) break;
    }
    await sleep(POLL_MS, undefined, { signal }).catch(() => {});
  }
}

builder.objectField(ExecutionType, "waits", (t) =>
  t.field({
    type: [WaitType],
    description: "Its open waits for a signal.",
    args: descendantsArgument,
    resolve: async (execution, options, context) => {
      const waits = await readPart(context, execution, () =>
        context.operations.waits(execution.id, given(options)),
      );
      const isVisible = ({ executionId }: WaitSummary): unknown =>
        executionId === execution.id || readableExecution(context, executionId);
      return context.budget.take(context.access.hidesRows ? await keep(waits, isVisible) : waits);
    },
  }),
);

builder.objectField(ExecutionType, "waitOutcome", (t) =>
  t.field({
    type: WaitOutcomeType,
    nullable: true,
    description: "How one of its waits closed, here or in a successor. Null while that is open.",
    args: { waitId: t.arg.id({ required: true, description: "The wait's `id` or `waitId`." }) },
    resolve: ({ id }, { waitId }, { operations }) =>
      operations.waitOutcome(id, plainWaitId(waitId) as string),
  }),
);

builder.queryField("approvals", (t) =>
  t.field({
    type: WaitConnectionType,
    description: "Open waits for a signal, oldest first.",
    args: { ...filterArguments, ...pageArguments },
    resolve: async (_, values, context) => {
      const { first, after, ...filter } = given(values);
      const query = waitQuery(context, filter);
      await demandWaits(context, query);
      return connectWaits(context, query, { first, after });
    },
  }),
);

builder.subscriptionField("approvals", (t) =>
  t.field({
    type: WaitConnectionType,
    description: "The open waits, now and after each change.",
    args: { ...filterArguments, first: pageArguments.first },
    subscribe: (_, values, context) => {
      const { first, ...filter } = given(values);
      const query = waitQuery(context, filter);
      const watch =
        context.access.hidesRows && query.executionId === undefined ? watchVisibleWaits : watchAllWaits;
      return stream(context, {
        demand: (asking) => demandWaits(asking, query),
        open: (signal) => watch(context, query, first, signal),
      });
    },
    resolve: (connection: ListConnection<WaitSummary>) => connection,
  }),
);
