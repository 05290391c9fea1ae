import type { Plan, PlanNode } from "../../../sdk/format/plan.js";
import type { HistoryQuery } from "../../../sdk/model/backend.js";
import type { EventContent, ExecutionEvent } from "../../../sdk/model/events.js";
import { toFailure } from "../../../sdk/model/failure.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import type { ExecutionRow } from "../../store/executions.js";
import { unlessOutage } from "../base/await-row.js";
import { toDateTime } from "../base/date-time.js";
import { requireExecution } from "../base/executions.js";
import type { Load } from "../base/large-reads.js";
import { pageFrom, pageSize, positionCursor, type SizedEdge } from "../base/paging.js";
import { loadingWith } from "../base/reads.js";
import { requireNodeOf } from "../catalog/workflows.js";
import {
  type EntryFilter,
  type MoveEvent,
  type NodeEvent,
  parseEntries,
  type ReadRow,
} from "../journal/entries.js";
import { parseHead } from "../journal/head.js";
import { MOVE_NODE_ID, sourcesOf } from "../journal/layout.js";
import { isVisiblePort, readRows } from "../journal/read-rows.js";
import { readLeftEvents } from "../signals/unused-signals.js";
import { bytesInPage, messageOf } from "./output.js";
import { changesTo, isFinal, type WatchDeps } from "./watching.js";

// Between these two, an event's cursor is its position in the journal.
export const CREATED = "0";
export const ENDED = "end";
// The events of unused and refused signals come after the journal's. Their cursor is this and the signal's number.
const UNUSED = "unused-";

export interface EventEdge extends SizedEdge<ExecutionEvent> {
  /** The first execution of a child that has failed, and that its parent will not continue. */
  readonly givesUp?: string;
}

function contentOf(event: NodeEvent | MoveEvent, nodeId: string): EventContent {
  switch (event.type) {
    case "ExecutionMoved":
    case "SignalRefused":
      return event;
    case "WaitOpened":
      return { nodeId, ...event, names: event.names ?? [event.name] };
    case "ProgressReported":
      return { nodeId, attempt: 1, workId: null, ...event };
    case "SignalTaken": {
      const { sent: _, ...fields } = event;
      return { nodeId, ...fields };
    }
    case "AttemptFailed": {
      const { setAside: _, failure, ...fields } = event;
      return { nodeId, ...fields, failure: toFailure(failure) };
    }
    default:
      return { nodeId, ...event };
  }
}

function edgeOf(execution: ExecutionRow, cursor: string, at: string, content: EventContent): EventEdge {
  const { id: executionId, workflowId, forkedAtPosition } = execution;
  const inherited = cursor !== CREATED && Number(cursor) <= forkedAtPosition;
  return { cursor, node: { cursor, at, executionId, workflowId, inherited, ...content } };
}

function* eventsInRow(
  execution: ExecutionRow,
  plan: Plan,
  row: ReadRow,
  filter: EntryFilter,
): Generator<EventEdge, void> {
  const head = parseHead(row.head);
  const idOf = (index: number): string => (plan.nodes[index] as PlanNode).id;
  const [at, nodeId] = [toDateTime(head.at), idOf(row.node)];
  const entries = parseEntries(row, filter);
  const bytes = (): number => row.entries.length / entries.length;
  const edgeAt = (position: number, content: EventContent): EventEdge =>
    edgeOf(execution, String(position), at, content);
  for (const entry of entries) {
    const { position } = entry;
    if (entry.kind === "message") {
      const edge = edgeAt(position, { type: "MessageEmitted", nodeId, message: messageOf(entry) });
      yield { ...edge, bytes: () => bytesInPage(entry.message) };
    } else if (entry.kind === "event") {
      const { event } = entry;
      const givesUp =
        event.type === "AttemptFailed" && event.setAside ? event.setAside.lastChild?.id : undefined;
      yield { ...edgeAt(position, contentOf(event, nodeId)), bytes, givesUp };
    } else if (entry.kind === "started")
      yield { ...edgeAt(position, { type: "NodeStarted", nodeId: idOf(entry.node) }), bytes };
  }
  if (head.end)
    yield edgeAt(row.position, {
      type: "NodeEnded",
      nodeId,
      nodeStatus: head.end.status,
      error: toFailure(head.end.error),
    });
}

