import { loadSomeWorkflows } from "../loading/load-workflows.js";
import type { ServerFlags } from "../serving/serve-options.js";
import { serveUntilStopped } from "../serving/serve-until-stopped.js";

export async function serve(paths: string[], flags: ServerFlags): Promise<void> {
  await serveUntilStopped(flags, paths.length > 0 ? await loadSomeWorkflows(paths) : []);
}
