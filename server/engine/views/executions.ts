import type { ExecutionSummary, Page, PageRequest } from "../../../sdk/client/model.js";
import { type Json, parseJson } from "../../../sdk/format/json.js";
import { countExecutions, type ExecutionRow, listExecutions } from "../../store/executions.js";
import type { Core } from "../core.js";
import type { ExecutionQuery } from "../operations.js";
import { unknownExecution } from "../refusals.js";
import { toDateTime } from "../time.js";
import { EMPTY_PAGE, idCursor, matchesNothing, pageOf, pageSize } from "./paging.js";

export function summaryOf(row: ExecutionRow): ExecutionSummary {
  return {
    id: row.id,
    namespace: row.namespace,
    workflowId: row.workflowId,
    version: row.version,
    status: row.status,
    priority: row.priority,
    startedBy: row.startedBy,
    error: row.error,
    originId: row.originId,
    continuedAsId: row.continuedAs,
    parentId: row.parentId,
    createdAt: toDateTime(row.createdAt),
    endedAt: toDateTime(row.endedAt),
  };
}

export async function findExecution(core: Core, id: string): Promise<ExecutionSummary | null> {
  const row = await core.reads.execution(id);
  return row ? summaryOf(row) : null;
}

export async function pageOfExecutions(
  core: Core,
  query: ExecutionQuery,
  page: PageRequest = {},
): Promise<Page<ExecutionSummary>> {
  const size = pageSize(page);
  if (matchesNothing(query)) return EMPTY_PAGE;
  const rows = await listExecutions(core.db, query, size + 1, idCursor(page.after));
  return pageOf(rows, size, (row) => ({ cursor: row.id, node: summaryOf(row) }));
}

export async function numberOfExecutions(core: Core, query: ExecutionQuery): Promise<number> {
  return matchesNothing(query) ? 0 : countExecutions(core.db, query);
}

export async function inputOf(core: Core, id: string): Promise<Json> {
  const row = await core.reads.withInput(id);
  if (!row) throw unknownExecution(id);
  return parseJson(row.input);
}
