import { HEAP_BYTES } from "../../payloads/heap.js";
import { type ChangedRow, type ChangeMark, listChanged } from "../../store/changes.js";
import { type BlockedDescendant, listBlockedDescendants } from "../../store/children.js";
import { type CommandRow, readCommands } from "../../store/commands.js";
import { type Database, searching } from "../../store/database.js";
import { isOutage } from "../../store/database-error.js";
import {
  countChildren,
  type ListRequest,
  listChildIds,
  listCommandIds,
} from "../../store/execution-lists.js";
import {
  type ExecutionDetail,
  type ExecutionRow,
  type ExecutionWithInput,
  findByKeys,
  findLatestId,
  readDetails,
  readExecutions,
  readSizes,
  readWithInputs,
  type StartKey,
} from "../../store/executions.js";
import { type Inbox, readInboxes } from "../../store/inbox.js";
import {
  type HeadsRequest,
  type JournalPage,
  type JournalRange,
  readHeads,
  readJournal,
  type StoredHead,
} from "../../store/journal.js";
import { type KeyState, readKeys } from "../../store/keys.js";
import { readTreePauses, type TreePause } from "../../store/pauses.js";
import { type FirstRequest, readFirstRequests } from "../../store/permits.js";
import type { Search } from "../../store/search.js";
import { listServers, type ServerRow } from "../../store/servers.js";
import { listUnusedSignals, type UnusedSignal } from "../../store/signals.js";
import { type MoveState, readMoveStates, readSnapshots, type Snapshot } from "../../store/snapshots.js";
import { readUndoPayloads, type UndoKey, type UndoPayloads } from "../../store/undos.js";
import { readHeldMessages, readWaits, type WaitRow } from "../../store/waits.js";
import { batched, type Read } from "./batched.js";
import { LargeReads, type Load } from "./large-reads.js";
import { LastRowCache } from "./last-row-cache.js";
import { ValueReader } from "./value-reader.js";

interface ChangesRequest {
  readonly query: Search;
  readonly after: ChangeMark;
}

/** Reads by key. Those of one turn of the event loop go as one statement; nothing is cached beyond it. */
export interface Reads {
  readonly execution: Read<string, ExecutionRow | undefined>;
  readonly detail: Read<string, ExecutionDetail | undefined>;
  readonly withInput: Read<string, ExecutionWithInput | undefined>;
  readonly byIdempotencyKey: Read<StartKey, ExecutionRow | undefined>;
  readonly latestId: Read<string, string | undefined>;
  readonly key: Read<string, KeyState>;
  readonly undoPayloads: Read<UndoKey, UndoPayloads | undefined>;
  readonly snapshot: Read<string, Snapshot | undefined>;
  readonly moveState: Read<string, MoveState | undefined>;
  readonly heads: Read<HeadsRequest, StoredHead[]>;
  readonly journal: Read<JournalRange, JournalPage>;
  readonly lastRows: LastRowCache;
  readonly values: ValueReader;
  /** For reads of payloads. It is that of `forRuns`. */
  readonly load: Load;
  /** These two are apart, so that slow callers hold up no execution. */
  readonly forRuns: LargeReads;
  readonly forCallers: LargeReads;
  /** About the size of an execution's input and pending messages. */
  readonly size: Read<string, { bytes: number } | undefined>;
  readonly childIds: Read<ListRequest, string[]>;
  readonly childCount: Read<{ executionId: string }, number>;
  readonly commandIds: Read<ListRequest, string[]>;
  readonly command: Read<string, CommandRow | undefined>;
  readonly inbox: Read<{ id: string; after: number }, Inbox>;
  readonly unusedSignals: Read<string, UnusedSignal[]>;
  readonly waits: Read<string, WaitRow[]>;
  readonly heldMessage: Read<Pick<WaitRow, "executionId" | "node" | "id">, string | undefined>;
  readonly blockedDescendants: Read<string, BlockedDescendant[]>;
  readonly treePause: Read<string, TreePause>;
  readonly firstRequest: Read<string, FirstRequest | undefined>;
  readonly changes: Read<ChangesRequest, ChangedRow[]>;
  readonly servers: () => Promise<ServerRow[]>;
}

export type PayloadReads = Pick<Reads, "journal" | "values" | "load">;

export function loadingWith({ journal, values }: PayloadReads, load: Load): PayloadReads {
  return { journal, values, load };
}

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** Checked before an id joins a batch, where a malformed one would fail the reads of others. */
export function isId(text: string): boolean {
  return UUID.test(text);
}

