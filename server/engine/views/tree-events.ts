import { z } from "zod";
import { MAX_SUB_WORKFLOW_DEPTH } from "../../../sdk/format/limits.js";
import type { HistoryQuery } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionEvent } from "../../../sdk/model/events.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import { isOutage } from "../../store/database-error.js";
import type { ExecutionRow } from "../../store/executions.js";
import { firstOf, requireExecution } from "../base/executions.js";
import type { Load } from "../base/large-reads.js";
import { badCursor, pageFrom, pageSize, type SizedEdge } from "../base/paging.js";
import { WatcherGroup } from "../base/watchers.js";
import { readNodeHeads } from "../journal/read-rows.js";
import { CREATED, ENDED, type EventEdge, eventsSoFar } from "./events.js";
import type { WatchDeps } from "./watching.js";

// Each child that is being followed makes the cursor longer. Past this many, the parent's events wait for one to end.
const MAX_OPEN_CHILDREN = 100;
const EVENTS_PER_READ = 100;
const BYTES_PER_READ = 1024 * 1024;
const TREE_CURSOR = "tree-";

/** How far a reader has come in one execution's events, and in those of the children that may have more. */
type Place = [executionId: string, cursor: string | null, children: Place[]];

function placeSchema(depth: number): z.ZodType<Place> {
  const children = depth > 0 ? z.array(placeSchema(depth - 1)) : z.tuple([]);
  return z.tuple([z.uuid(), z.string().nullable(), children]) as z.ZodType<Place>;
}

/** While no child is being followed, the cursor is the execution's own. */
function placeAt(id: string, cursor: string | undefined): Place {
  if (!cursor?.startsWith(TREE_CURSOR)) return [id, cursor ?? null, []];
  try {
    const text = Buffer.from(cursor.slice(TREE_CURSOR.length), "base64url").toString();
    return placeSchema(MAX_SUB_WORKFLOW_DEPTH).parse([id, ...JSON.parse(text)]);
  } catch {
    throw badCursor(cursor);
  }
}

function cursorOf([, cursor, children]: Place): string {
  if (children.length === 0 || cursor === ENDED) return cursor as string;
  return TREE_CURSOR + Buffer.from(JSON.stringify([cursor, children])).toString("base64url");
}

const isOpen = ([, cursor, children]: Place): boolean => cursor !== ENDED || children.some(isOpen);

/** Reads the events of an execution and its descendants. A child's come after its `ChildStarted`, and before what follows from its end. */
class TreeReader {
  readonly root: Place;
  readonly #deps: WatchDeps;
  readonly #load: Load;
  /** Without it, every execution is read each time. */
  readonly #watcher: WatcherGroup | undefined;
  /** Those with events that have been seen and not yet given. */
  readonly #behind = new Set<Place>();

  constructor(deps: WatchDeps, load: Load, root: Place, watcher?: WatcherGroup) {
    this.#deps = deps;
    this.#load = load;
    this.root = root;
    this.#watcher = watcher;
  }

