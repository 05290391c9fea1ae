import type { Command } from "commander";
import { Setting } from "./setting.js";
import { choice, duration, parseSize, wholeNumber } from "./values.js";

const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"];

const setting = (flags: string, description: string, parse?: (text: string) => unknown): Setting =>
  parse ? new Setting(flags, description).argParser(parse) : new Setting(flags, description);

/** What `run` shares with the servers. */
export function executionSettings(): Setting[] {
  return [
    setting("--allow-command <program>", "let PROCESS_EXECUTOR run this program; repeatable").repeatable(),
    setting("--max-message-size <size>", "the largest payload (default: 64MiB)", parseSize),
  ];
}

export function logSettings(level: string): Setting[] {
  return [
    setting("--log-level <level>", LOG_LEVELS.join(", "), choice(LOG_LEVELS)).default(level),
    setting("--log-format <format>", "json or text (default: text on a terminal)", choice(["json", "text"])),
  ];
}

/** Defaults that are only named here belong to `serve()` and the engine. */
export function addServerFlags(command: Command): Command {
  const groups: Record<string, Setting[]> = {
    "Network:": [
      setting("--port <port>", "0 takes any free one (default: 4000)", wholeNumber(0, 65_535)),
      setting("--host <address>", "any but loopback needs --api-key (default: 127.0.0.1)"),
      setting("--api-key <ROLE:KEY>", "a key for a VIEWER, OPERATOR or ADMIN; repeatable").repeatable(),
      setting("--allow-origin <origin>", "let pages from this origin call the API; repeatable").repeatable(),
      setting("--max-body-size <size>", "the largest request (default: 16MiB)", parseSize),
      setting("--no-graphiql", "do not serve GraphiQL"),
    ],
    "Data:": [
      setting("--database-url <url>", "PostgreSQL; DATABASE_URL is read too").alsoFrom("DATABASE_URL"),
      setting("--data-dir <folder>", "the embedded database, used without a URL (default: .millrace)"),
      setting("--retain <duration>", "delete executions that ended longer ago, such as 30d", duration()),
      setting("--retain-runs <count>", "keep only so many ended executions", wholeNumber(0)),
    ],
    "Work:": [
      setting("--no-worker", "answer requests, but leave running executions to other servers"),
      setting("--auto-resume", "resume what a crash aborted, which may repeat a side effect"),
      setting("--lease <duration>", "how long a silent server keeps its work (default: 10s)", duration("1s")),
      setting("--grace <duration>", "how long attempts get to finish on a stop (default: 30s)", duration()),
      setting(
        "--max-in-memory <count>",
        "executions that this server holds (default: 10000)",
        wholeNumber(1),
      ),
      setting(
        "--park-after <duration>",
        "how long an idle execution stays in memory (default: 1s)",
        duration(),
      ),
      ...executionSettings(),
    ],
    "Limits, across all servers:": [
      setting("--max-concurrent <count>", "executions under way at once", wholeNumber(0)),
      setting("--max-concurrent-per-workflow <count>", "the same, for each workflow", wholeNumber(0)),
      setting("--max-concurrent-per-namespace <count>", "the same, for each namespace", wholeNumber(0)),
      setting("--on-limit <action>", "QUEUE or REJECT a start (default: QUEUE)", choice(["QUEUE", "REJECT"])),
      setting("--queue-capacity <count>", "executions that may be queued (default: 100000)", wholeNumber(0)),
    ],
    "Logs:": logSettings("info"),
  };
  for (const [heading, settings] of Object.entries(groups)) {
    for (const each of settings) command.addOption(each.helpGroup(heading));
  }
  return command.addHelpText(
    "after",
    "\nEach of these has a variable too, such as MILLRACE_DATA_DIR, or MILLRACE_WORKER=false for --no-worker.",
  );
}
