import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Workflow } from "../../../sdk/format/workflow.js";
import { checkWorkflows, type DeployChecker } from "../../engine/moves/check-workflows.js";
import type { DatabaseLocation } from "../../store/open.js";
import { loadSomeWorkflows } from "../loading/load-workflows.js";
import { type RemoteFlags, withServer } from "../remote/connect.js";
import { createLogger } from "../terminal/log.js";
import { formatOutcome, outcomesByWorkflow } from "../terminal/outcomes.js";
import { note, print, printJson } from "../terminal/output.js";
import { count } from "../terminal/wording.js";

export interface CheckFlags extends RemoteFlags, DatabaseLocation {}

/** The flag that says what to compare the files with. */
export type CheckTarget = "url" | keyof DatabaseLocation;

export async function check(paths: string[], flags: CheckFlags, target: CheckTarget): Promise<void> {
  if (target === "url") {
    const workflows = await loadSomeWorkflows(paths);
    return withServer(flags, (client) => report(client, workflows, flags));
  }
  const location = target === "dataDir" ? existingFolder(flags) : { databaseUrl: flags.databaseUrl };
  // Imported before the workflows, whose loader slows down every later import.
  const { openChecker } = await import("../../engine/open-checker.js");
  const checker = await openChecker(location, createLogger({ logLevel: "warn" }));
  try {
    await report(checker, await loadSomeWorkflows(paths), flags);
  } finally {
    await checker.close();
  }
}

/** Opening a folder that holds no database would create one. */
function existingFolder({ dataDir = "" }: DatabaseLocation): DatabaseLocation {
  if (existsSync(join(dataDir, "pgdata"))) return { dataDir };
  throw new Error(`There is no embedded database in "${dataDir}". Give the folder that the server uses.`);
}

async function report(
  checker: DeployChecker,
  workflows: readonly Workflow[],
  flags: CheckFlags,
): Promise<void> {
  const outcomes = outcomesByWorkflow(workflows, await checkWorkflows(checker, workflows));
  const held = outcomes.reduce((sum, { counts }) => sum + counts.HOLD, 0);
  if (held > 0) process.exitCode = 1;
  if (flags.json) return printJson(outcomes);
  await print(outcomes.map((outcome) => formatOutcome(outcome, "would")).join("\n"));
  note(`${held > 0 ? count(held, "execution") : "No execution"} would be held.`);
}
