import { loadSomeWorkflows } from "../loading/load-workflows.js";
import type { ServerFlags } from "../serving/serve-options.js";
import { importServer, serveUntilStopped } from "../serving/serve-until-stopped.js";

export async function serve(paths: string[], flags: ServerFlags): Promise<void> {
  await importServer(flags);
  const workflows = paths.length > 0 ? await loadSomeWorkflows(paths) : [];
  await serveUntilStopped(flags, (serveWorkflows) => serveWorkflows(workflows));
}
