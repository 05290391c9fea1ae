import type { ExecutionRow } from "../../store/executions.js";
import type { Core } from "../core.js";
import { requireExecution } from "../refusals.js";

/** The execution that stands for this one now: itself, or the last of those that continued it. */
export async function latestOf(core: Core, id: string): Promise<ExecutionRow> {
  let execution = await requireExecution(core, id);
  while (execution.continuedAs !== null) execution = await requireExecution(core, execution.continuedAs);
  return execution;
}