function byId<Row extends { id: string }>(
  read: (ids: readonly string[]) => Promise<Row[]>,
  maxBatchSize: number,
): Read<string, Row | undefined> {
  const readAll = async (ids: readonly string[]): Promise<(Row | Error | undefined)[]> => {
    try {
      const rows = new Map((await read(ids.filter(isId))).map((row) => [row.id, row]));
      return ids.map((id) => rows.get(id));
    } catch (error) {
      if (isOutage(error) || ids.length === 1) return ids.map(() => error as Error);
      // One row that cannot be read must not fail the reads of others.
      const half = Math.ceil(ids.length / 2);
      return [...(await readAll(ids.slice(0, half))), ...(await readAll(ids.slice(half)))];
    }
  };
  return batched(readAll, maxBatchSize);
}

function groupedBy<Row>(
  read: (ids: readonly string[]) => Promise<Row[]>,
  idOf: (row: Row) => string | null,
): Read<string, Row[]> {
  return batched(async (ids) => {
    const groups = new Map<string | null, Row[]>(ids.map((id) => [id, []]));
    for (const row of await read(ids.filter(isId))) groups.get(idOf(row))?.push(row);
    return ids.map((id) => groups.get(id) ?? []);
  }, ROWS);
}

const ROWS = 1000;
const PAYLOADS = 256;

export function createReads(db: Database): Reads {
  const servers = batched(async () => [await listServers(db)], 1);
  const lastRows = new LastRowCache();
  const values = new ValueReader(db);
  const forRuns = new LargeReads(HEAP_BYTES);
  const pages = batched<JournalRange, JournalPage>(
    (ranges) => readJournal(db, ranges),
    PAYLOADS,
    (range) => `${range.executionId} ${range.after} ${range.maxRows} ${range.maxBytes} ${range.nodes}`,
  );
  const journal: Reads["journal"] = async (range) => lastRows.read(range) ?? pages(range);
  return {
    execution: byId((ids) => readExecutions(db, ids), ROWS),
    detail: byId((ids) => readDetails(db, ids), ROWS),
    withInput: byId((ids) => readWithInputs(db, ids), PAYLOADS),
    snapshot: byId((ids) => readSnapshots(db, ids), PAYLOADS),
    moveState: byId((ids) => readMoveStates(db, ids), PAYLOADS),
    byIdempotencyKey: batched((keys) => findByKeys(db, keys), ROWS),
    latestId: (id) => findLatestId(db, id),
    key: batched((ids) => readKeys(db, ids), ROWS),
    undoPayloads: batched((keys) => readUndoPayloads(db, keys), PAYLOADS),
    heads: batched(
      (requests) => readHeads(db, requests),
      ROWS,
      (request) => request.executionId,
    ),
    journal,
    lastRows,
    values,
    load: forRuns.load,
    forRuns,
    forCallers: new LargeReads(HEAP_BYTES),
    size: byId((ids) => readSizes(db, ids), ROWS),
    childIds: batched((requests) => listChildIds(db, requests), ROWS),
    childCount: batched((requests) => countChildren(db, requests), ROWS),
    commandIds: batched((requests) => listCommandIds(db, requests), ROWS),
    command: byId((ids) => readCommands(db, ids), ROWS),
    inbox: batched((requests) => readInboxes(db, requests), PAYLOADS),
    unusedSignals: groupedBy(
      (ids) => listUnusedSignals(db, ids),
      (signal) => signal.executionId,
    ),
    waits: groupedBy(
      (ids) => readWaits(db, ids),
      (wait) => wait.executionId,
    ),
    heldMessage: batched(async (keys) => {
      const held = new Map(
        (await readHeldMessages(db, keys)).map((row) => [row.executionId + row.id, row.message]),
      );
      return keys.map((key) => held.get(key.executionId + key.id));
    }, PAYLOADS),
    blockedDescendants: groupedBy(
      (ids) => listBlockedDescendants(db, ids),
      (descendant) => descendant.ancestorId,
    ),
    treePause: batched((ids) => readTreePauses(db, ids), ROWS),
    firstRequest: byId((ids) => readFirstRequests(db, ids), ROWS),
    changes: batched(
      (requests) =>
        Promise.all(requests.map(({ query, after }) => searching(db, (tx) => listChanged(tx, query, after)))),
      1,
      ({ query, after }) => JSON.stringify([query, after.at, after.id]),
    ),
    servers: () => servers("all"),
  };
}
