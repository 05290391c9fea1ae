import { type BulkOperation, type BulkRefusal, unknownBulkOperation } from "../../../sdk/model/bulk.js";
import type { Sender } from "../../../sdk/model/commands.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import { type BulkRow, listBulkRefusals, listBulks, readBulk, stopBulk } from "../../store/bulk.js";
import { insertCommands } from "../../store/commands.js";
import { transaction } from "../../store/database.js";
import { commandRows } from "../base/command-rows.js";
import { toDateTime } from "../base/date-time.js";
import { idCursor, pageOf, pageSize } from "../base/paging.js";
import { isId } from "../base/reads.js";
import type { Services } from "../base/services.js";

type Deps = Pick<Services, "db" | "clock" | "newId">;

export function bulkOf(row: BulkRow): BulkOperation {
  const { id, command, filter, namespaces, perSecond, done, skipped, refused } = row;
  const total = row.total ?? 0;
  return {
    ...{ id, command, filter, namespaces, perSecond, total, done, skipped, refused },
    status: row.endedAt === null ? "RUNNING" : done + skipped + refused < total ? "STOPPED" : "DONE",
    by: row.sender?.name ?? null,
    createdAt: toDateTime(row.createdAt),
    endedAt: toDateTime(row.endedAt),
  };
}

export async function findBulk({ db }: Deps, id: string): Promise<BulkOperation | null> {
  const row = isId(id) && (await readBulk(db, id));
  return row ? bulkOf(row) : null;
}

async function requireBulk(deps: Deps, id: string): Promise<BulkOperation> {
  return (await findBulk(deps, id)) ?? Promise.reject(unknownBulkOperation(id));
}

export async function pageOfBulks({ db }: Deps, page: PageRequest = {}): Promise<Page<BulkOperation>> {
  const size = pageSize(page);
  const rows = await listBulks(db, size + 1, idCursor(page.after));
  return pageOf(rows, size, (row) => ({ cursor: row.id, node: bulkOf(row) }));
}

export async function pageOfRefusals(
  deps: Deps,
  id: string,
  page: PageRequest = {},
): Promise<Page<BulkRefusal>> {
  const size = pageSize(page);
  await requireBulk(deps, id);
  const rows = await listBulkRefusals(deps.db, id, size + 1, idCursor(page.after));
  return pageOf(rows, size, ({ executionId, refusal }) => ({
    cursor: executionId,
    node: { executionId, ...(refusal as Omit<BulkRefusal, "executionId">) },
  }));
}

/** A batch that is under way is finished. */
export async function stopBulkOperation(deps: Deps, id: string, sender?: Sender): Promise<BulkOperation> {
  const { namespaces } = await requireBulk(deps, id);
  const commands = namespaces.flatMap((namespace) =>
    commandRows(deps, sender, "stopBulkOperation", { namespace }, { bulkId: id }),
  );
  await transaction(deps.db, async (tx) => {
    if (await stopBulk(tx, id, deps.clock.now())) await insertCommands(tx, commands);
  });
  return requireBulk(deps, id);
}
