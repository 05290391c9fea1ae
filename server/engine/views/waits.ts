import { MillraceError } from "../../../sdk/model/errors.js";
import type { Message, WaitSummary } from "../../../sdk/model/execution.js";
import type { WaitQuery } from "../../../sdk/model/filters.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import type { Emission } from "../../nodes/message.js";
import { searching } from "../../store/database.js";
import { countWaits, listWaits, type WaitKey, type WaitRow } from "../../store/waits.js";
import type { Core } from "../core.js";
import { parseMessageLine } from "../journal/entries.js";
import { isId } from "../reads.js";
import { requireExecution, requireNode } from "../refusals.js";
import { toDateTime } from "../time.js";
import { messageOf } from "./output.js";
import { badCursor, EMPTY_PAGE, matchesNothing, pageOf, pageSize } from "./paging.js";

function waitOf({ id, executionId, nodeId, name, decisions, since, expiresAt }: WaitRow): WaitSummary {
  return {
    id,
    executionId,
    nodeId,
    name,
    decisions,
    since: toDateTime(since),
    expiresAt: toDateTime(expiresAt),
  };
}

// A wait keeps its id in a fork, so the id alone does not name a row.
function keyOf(cursor: string): WaitKey {
  const [id = "", executionId = ""] = cursor.split(".");
  if (!isId(id) || !isId(executionId)) throw badCursor(cursor);
  return { id, executionId };
}

export async function waitsOf(core: Core, executionId: string): Promise<WaitSummary[]> {
  return (await core.reads.waits(executionId)).map(waitOf);
}

export async function pageOfApprovals(
  core: Core,
  query: WaitQuery,
  page: PageRequest = {},
): Promise<Page<WaitSummary>> {
  const size = pageSize(page);
  if (matchesNothing(query)) return EMPTY_PAGE;
  const after = page.after === undefined ? undefined : keyOf(page.after);
  const rows = await searching(core.db, (tx) => listWaits(tx, query, size + 1, after));
  return pageOf(rows, size, (row) => ({ cursor: `${row.id}.${row.executionId}`, node: waitOf(row) }));
}

export async function countApprovals(core: Core, query: WaitQuery): Promise<number> {
  return matchesNothing(query) ? 0 : searching(core.db, (tx) => countWaits(tx, query));
}

export async function heldMessage(core: Core, { id, executionId, nodeId }: WaitSummary): Promise<Message> {
  const { plan } = await core.catalog.program((await requireExecution(core, executionId)).definitionId);
  const line = await core.reads.heldMessage({ executionId, node: requireNode(plan, nodeId).index, id });
  if (line === undefined) throw new MillraceError("NOT_FOUND", `Execution ${executionId} has no wait ${id}.`);
  return messageOf(parseMessageLine(line) as Emission);
}
