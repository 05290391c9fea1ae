import { createRequire } from "node:module";
import { Command } from "commander";
import { addBulkCommands } from "./bulk-commands.js";
import { readSettings } from "./flags/env-file.js";
import { refuseEmptyValues } from "./flags/values.js";
import { addLocalCommands } from "./local-commands.js";
import { addRemoteCommands } from "./remote-commands.js";

/** Declares every command. Each imports its implementation only when it runs, which keeps startup fast. */
export function createProgram(): Command {
  const { version, description } = createRequire(import.meta.url)("millrace/package.json");
  const program = new Command("millrace")
    .description(description)
    .version(version)
    .helpCommand(false)
    .hook("preAction", (_program, command) => refuseEmptyValues(command))
    .hook("preAction", (_program, command) => readSettings(command));
  addLocalCommands(program.commandsGroup("With workflow files:"));
  addRemoteCommands(program.commandsGroup("With a running server:"));
  addBulkCommands(program.commandsGroup("For many executions, with a running server:"));
  program.showHelpAfterError('"millrace --help" lists the commands.');
  for (const command of program.commands) {
    command.option("--env-file <file>", "read variables from this file (default: .env, if there is one)");
    command.showHelpAfterError(`"millrace ${command.name()} --help" shows how to use it.`);
  }
  return program;
}