/** The indexes of the nodes whose rows can hold the wanted events. */
function nodesToRead(plan: Plan, only: PlanNode | undefined, types: HistoryQuery["types"]): Set<number> {
  const moves = plan.nodes.filter(({ id }) => id === MOVE_NODE_ID).map(({ index }) => index);
  if (!only) return new Set(types?.every((type) => type.startsWith("Execution")) ? moves : plan.nodes.keys());
  // A node's start is in the row of the parent that sent its first message, or of the upgrade that runs it again.
  const parents =
    types?.includes("NodeStarted") === false ? [] : only.inputs.flatMap((link) => sourcesOf(link, 0).nodes);
  return new Set([only.index, ...parents, ...moves]);
}

/** The events so far. `execution` must have been read first: if it had ended, then its journal is complete. */
export async function* eventsSoFar(
  deps: WatchDeps,
  load: Load,
  execution: ExecutionRow,
  after: string | undefined,
  query: Omit<HistoryQuery, "executionId"> = {},
): AsyncGenerator<EventEdge, void> {
  const { nodeId, types } = query;
  if (after === ENDED) return;
  const lastUnused = after?.startsWith(UNUSED) ? positionCursor(after.slice(UNUSED.length)) : undefined;
  const position = lastUnused === undefined ? positionCursor(after ?? CREATED) : Number.MAX_SAFE_INTEGER;
  const workflow = await deps.catalog.of(execution);
  const { plan } = workflow;
  const only = nodeId === undefined ? undefined : await requireNodeOf(deps, workflow, nodeId);
  const isWanted = (type: ExecutionEvent["type"]): boolean => types?.includes(type) ?? true;
  if (after === undefined && !only && isWanted("ExecutionCreated"))
    yield edgeOf(execution, CREATED, toDateTime(execution.createdAt), { type: "ExecutionCreated" });
  // Its row does not yet say which events are its origin's.
  if (execution.awaitsForkCopy) return;
  // The next move writes its row at the first index that the plan does not have.
  const nextMove = plan.nodes.length;
  const nodes = [...nodesToRead(plan, only, types), nextMove];
  const filter = {
    after: position,
    ports: isWanted("MessageEmitted") ? isVisiblePort : undefined,
    events: true,
  };
  let readThrough = position;
  for await (const row of readRows(loadingWith(deps.reads, load), execution.id, nodes, filter)) {
    if (row.node === nextMove) {
      yield* eventsSoFar(deps, load, await requireExecution(deps, execution.id), String(readThrough), query);
      return;
    }
    readThrough = row.position;
    const isParents = only !== undefined && row.node !== only.index;
    for (const edge of eventsInRow(
      execution,
      plan,
      row,
      isParents ? { ...filter, ports: undefined } : filter,
    )) {
      if (!isWanted(edge.node.type)) continue;
      if (!only || ("nodeId" in edge.node && edge.node.nodeId === only.id)) yield edge;
    }
  }
  const { status, error, endedAt } = execution;
  if (endedAt === null || !isFinal(deps, execution)) return;
  const at = toDateTime(endedAt);
  const left =
    isWanted("SignalExpired") || isWanted("SignalRefused") ? await readLeftEvents(deps, execution) : [];
  for (const { number, ...event } of left) {
    const isOthers = only && !("nodeId" in event && event.nodeId === only.id);
    if (number <= (lastUnused ?? 0) || isOthers || !isWanted(event.type)) continue;
    yield edgeOf(execution, UNUSED + number, at, event);
  }
  if (only || !isWanted("ExecutionEnded")) return;
  yield edgeOf(execution, ENDED, at, { type: "ExecutionEnded", status, error: toFailure(error) });
}

export async function pageOfEvents(
  deps: WatchDeps,
  query: HistoryQuery,
  page: PageRequest = {},
): Promise<Page<ExecutionEvent>> {
  const size = pageSize(page);
  const execution = await requireExecution(deps, query.executionId);
  return deps.reads.forCallers.collect((load) =>
    pageFrom(eventsSoFar(deps, load, execution, page.after, query), size),
  );
}

export async function* followEvents(
  deps: WatchDeps,
  id: string,
  after?: string,
  signal?: AbortSignal,
): AsyncGenerator<ExecutionEvent, void> {
  let cursor = after;
  const load = deps.reads.forCallers.streaming();
  for await (const execution of changesTo(deps, id, signal)) {
    const edges = eventsSoFar(deps, load, execution, cursor);
    for (;;) {
      const edge = (await unlessOutage(edges.next()))?.value;
      if (!edge || signal?.aborted) break;
      cursor = edge.cursor;
      yield edge.node;
    }
    if (cursor === ENDED) return;
  }
}
