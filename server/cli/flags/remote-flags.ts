import type { Command } from "commander";
import { EnvOption } from "./env-option.js";

/** Declares a command that talks to a running server. */
export function remoteCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .addOption(new EnvOption("--url <url>", "the server; or MILLRACE_URL").default("http://127.0.0.1:4000"))
    .addOption(new EnvOption("--key <key>", "an API key or access token; or MILLRACE_KEY"))
    .option("--json", "print JSON, for scripts")
    .hook("preAction", refuseEmptyValues);
}

/** An empty value is usually a shell variable that is not set, and must not count as a flag that was left out. */
function refuseEmptyValues(command: Command): void {
  const empty = command.options.find((option) =>
    [command.getOptionValue(option.attributeName())].flat().includes(""),
  );
  if (empty) throw new Error(`${empty.long} is empty. Give it a value, or leave it out.`);
}
