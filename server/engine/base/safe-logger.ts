import type { Logger } from "../../nodes/behaviour.js";
import { isPromiseLike } from "../../nodes/functions.js";
import { inEmptyContext } from "./empty-context.js";

/** Wraps the user's logger so that a failure in it costs only that log line. The first becomes a process warning. */
export function safeLogger(logger: Logger): Logger {
  let hasFailed = false;
  const report = (error: unknown): void => {
    if (hasFailed) return;
    hasFailed = true;
    const detail = error instanceof Error ? error.stack : undefined;
    process.emitWarning("The logger given to Millrace threw an error, so log lines are being lost.", {
      detail,
    });
  };
  const at =
    (level: keyof Logger): Logger[keyof Logger] =>
    (fields, message) => {
      try {
        const result: unknown = inEmptyContext(() => logger[level](fields, message));
        if (isPromiseLike(result)) result.then(undefined, report);
      } catch (error) {
        report(error);
      }
    };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
