import type { CommandRecord } from "../../../sdk/model/commands.js";
import type { CommandQuery } from "../../../sdk/model/filters.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import { listCommands } from "../../store/commands.js";
import { toDateTime } from "../base/date-time.js";
import { EMPTY_PAGE, idCursor, pageOf, pageSize, rowsWithin } from "../base/paging.js";
import { matchesNothing } from "../base/search.js";
import type { Services } from "../base/services.js";

/** Newest first. */
export async function pageOfCommands(
  { db, reads }: Pick<Services, "db" | "reads">,
  query: CommandQuery,
  page: PageRequest = {},
): Promise<Page<CommandRecord>> {
  const size = pageSize(page);
  if (matchesNothing(query)) return EMPTY_PAGE;
  const { executionId, within } = query;
  const [limit, before] = [size + 1, idCursor(page.after)];
  const rows =
    executionId === undefined
      ? await listCommands(db, within, limit, before)
      : await rowsWithin(within, await reads.commandIds({ executionId, limit, before }), reads.command);
  return pageOf(rows, size, ({ id, sender, sentAt, ...command }) => ({
    cursor: id,
    node: { ...command, by: sender, at: toDateTime(sentAt) },
  }));
}
