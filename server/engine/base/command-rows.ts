import { idFault } from "../../../sdk/format/id.js";
import type { JsonObject } from "../../../sdk/format/json.js";
import type { CommandRecord, Sender } from "../../../sdk/model/commands.js";
import { type CommandRow, insertCommands } from "../../store/commands.js";
import { batched } from "./batched.js";
import { isId } from "./reads.js";
import type { Services } from "./services.js";

/** The row that records a command, or none if it was sent in process. */
export function commandRows(
  { clock, newId }: Pick<Services, "clock" | "newId">,
  sender: Sender | undefined,
  command: string,
  { id, namespace }: { readonly id?: string | null; readonly namespace?: string | null },
  details: object = {},
): CommandRow[] {
  if (!sender) return [];
  return [
    {
      id: newId(),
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

/** Returns a function that records a command which writes nothing else. Those of one turn share a statement. */
export function commandRecorder(
  deps: Pick<Services, "db" | "clock" | "newId">,
): (record: Omit<CommandRecord, "at">) => Promise<void> {
  const insert = batched<CommandRow[], CommandRow[]>(async (rows) => {
    await insertCommands(deps.db, rows.flat());
    return rows;
  }, 256);
  return async ({ by, command, namespace, executionId, details }) => {
    await insert(commandRows(deps, { name: by }, command, { id: executionId, namespace }, details));
  };
}
