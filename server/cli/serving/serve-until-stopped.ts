import type { Workflow } from "../../../sdk/format/workflow.js";
import type { Engine } from "../../engine/create-engine.js";
import { serve } from "../../http/serve.js";
import { createLogger } from "../terminal/log.js";
import { guardProcess, whenFired } from "./lifetime.js";
import { printReadyMessage } from "./ready-message.js";
import { type ServerFlags, serveOptionsOf } from "./serve-options.js";

/**
 * Runs a server until the process is told to stop, then releases its executions. `prepare` runs before the ready
 * message.
 */
export async function serveUntilStopped(
  flags: ServerFlags,
  workflows: readonly Workflow[],
  prepare?: (engine: Engine) => Promise<void>,
): Promise<void> {
  const options = serveOptionsOf(flags);
  const logger = createLogger(flags);
  const stop = guardProcess(logger);
  const server = await serve({ ...options, workflows, logger });
  try {
    await prepare?.(server.engine);
    await printReadyMessage(server, flags, logger);
    await whenFired(stop);
    logger.info({}, "Stopping once the attempts under way have finished. Ask again to stop at once");
  } finally {
    await server.close();
  }
  logger.info({}, "Stopped");
}
