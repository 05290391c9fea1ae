import { MillraceError } from "../../../sdk/model/errors.js";
import { type RemoteFlags, withServer } from "../remote/connect.js";
import { oneLine, print, printJson } from "../terminal/output.js";
import { count, nameOf } from "../terminal/wording.js";

export interface RemoveFlags extends RemoteFlags {
  readonly namespace?: string;
  readonly cancel?: boolean;
}

/** The server reads `NAMESPACE/ID` itself, and finds no workflow if `--namespace` contradicts it. */
export function remove(workflow: string, flags: RemoveFlags): Promise<void> {
  const { namespace, cancel } = flags;
  return withServer(flags, async (client) => {
    const removed = await client.removeWorkflow(workflow, { namespace, cancel }).catch((error: unknown) => {
      if (error instanceof MillraceError && error.code === "HAS_UNFINISHED")
        error.message += " --cancel does that.";
      throw error;
    });
    if (flags.json) return printJson(removed);
    const cancelled = removed.cancelled > 0 ? `, and cancelled ${count(removed.cancelled, "execution")}` : "";
    await print(`Removed ${oneLine(nameOf(removed))}${cancelled}.`);
  });
}
