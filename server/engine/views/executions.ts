import type { Json } from "../../../sdk/format/json.js";
import { unknownExecution } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import type { ExecutionQuery } from "../../../sdk/model/filters.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import { copyValueOnce } from "../../payloads/payload.js";
import { searching } from "../../store/database.js";
import { countExecutions, listExecutions } from "../../store/search.js";
import { firstOf, summaryOf } from "../base/executions.js";
import { idCursor, pageOf, pageSize, rowsWithin } from "../base/paging.js";
import { isId } from "../base/reads.js";
import { type SearchDeps, searchOf } from "../base/search.js";
import type { Services } from "../base/services.js";
import { readInputs } from "../journal/inputs.js";

type Deps = Pick<Services, "db" | "reads"> & SearchDeps;

export async function findExecution(deps: Deps, id: string): Promise<ExecutionSummary | null> {
  const row = await deps.reads.execution(id);
  return row ? summaryOf(row) : null;
}

/** An execution's children are asked for once for each row of a list, so those reads are batched. */
function parentAlone({ parentId, within: _, ...others }: ExecutionQuery): string | undefined {
  return Object.keys(others).length === 0 && isId(parentId ?? "") ? parentId : undefined;
}

export async function pageOfExecutions(
  deps: Deps,
  query: ExecutionQuery,
  page: PageRequest = {},
): Promise<Page<ExecutionSummary>> {
  const size = pageSize(page);
  const [limit, before] = [size + 1, idCursor(page.after)];
  const executionId = parentAlone(query);
  const rows = executionId
    ? await rowsWithin(
        query.within,
        await deps.reads.childIds({ executionId, limit, before }),
        deps.reads.execution,
      )
    : await searching(deps.db, (tx) => listExecutions(tx, searchOf(deps, query), limit, before));
  return pageOf(rows, size, (row) => ({ cursor: row.id, node: summaryOf(row) }));
}

export async function numberOfExecutions(deps: Deps, query: ExecutionQuery): Promise<number> {
  const executionId = parentAlone(query);
  if (!executionId) return searching(deps.db, (tx) => countExecutions(tx, searchOf(deps, query)));
  const [parent] = await rowsWithin(query.within, [executionId], deps.reads.execution);
  return parent ? deps.reads.childCount({ executionId }) : 0;
}

export async function inputOf(deps: Deps, id: string): Promise<Json> {
  const { reads } = deps;
  return reads.forCallers.load((await reads.size(id))?.bytes ?? 0, async () => {
    const row = await reads.withInput(id);
    if (!row) throw unknownExecution(id);
    return copyValueOnce((await readInputs(reads, row)).sent);
  });
}

export async function tokenSubjectOf({ reads }: Deps, id: string): Promise<string | null> {
  return (await reads.detail(id))?.tokenSubject ?? null;
}

export async function firstIdOf({ reads }: Deps, id: string): Promise<string | null> {
  const row = await reads.execution(id);
  return row ? firstOf(row) : null;
}
