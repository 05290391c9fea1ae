import type { Command } from "commander";
import { EnvOption } from "./env-option.js";

/** Declares a command that talks to a running server. */
export function remoteCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .addOption(new EnvOption("--url <url>", "the server; or MILLRACE_URL").default("http://127.0.0.1:4000"))
    .addOption(new EnvOption("--key <key>", "an API key or access token; or MILLRACE_KEY"))
    .option("--json", "print JSON, for scripts");
}
