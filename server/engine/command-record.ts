import { v7 as orderedId } from "uuid";
import { idFault } from "../../sdk/format/id.js";
import { type CommandRow, insertCommands, listCommands } from "../store/commands.js";
import type { Core } from "./core.js";
import type { Operations } from "./operations.js";
import { batched, isId } from "./reads.js";
import { toDateTime } from "./time.js";
import { EMPTY_PAGE, idCursor, matchesNothing, pageOf, pageSize, rowsWithin } from "./views/paging.js";

/** The record of who sent which control command. */
export function commandRecord({ db, clock, reads }: Core): Pick<Operations, "recordCommand" | "commands"> {
  const insert = batched<CommandRow, CommandRow>(async (rows) => {
    await insertCommands(db, rows);
    return rows;
  }, 256);
  return {
    async recordCommand({ by, namespace, executionId, ...command }) {
      await insert({
        ...command,
        id: orderedId(),
        sender: by,
        // A command may name anything at all, and must not fail the batch that it is written with.
        namespace: namespace !== null && idFault(namespace) === undefined ? namespace : null,
        executionId: executionId !== null && isId(executionId) ? executionId : null,
        sentAt: clock.now(),
      });
    },
    async commands(query, page = {}) {
      const size = pageSize(page);
      if (matchesNothing(query)) return EMPTY_PAGE;
      const { executionId: ownerId, within } = query;
      const [limit, before] = [size + 1, idCursor(page.after)];
      const rows =
        ownerId === undefined
          ? await listCommands(db, within, limit, before)
          : await rowsWithin(within, await reads.commandIds({ ownerId, limit, before }), reads.command);
      return pageOf(rows, size, ({ id, sender, sentAt, ...command }) => ({
        cursor: id,
        node: { ...command, by: sender, at: toDateTime(sentAt) },
      }));
    },
  };
}
