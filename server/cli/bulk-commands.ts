import { type Command, InvalidArgumentError, Option } from "commander";
import type { BulkCommand } from "../../sdk/model/bulk.js";
import { addFilterFlags } from "./flags/filter-flags.js";
import { remoteCommand } from "./flags/remote-flags.js";
import { wholeNumber } from "./flags/values.js";

function rate(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) >= 0.001) return Number(text);
  throw new InvalidArgumentError("Give a number of at least 0.001, such as 20 or 0.5.");
}

/** Someone who takes `--key` for a filter would change every execution, on a server that needs no API key. */
function refuseKeyFlag(command: Command): void {
  if (command.getOptionValueSource("key") !== "cli") return;
  throw new Error(
    `${command.name()} does not take --key. Give an execution's key with --execution-key, and an API key with MILLRACE_KEY.`,
  );
}

export function addBulkCommands(program: Command): void {
  const command = (name: string, bulkCommand: BulkCommand, description: string): Command => {
    const declared = remoteCommand(program, name, description).hook("preAction", refuseKeyFlag);
    declared.options.find(({ long }) => long === "--key")?.hideHelp();
    return addFilterFlags(declared)
      .option("--dry-run", "only count the executions")
      .option("--per-second <count>", "at most this many executions a second", rate)
      .option("--yes", "do not ask for confirmation")
      .addOption(
        new Option("--detach", "print the operation's id, and do not wait for it").conflicts("dryRun"),
      )
      .action(async (flags) => (await import("./commands/begin-bulk.js")).beginBulk(bulkCommand, flags));
  };

  command("retry-all", "retryAll", "retry the executions that failed or timed out");

  command("resume-all", "resumeAll", "resume the executions that a crash aborted").option(
    "--on-started-version",
    "even if the workflow has changed since",
  );

  command("cancel-all", "cancelAll", "cancel unfinished executions, and undo their steps").option(
    "--no-undo",
    "undo nothing",
  );

  command("upgrade-all", "upgradeAll", "move unfinished executions to their workflow's current graph").option(
    "--from <node>",
    "run again from this node, on the current version of any revision",
  );

  command("erase", "erase", "delete executions for good, with their relatives and all their data").option(
    "--cancel",
    "cancel those that are unfinished, and wait for their undo; without this, refuse them",
  );

  remoteCommand(program, "bulk", "list the bulk operations, or show, follow or stop one")
    .argument("[operation]", "its id")
    .option("--watch", "show its progress until it ends; fail if it is stopped or any execution is refused")
    .addOption(new Option("--stop", "stop it; what it has done stays done").conflicts("watch"))
    .option("--limit <count>", "how many to list", wholeNumber(1), 20)
    .action(async (id, flags) => (await import("./commands/bulk.js")).bulk(id, flags));
}
