import { withServer } from "../remote/connect.js";
import { type TargetFlags, withExecution } from "../remote/target.js";
import { oneLine, print, printJson } from "../terminal/output.js";
import { nameOf, parseName } from "../terminal/wording.js";

export interface PauseFlags extends TargetFlags {
  readonly workflow?: string;
}

type Action = "pause" | "unpause";

export function setPaused(action: Action, target: string | undefined, flags: PauseFlags): Promise<void> {
  const { workflow } = flags;
  if (workflow === undefined && target !== undefined) return setForExecution(action, target, flags);
  if (workflow !== undefined && target === undefined) return setForWorkflow(action, workflow, flags);
  throw new Error("Give either an execution, or --workflow.");
}

function setForExecution(action: Action, target: string, flags: PauseFlags): Promise<void> {
  return withExecution(target, flags, async (execution) => {
    const summary = await execution[action]();
    if (flags.json) return printJson(summary);
    const stillPaused = "is still paused, with its workflow or an ancestor";
    const state = summary.paused ? (action === "pause" ? "is paused" : stillPaused) : "is not paused";
    await print(`Execution ${summary.id} ${state}.`);
  });
}

function setForWorkflow(action: Action, name: string, flags: PauseFlags): Promise<void> {
  const { workflowId, namespace: given } = parseName(name);
  return withServer(flags, async (client) => {
    const { id, namespace, paused } = await client[`${action}Workflow`](workflowId, { namespace: given });
    if (flags.json) return printJson({ id, namespace, paused });
    await print(`Workflow ${oneLine(nameOf({ id, namespace }))} is ${paused ? "paused" : "not paused"}.`);
  });
}
