import type { Command } from "commander";
import { EnvOption } from "./env-option.js";
import { choice, duration, parseSize, wholeNumber } from "./values.js";

const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"];

const envOption = (flags: string, description: string, parse?: (text: string) => unknown): EnvOption =>
  parse ? new EnvOption(flags, description).argParser(parse) : new EnvOption(flags, description);

/** The options that `run` shares with `serve` and `dev`. */
export function executionOptions(): EnvOption[] {
  return [
    envOption("--allow-command <program>", "let PROCESS_EXECUTOR run this program; repeatable").repeatable(),
    envOption("--max-message-size <size>", "the largest payload (default: 64MiB)", parseSize),
  ];
}

export function databaseUrlOption(description: string): EnvOption {
  return envOption("--database-url <url>", `${description}; DATABASE_URL is read too`).alsoFrom(
    "DATABASE_URL",
  );
}

export function logOptions(level: string): EnvOption[] {
  return [
    envOption("--log-level <level>", LOG_LEVELS.join(", "), choice(LOG_LEVELS)).default(level),
    envOption(
      "--log-format <format>",
      "json or text (default: text on a terminal)",
      choice(["json", "text"]),
    ),
  ];
}

/** Defaults that appear here only in the help text are applied by `serve()` and the engine. */
export function addServerFlags(command: Command): Command {
  const groups: Record<string, EnvOption[]> = {
    "Network:": [
      envOption("--port <port>", "0 takes any free one (default: 4000)", wholeNumber(0, 65_535)),
      envOption("--host <address>", "any but loopback needs --api-key (default: 127.0.0.1)"),
      envOption("--api-key <ROLE:KEY>", "a key for a VIEWER, OPERATOR or ADMIN; repeatable").repeatable(),
      envOption(
        "--allow-origin <origin>",
        "let pages from this origin call the API; repeatable",
      ).repeatable(),
      envOption("--max-body-size <size>", "the largest request (default: 16MiB)", parseSize),
      envOption("--no-graphiql", "do not serve GraphiQL"),
    ],
    "Data:": [
      databaseUrlOption("PostgreSQL"),
      envOption("--data-dir <folder>", "the embedded database, used without a URL (default: .millrace)"),
      envOption("--retain <duration>", "delete executions that ended longer ago, such as 30d", duration()),
      envOption("--retain-runs <count>", "keep only so many ended executions", wholeNumber(0)),
    ],
    "Work:": [
      envOption("--no-worker", "answer requests, but leave running executions to other servers"),
      envOption("--auto-resume", "resume what a crash aborted, which may repeat a side effect"),
      envOption(
        "--lease <duration>",
        "how long a silent server keeps its work (default: 10s)",
        duration("1s"),
      ),
      envOption("--grace <duration>", "how long attempts get to finish on a stop (default: 30s)", duration()),
      envOption(
        "--max-in-memory <count>",
        "executions that this server keeps in memory (default: 10000)",
        wholeNumber(1),
      ),
      envOption(
        "--park-after <duration>",
        "how long an idle execution stays in memory (default: 1s)",
        duration(),
      ),
      ...executionOptions(),
    ],
    "Limits, across all servers:": [
      envOption("--max-concurrent <count>", "executions under way at once", wholeNumber(0)),
      envOption("--max-concurrent-per-workflow <count>", "the same, for each workflow", wholeNumber(0)),
      envOption("--max-concurrent-per-namespace <count>", "the same, for each namespace", wholeNumber(0)),
      envOption(
        "--on-limit <action>",
        "QUEUE or REJECT a start (default: QUEUE)",
        choice(["QUEUE", "REJECT"]),
      ),
      envOption(
        "--queue-capacity <count>",
        "executions that may be queued (default: 100000)",
        wholeNumber(0),
      ),
    ],
    "Logs:": logOptions("info"),
  };
  for (const [heading, options] of Object.entries(groups)) {
    for (const each of options) command.addOption(each.helpGroup(heading));
  }
  return command.addHelpText(
    "after",
    "\nEach of these has a variable too, such as MILLRACE_DATA_DIR, or MILLRACE_WORKER=false for --no-worker.",
  );
}
