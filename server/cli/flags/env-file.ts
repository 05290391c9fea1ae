import { statSync } from "node:fs";
import type { Command } from "commander";
import { readEnvironment } from "./env-option.js";

const DEFAULT_FILE = ".env";

/** A folder of that name, such as a Python environment, is ignored. */
function defaultFile(): string | undefined {
  const found = statSync(DEFAULT_FILE, { throwIfNoEntry: false });
  return found && !found.isDirectory() ? DEFAULT_FILE : undefined;
}

/** A flag wins over a variable that is not empty, and that over the file. Workflows see the file's variables too. */
export async function readSettings(command: Command): Promise<void> {
  readEnvironment(command, "env");
  const { envFile = defaultFile(), dataDir, databaseUrl } = command.opts();
  if (envFile === undefined) return;
  const [{ parse }, { readText }] = await Promise.all([
    import("dotenv"),
    import("../../../codegen/json-file.js"),
  ]);
  for (const [name, value] of Object.entries(parse(await readText(envFile)))) process.env[name] ||= value;
  readEnvironment(command, "config");
  // The file's URL may be that of the application's own database.
  if (dataDir !== undefined && databaseUrl === undefined) command.setOptionValue("databaseUrl", undefined);
}
