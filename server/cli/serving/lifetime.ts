import type { Logger } from "pino";
import { whenOutputIsLost } from "../terminal/output.js";

// Ctrl-C under `npm start` arrives twice: from the terminal, and passed on by npm.
const ECHO_MS = 1000;

/**
 * Keeps an unhandled error in user code from interrupting other executions, and returns a signal that fires when the
 * process should stop. A second SIGINT or SIGTERM ends the process at once.
 */
export function guardProcess(logger: Logger): AbortSignal {
  const stop = new AbortController();
  let impatientFrom = Number.POSITIVE_INFINITY;
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.on(signal, () => {
      if (Date.now() >= impatientFrom) process.exit(1);
      impatientFrom = Math.min(impatientFrom, Date.now() + ECHO_MS);
      stop.abort();
    });
  }
  // A closing terminal may cause several of these, and none is a request to hurry.
  process.on("SIGHUP", () => stop.abort());
  whenOutputIsLost(() => stop.abort());
  process.on("unhandledRejection", (err) => {
    logger.error({ err }, "A promise was rejected with nothing to handle it. Is a step missing an await?");
  });
  // Unlike a rejection, an uncaught exception interrupted some code, so the process must not take new work.
  process.on("uncaughtException", (err) => {
    if (!stop.signal.aborted) logger.error({ err }, "An error was thrown with nothing to catch it");
    process.exitCode = 1;
    stop.abort();
  });
  return stop.signal;
}

export function whenFired(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener("abort", () => resolve());
  });
}
