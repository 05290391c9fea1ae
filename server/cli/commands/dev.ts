import { findWorkflowFiles } from "../../../codegen/workflow-files.js";
import { Reloader, type ReloadFlags } from "../serving/reloader.js";
import type { ServerFlags } from "../serving/serve-options.js";
import { importServer, serveUntilStopped } from "../serving/serve-until-stopped.js";

export async function dev(paths: string[], flags: ServerFlags & ReloadFlags): Promise<void> {
  // A path that does not exist is a mistake in the command, which saving a file would not fix.
  await findWorkflowFiles(paths);
  await importServer(flags);
  await serveUntilStopped(flags, (serve, logger) => new Reloader(paths, flags, logger).start(serve));
}
