import { unknownExecution } from "../../../sdk/model/errors.js";
import type { Undo } from "../../../sdk/model/execution.js";
import { toFailure } from "../../../sdk/model/failure.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import { listUndos, type UndoPlace, type UndoRow } from "../../store/undos.js";
import { toDateTime } from "../base/date-time.js";
import { badCursor, EMPTY_PAGE, pageOf, pageSize } from "../base/paging.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";

interface Deps extends Pick<Services, "db" | "reads"> {
  readonly catalog: Catalog;
}

function placeOf(cursor: string): UndoPlace {
  const [, position, key] = /^(\d{1,16}):([\w.-]+)$/.exec(cursor) ?? [];
  if (!key) throw badCursor(cursor);
  return { position: Number(position), key };
}

function undoOf({ key, isChild, status, attempts, error, retryAt }: UndoRow, nodeId: string): Undo {
  return {
    nodeId,
    status: status === "NOT_NEEDED" ? "DONE" : status,
    undoes: isChild ? null : key,
    childId: isChild ? key : null,
    attempts,
    error: toFailure(error),
    retryAt: toDateTime(retryAt),
  };
}

export async function pageOfUndos(deps: Deps, id: string, page: PageRequest = {}): Promise<Page<Undo>> {
  const size = pageSize(page);
  const after = page.after === undefined ? undefined : placeOf(page.after);
  const execution = await deps.reads.detail(id);
  if (!execution) throw unknownExecution(id);
  if (execution.undoId === null || execution.undoStatus === "HANDED_OVER") return EMPTY_PAGE;
  const { nodes } = (await deps.catalog.of(execution)).plan;
  const rows = await listUndos(deps.db, execution.undoId, { limit: size + 1, after });
  return pageOf(rows, size, (row) => ({
    cursor: `${row.position}:${row.key}`,
    node: undoOf(row, nodes[row.node]?.id ?? ""),
  }));
}
