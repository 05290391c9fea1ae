import { type Command, Option } from "commander";
import { IF_RUNNING } from "../../sdk/model/backend.js";
import { LARGEST_PAGE } from "../../sdk/model/paging.js";
import type { CheckTarget } from "./commands/check.js";
import { EnvOption } from "./flags/env-option.js";
import { addFilterFlags } from "./flags/filter-flags.js";
import { remoteCommand } from "./flags/remote-flags.js";
import { databaseUrlOption } from "./flags/server-flags.js";
import { addTag, addValue, choice, duration, wholeNumber } from "./flags/values.js";

const EXECUTION = ["<execution>", "an execution's id or, with --by-key, its key"] as const;
const BY_KEY = [
  "--by-key <workflow>",
  "take the latest execution of this workflow that has the key",
] as const;
const WATCH = ["--watch", "show its progress and print its results; fail unless it succeeds"] as const;
const JSON_VALUE = "JSON, @FILE, or - for standard input";

const CHECK_TARGETS: readonly CheckTarget[] = ["url", "databaseUrl", "dataDir"];

/** A flag wins over a variable. Among variables, the first of `CHECK_TARGETS` wins. */
function checkTargetOf(command: Command): CheckTarget {
  const setBy = (source: string): CheckTarget[] =>
    CHECK_TARGETS.filter((name) => command.getOptionValueSource(name) === source);
  if (setBy("cli").length > 1) throw new Error("Give only one of --url, --database-url and --data-dir.");
  return setBy("cli")[0] ?? setBy("env")[0] ?? setBy("config")[0] ?? "url";
}

