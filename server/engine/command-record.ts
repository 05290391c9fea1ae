import { v7 as orderedId } from "uuid";
import { idFault } from "../../sdk/format/id.js";
import type { JsonObject } from "../../sdk/format/json.js";
import { type CommandRow, insertCommands, listCommands } from "../store/commands.js";
import type { Core } from "./core.js";
import type { Operations, Sender } from "./operations.js";
import { batched, isId } from "./reads.js";
import { toDateTime } from "./time.js";
import { EMPTY_PAGE, idCursor, matchesNothing, pageOf, pageSize, rowsWithin } from "./views/paging.js";

/** The row that records a command, or none if it was sent in process. */
export function commandRows(
  { clock }: Core,
  sender: Sender | undefined,
  command: string,
  { id, namespace }: { readonly id?: string | null; readonly namespace?: string | null },
  details: object = {},
): CommandRow[] {
  if (!sender) return [];
  return [
    {
      id: orderedId(),
      command,
      sender: sender.name,
      // A command may name anything at all, and must not fail the batch that it is written with.
      namespace: namespace && idFault(namespace) === undefined ? namespace : null,
      executionId: id && isId(id) ? id : null,
      details: details as JsonObject,
      sentAt: clock.now(),
    },
  ];
}

/** The record of who sent which control command. */
export function commandRecord(core: Core): Pick<Operations, "recordCommand" | "commands"> {
  const { db, reads } = core;
  const insert = batched<CommandRow[], CommandRow[]>(async (rows) => {
    await insertCommands(db, rows.flat());
    return rows;
  }, 256);
  return {
    async recordCommand({ by, command, namespace, executionId, details }) {
      await insert(commandRows(core, { name: by }, command, { id: executionId, namespace }, details));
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
