import type { Logger } from "pino";
import type { Workflow } from "../../../sdk/format/workflow.js";
import { type RunningServer, serve } from "../../http/serve.js";
import { createLogger } from "../terminal/log.js";
import { guardProcess, whenFired } from "./lifetime.js";
import { printReadyMessage } from "./ready-message.js";
import { type ServerFlags, serveOptionsOf } from "./serve-options.js";

export type ServeWorkflows = (workflows: readonly Workflow[]) => Promise<RunningServer>;

/** Call it before loading workflows. `serve()` would import these through tsx's hooks, which takes twice as long. */
export async function importServer(flags: ServerFlags): Promise<void> {
  await Promise.all([
    import("../../http/routes.js"),
    flags.databaseUrl ? import("../../store/open-postgres.js") : import("../../store/open-embedded.js"),
  ]);
}

/** Runs the server that `start` returns until the process is told to stop, then releases its executions. */
export async function serveUntilStopped(
  flags: ServerFlags,
  start: (serveWorkflows: ServeWorkflows, logger: Logger) => Promise<RunningServer>,
): Promise<void> {
  const options = serveOptionsOf(flags);
  const logger = createLogger(flags);
  const stop = guardProcess(logger);
  const server = await start((workflows) => serve({ ...options, workflows, logger }), logger);
  try {
    await printReadyMessage(server, flags, logger);
    await whenFired(stop);
    logger.info({}, "Stopping once the attempts under way have finished. Ask again to stop at once");
  } finally {
    await server.close();
  }
  logger.info({}, "Stopped");
}
