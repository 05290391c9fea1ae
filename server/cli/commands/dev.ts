import { findWorkflowFiles } from "../../../codegen/workflow-files.js";
import { Reloader, type ReloadFlags } from "../serving/reloader.js";
import type { ServerFlags } from "../serving/serve-options.js";
import { serveUntilStopped } from "../serving/serve-until-stopped.js";

/**
 * Starts with no workflows and then loads them as it does after a save, so that a broken file cannot stop the server.
 */
export async function dev(paths: string[], flags: ServerFlags & ReloadFlags): Promise<void> {
  // A path that does not exist is a mistake in the command, which saving a file would not fix.
  await findWorkflowFiles(paths);
  await serveUntilStopped(flags, [], (engine) => new Reloader(engine, paths, flags).start());
}
