import { type Json, parseJson } from "../../../sdk/format/json.js";
import { unknownExecution } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { toFailure } from "../../../sdk/model/failure.js";
import type { ExecutionQuery } from "../../../sdk/model/filters.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import { searching } from "../../store/database.js";
import { countExecutions, type ExecutionRow, listExecutions } from "../../store/executions.js";
import type { Core } from "../core.js";
import { toDateTime } from "../time.js";
import { EMPTY_PAGE, idCursor, matchesNothing, pageOf, pageSize, rowsWithin } from "./paging.js";

export function summaryOf(row: ExecutionRow): ExecutionSummary {
  return {
    id: row.id,
    namespace: row.namespace,
    workflowId: row.workflowId,
    version: row.version,
    status: row.status,
    priority: row.priority,
    startedBy: row.startedBy,
    error: toFailure(row.error),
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

/** An execution's children are asked for once for each row of a list, so those reads are batched. */
function parentAlone({ parentId, namespace, workflowId, status }: ExecutionQuery): string | undefined {
  return (namespace ?? workflowId ?? status) === undefined ? parentId : undefined;
}

export async function pageOfExecutions(
  core: Core,
  query: ExecutionQuery,
  page: PageRequest = {},
): Promise<Page<ExecutionSummary>> {
  const size = pageSize(page);
  if (matchesNothing(query)) return EMPTY_PAGE;
  const [limit, before] = [size + 1, idCursor(page.after)];
  const ownerId = parentAlone(query);
  const rows = ownerId
    ? await rowsWithin(
        query.within,
        await core.reads.childIds({ ownerId, limit, before }),
        core.reads.execution,
      )
    : await searching(core.db, (tx) => listExecutions(tx, query, limit, before));
  return pageOf(rows, size, (row) => ({ cursor: row.id, node: summaryOf(row) }));
}

export async function numberOfExecutions(core: Core, query: ExecutionQuery): Promise<number> {
  if (matchesNothing(query)) return 0;
  const ownerId = parentAlone(query);
  if (!ownerId) return searching(core.db, (tx) => countExecutions(tx, query));
  const [parent] = await rowsWithin(query.within, [ownerId], core.reads.execution);
  return parent ? core.reads.childCount({ ownerId }) : 0;
}

export async function inputOf(core: Core, id: string): Promise<Json> {
  const row = await core.reads.withInput(id);
  if (!row) throw unknownExecution(id);
  return parseJson(row.input);
}
