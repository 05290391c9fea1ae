import { loadSomeWorkflows } from "../loading/load-workflows.js";
import type { ServerFlags } from "../serving/serve-options.js";
import { serveUntilStopped } from "../serving/serve-until-stopped.js";

export async function serve(paths: string[], flags: ServerFlags): Promise<void> {
  // `serve()` would import these later, but through tsx's hooks, which takes more than twice as long.
  await Promise.all([
    import("../../http/routes.js"),
    flags.databaseUrl ? import("../../store/open-postgres.js") : import("../../store/open-embedded.js"),
  ]);
  await serveUntilStopped(flags, paths.length > 0 ? await loadSomeWorkflows(paths) : []);
}
