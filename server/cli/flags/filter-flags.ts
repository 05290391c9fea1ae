import { type Command, InvalidArgumentError } from "commander";
import type { Tags } from "../../../sdk/model/execution.js";
import { EXECUTION_STATUSES, type ExecutionStatus } from "../../../sdk/model/lifecycle.js";
import { addTag, choice } from "./values.js";

const TIME = "such as 2030-01-31T09:00:00Z, or 2h for two hours ago";

const VALUES = {
  "--workflow <id>": "of this workflow; its id, or NAMESPACE/ID",
  "--namespace <name>": "in this namespace",
  "--execution-key <key>": "with this key",
  "--id-prefix <text>": "whose id begins with this",
  "--id-suffix <text>": "whose id ends with this",
  "--created-after <time>": `created at this time or later, ${TIME}`,
  "--created-before <time>": "created before this time",
  "--failed-at <node>": "whose error names this node",
  "--error <error>": 'whose error has this name, or is one that "millrace failures" shows',
};

const SWITCHES = {
  held: "that are held, because their workflow has changed",
  paused: "that are paused",
  root: "that are not children",
  continued: "that have been continued, as by a retry",
  "undo-blocked": "whose undo has failed or is held",
};

function once(text: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError("Give this flag only once.");
  return text;
}

function statuses(text: string, earlier: ExecutionStatus[] = []): ExecutionStatus[] {
  return [...earlier, ...text.split(",").map(choice(EXECUTION_STATUSES))];
}

function ids(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.trim().split(/[\s,]+/)];
}

function addWantedTag(text: string, earlier?: Tags): Tags {
  const tags = addTag(text, earlier);
  if (Object.values(tags).includes("")) throw new InvalidArgumentError("The tag's value is empty.");
  return tags;
}

/** Adds the flags that `filterOf` reads. */
export function addFilterFlags(command: Command): Command {
  command
    .optionsGroup("Only the executions:")
    .option("--status <statuses>", "with one of these statuses, such as failure,aborted", statuses)
    .option("--ids <ids>", "with one of these ids, separated by commas or white space", ids)
    .option("--tag <name=value>", "with this tag; repeatable", addWantedTag);
  for (const [flag, description] of Object.entries(VALUES)) command.option(flag, description, once);
  for (const [name, description] of Object.entries(SWITCHES))
    command.option(`--${name}`, description).option(`--no-${name}`, `that --${name} leaves out`);
  return command.optionsGroup("Options:");
}