export function addRemoteCommands(program: Command): void {
  const command = (name: string, description: string): Command => remoteCommand(program, name, description);
  const executionCommand = (name: string, description: string): Command =>
    command(name, description)
      .argument(...EXECUTION)
      .option(...BY_KEY);

  command("start", "start an execution, and print its id")
    .argument("<workflow>", "its id, or NAMESPACE/ID")
    .option("--input <json>", JSON_VALUE)
    .option("--idempotency-key <key>", "a key that was used before gives that execution")
    .option("--priority <number>", "higher ones leave the queue first", wholeNumber(-(2 ** 31)))
    .option("--tag <name=value>", "add a tag; repeatable", addTag)
    .option("--start-at <time>", "queue it until then, such as 2030-01-31T09:00:00Z")
    .option(
      "--if-running <action>",
      "if its key is held: refuse (the default), use or replace",
      choice(IF_RUNNING),
    )
    .option(...WATCH)
    .action(async (workflow, flags) => (await import("./commands/start.js")).start(workflow, flags));

  addFilterFlags(command("list", "list executions, newest first"))
    .argument("[key]", "with --by-key, the key")
    .addOption(
      new Option(BY_KEY[0], "only those of this workflow that have the key").conflicts([
        "workflow",
        "executionKey",
      ]),
    )
    .option("--explain", "also show the attempt that failed each, with its input")
    .option("--limit <count>", "how many", wholeNumber(1), 20)
    .action(async (key, flags) => (await import("./commands/list.js")).list(key, flags));

  addFilterFlags(command("failures", "count failed executions by workflow, node and error"))
    .option("--limit <count>", "how many groups", wholeNumber(1, LARGEST_PAGE - 1), 20)
    .action(async (flags) => (await import("./commands/failures.js")).failures(flags));

  executionCommand("show", "show an execution with its nodes, waits and results")
    .option("--watch", "first show its progress until it ends")
    .action(async (id, flags) => (await import("./commands/show.js")).show(id, flags));

  executionCommand("attempts", "show a node's failed attempts, with their inputs, errors and logs")
    .argument(
      "[node]",
      "(default: the one that failed the execution, or else that dropped or set aside messages)",
    )
    .option("--limit <count>", "how many", wholeNumber(1), 20)
    .action(async (id, node, flags) => (await import("./commands/attempts.js")).attempts(id, node, flags));

  executionCommand("signal", "answer an execution that waits")
    .argument("<name>", "the signal's name")
    .option("--decision <decision>", "(default: approve)")
    .option("--data <json>", JSON_VALUE)
    .option("--node <id>", "which node, while several have a wait open for this name")
    .option("--wait <id>", "answer this open wait or nothing")
    .option("--idempotency-key <key>", "a repeat with the same key has no effect")
    .option(
      "--keep-for <duration>",
      "with --by-key: keep it this long if the key has no execution yet",
      duration(),
    )
    .action(async (id, name, flags) => (await import("./commands/signal.js")).signal(id, name, flags));

  executionCommand("retry", "go on from a failed node, repeating nothing that succeeded")
    .argument("[node]", "(default: the one that failed the execution)")
    .option(...WATCH)
    .action(async (id, node, flags) => (await import("./commands/controls.js")).retry(id, node, flags));

  executionCommand("redo-failed", "run only the messages that a node dropped or sent to errors again")
    .argument("[node]", "(default: the only one that has such messages)")
    .option("--run-again <node>", "let this node repeat its side effects; repeatable", addValue)
    .option(...WATCH)
    .action(async (id, node, flags) => (await import("./commands/controls.js")).redoFailed(id, node, flags));

  executionCommand("restart", "run an execution again, from the start or from a node")
    .option("--from <node>", "keep what came before this node")
    .option(...WATCH)
    .action(async (id, flags) => (await import("./commands/controls.js")).restart(id, flags));

  command("resume", "go on from where a crash aborted an execution")
    .argument("[execution]", EXECUTION[1])
    .option(...BY_KEY)
    .addOption(
      new Option("--all", "every execution that awaits a resume, as resume-all does").conflicts([
        "watch",
        "byKey",
      ]),
    )
    .option("--on-started-version", "even if the workflow has changed since")
    .option(...WATCH)
    .action(async (id, flags) => (await import("./commands/resume.js")).resume(id, flags));

  executionCommand("upgrade", "move an unfinished execution to its workflow's current graph")
    .option("--from <node>", "run again from this node, on the current version of any revision")
    .option(...WATCH)
    .action(async (id, flags) => (await import("./commands/controls.js")).upgrade(id, flags));

  for (const [action, description] of [
    ["pause", "let an execution and its children, or a whole workflow, begin no more attempts"],
    ["unpause", "let a paused execution or workflow go on"],
  ] as const) {
    command(action, description)
      .argument("[execution]", EXECUTION[1])
      .option(...BY_KEY)
      .addOption(
        new Option("--workflow <id>", "a whole workflow; its id, or NAMESPACE/ID").conflicts("byKey"),
      )
      .action(async (id, flags) => (await import("./commands/pause.js")).setPaused(action, id, flags));
  }

  executionCommand("cancel", "stop an execution and its children, and undo their steps")
    .option("--no-undo", "undo nothing; on one that has ended, give up its undo")
    .action(async (id, flags) => (await import("./commands/controls.js")).cancel(id, flags));

  executionCommand("undo", "begin an undo that is pending, or try a failed one again")
    .option("--watch", "wait for the undo; fail unless it gets done")
    .action(async (id, flags) => (await import("./commands/controls.js")).undo(id, flags));

  command("deploy", "store JSON workflows on the server")
    .argument("<paths...>", "a .json file, or a folder of them")
    .option("--namespace <name>", "for files that name none")
    .action(async (paths, flags) => (await import("./commands/deploy.js")).deploy(paths, flags));

  command(
    "check",
    "say what deploying the files would do to unfinished executions; fail if any would be held",
  )
    .argument("<paths...>", "a .ts, .js or .json file, or a folder of them")
    .addOption(databaseUrlOption("read this PostgreSQL in place of a server"))
    .addOption(new EnvOption("--data-dir <folder>", "read the embedded database of a stopped server"))
    .action(async (paths, flags, self) =>
      (await import("./commands/check.js")).check(paths, flags, checkTargetOf(self)),
    );

  command("remove", "remove a workflow, and keep its history")
    .argument("<workflow>", "its id, or NAMESPACE/ID")
    .option("--namespace <name>", "its namespace")
    .option("--cancel", "cancel its unfinished executions; without this, refuse while there are any")
    .action(async (workflow, flags) => (await import("./commands/remove.js")).remove(workflow, flags));
}