  /** The events so far. */
  async *read(place: Place = this.root, parent?: Place): AsyncGenerator<SizedEdge<ExecutionEvent>, void> {
    for (;;) {
      const hasChanged = this.#watcher?.hasChanged(place[0]) ?? true;
      if (!hasChanged && !this.#behind.has(place)) return yield* this.#readChildren(place);
      this.#behind.add(place);
      const execution = await (parent
        ? this.#deps.reads.execution(place[0])
        : requireExecution(this.#deps, place[0]));
      if (!execution) return this.#close(place, parent);
      const { edges, hasMore } = await this.#readSome(execution, place, parent !== undefined);
      if (edges.length > 0) await this.#noticeEnded(place);
      yield* this.#readChildren(place);
      for (const edge of edges) {
        if (this.#mustWait(place, execution, edge.node)) return;
        if (edge.givesUp && !(await this.#isWithdrawn(execution, edge)))
          await this.#giveUp(place, edge.givesUp);
        yield* this.#give(place, edge);
      }
      if (hasMore) continue;
      if (parent && place[1] === ENDED && (await this.#goOnWithSuccessor(place, execution, parent))) continue;
      this.#behind.delete(place);
      // One that has not succeeded may yet be continued.
      if (place[1] === ENDED && execution.status === "SUCCESS") this.#close(place, parent);
      return;
    }
  }

  async *#readChildren(place: Place): AsyncGenerator<SizedEdge<ExecutionEvent>, void> {
    for (const child of [...place[2]]) yield* this.read(child, place);
  }

  /** A descendant that is a fork has no need of its origin's events, which have been given. */
  async #readSome(
    execution: ExecutionRow,
    [, cursor]: Place,
    isDescendant: boolean,
  ): Promise<{ edges: EventEdge[]; hasMore: boolean }> {
    const skipped = isDescendant ? execution.forkedAtPosition : 0;
    const after = cursor === CREATED ? String(skipped) : (cursor ?? undefined);
    const edges: EventEdge[] = [];
    let bytes = 0;
    for await (const edge of eventsSoFar(this.#deps, this.#load, execution, after)) {
      edges.push(edge);
      bytes += edge.bytes?.() ?? 0;
      if (
        edges.length >= EVENTS_PER_READ ||
        bytes >= BYTES_PER_READ ||
        (skipped > 0 && edge.cursor === CREATED)
      )
        return { edges, hasMore: true };
    }
    return { edges, hasMore: false };
  }

  /** Word of a child's end, or of its successor, on another server may come later than its parent's next events. */
  async #noticeEnded([, , children]: Place): Promise<void> {
    if (!this.#watcher) return;
    const notice = async (child: Place): Promise<void> => {
      const row = await this.#deps.reads.execution(child[0]);
      if (isOpen(child) ? row?.endedAt !== null : row?.continuedAsId) this.#behind.add(child);
    };
    await Promise.all(children.map(notice));
  }

  #mustWait(
    [, , children]: Place,
    { status, continuedAsId }: ExecutionRow,
    { type }: ExecutionEvent,
  ): boolean {
    if (type === "ChildStarted") return children.filter(isOpen).length >= MAX_OPEN_CHILDREN;
    // Its children are being cancelled, unless they go on under a successor.
    return (
      type === "ExecutionEnded" && status !== "ABORTED" && continuedAsId === null && children.some(isOpen)
    );
  }

  /** Whether a redo, or a retry past the failure budget, has taken this failure back. */
  async #isWithdrawn(execution: ExecutionRow, { node: event }: EventEdge): Promise<boolean> {
    if (!event.inherited || event.type !== "AttemptFailed") return false;
    const { plan } = await this.#deps.catalog.of(execution);
    const heads = await readNodeHeads(this.#deps.reads, execution.id, plan);
    const rerun = heads[plan.nodes.findIndex(({ id }) => id === event.nodeId)]?.head.rerun;
    return Number(event.cursor) <= (rerun?.withdrawnThrough ?? 0);
  }

  async #giveUp(place: Place, firstId: string): Promise<void> {
    for (const failed of place[2].filter((each) => !isOpen(each))) {
      const row = await this.#deps.reads.execution(failed[0]);
      if (row && firstOf(row) === firstId) this.#close(failed, place);
    }
  }

  async *#give(place: Place, { node, bytes }: EventEdge): AsyncGenerator<SizedEdge<ExecutionEvent>, void> {
    const child: Place | undefined = node.type === "ChildStarted" ? [node.childId, null, []] : undefined;
    place[1] = node.cursor;
    if (child) place[2].push(child);
    const cursor = cursorOf(this.root);
    yield { cursor, node: { ...node, cursor }, bytes: () => cursor.length + (bytes?.() ?? 0) };
    if (child) yield* this.read(child, place);
  }

  /** Not if a restart of its parent has taken the successor over. */
  async #goOnWithSuccessor(
    place: Place,
    { continuedAsId, parentId }: ExecutionRow,
    parent: Place,
  ): Promise<boolean> {
    const { execution } = this.#deps.reads;
    const successor = continuedAsId && (await execution(continuedAsId));
    if (!successor) return false;
    const [own, other] = await Promise.all([execution(parent[0]), execution(successor.parentId ?? "")]);
    if (successor.parentId !== parentId && !(own && other && firstOf(own) === firstOf(other))) return false;
    this.#watcher?.remove(place[0]);
    [place[0], place[1]] = [successor.id, null];
    return true;
  }

  #close(place: Place, parent: Place | undefined): void {
    if (!parent) return;
    for (const child of [...place[2]]) this.#close(child, place);
    parent[2] = parent[2].filter((each) => each !== place);
    this.#behind.delete(place);
    this.#watcher?.remove(place[0]);
  }
}

export async function pageOfTreeEvents(
  deps: WatchDeps,
  { executionId, nodeId, types }: HistoryQuery,
  page: PageRequest = {},
): Promise<Page<ExecutionEvent>> {
  const size = pageSize(page);
  if (nodeId !== undefined)
    throw new MillraceError("BAD_INPUT", "Give a nodeId or descendants, and not both.");
  async function* wanted(load: Load): AsyncGenerator<SizedEdge<ExecutionEvent>, void> {
    for await (const edge of new TreeReader(deps, load, placeAt(executionId, page.after)).read())
      if (types?.includes(edge.node.type) ?? true) yield edge;
  }
  return deps.reads.forCallers.collect((load) => pageFrom(wanted(load), size));
}

export async function* followTreeEvents(
  deps: WatchDeps,
  id: string,
  after?: string,
  signal?: AbortSignal,
): AsyncGenerator<ExecutionEvent, void> {
  const watcher = new WatcherGroup(deps.watchers);
  const reader = new TreeReader(deps, deps.reads.forCallers.streaming(), placeAt(id, after), watcher);
  try {
    while (!signal?.aborted) {
      try {
        for await (const { node } of reader.read()) {
          if (signal?.aborted) return;
          yield node;
        }
      } catch (error) {
        if (!isOutage(error)) throw error;
      }
      if (reader.root[1] === ENDED) return;
      await watcher.next(signal);
    }
  } finally {
    watcher.keepOnly([]);
  }
}
