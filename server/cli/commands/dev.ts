import { findWorkflowFiles } from "../../../codegen/workflow-files.js";
import { Reloader, type ReloadFlags } from "../serving/reloader.js";
import type { ServerFlags } from "../serving/serve-options.js";
import { serveUntilStopped } from "../serving/serve-until-stopped.js";

/** Starts with no workflows and then loads them as after any save, so that no broken file can stop it. */
export async function dev(paths: string[], flags: ServerFlags & ReloadFlags): Promise<void> {
  // A path that does not exist is a slip in the command, which no save would mend.
  await findWorkflowFiles(paths);
  await serveUntilStopped(flags, [], (engine) => new Reloader(engine, paths, flags).start());
}
