import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { nodeWithFailedMessages } from "../remote/failed.js";
import { announce, type WatchFlags } from "../remote/follow.js";
import { type TargetFlags, withExecution } from "../remote/target.js";
import { print, printJson } from "../terminal/output.js";
import { describeUndo, shellWord } from "../terminal/wording.js";

export function retry(target: string, nodeId: string | undefined, flags: WatchFlags): Promise<void> {
  return withExecution(target, flags, async (execution, client) => {
    const failed = nodeId ?? (await execution.summary()).error?.nodeId;
    if (!failed)
      throw new Error(`No node failed this execution. Name one: millrace retry ${execution.id} NODE`);
    await announce(client, await execution.retryNode(failed), flags);
  });
}

export function redoFailed(
  target: string,
  node: string | undefined,
  flags: WatchFlags & { readonly runAgain?: readonly string[] },
): Promise<void> {
  const { runAgain = [] } = flags;
  return withExecution(target, flags, async (execution, client) => {
    const nodeId = node ?? (await nodeWithFailedMessages(execution, "redo-failed"));
    const redone = await execution.redoFailed(nodeId, { runAgain }).catch((error: unknown) => {
      if (!(error instanceof MillraceError && error.code === "WOULD_REPEAT")) throw error;
      const missing = error.problems.map((problem) => `--run-again ${shellWord(problem.nodeId ?? "NODE")}`);
      throw new Error(`${error.message} Add: ${missing.join(" ")}`, { cause: error });
    });
    await announce(client, redone, flags);
  });
}

export function restart(target: string, flags: WatchFlags & { readonly from?: string }): Promise<void> {
  return withExecution(target, flags, async (execution, client) =>
    announce(client, await execution.restart(flags.from), flags),
  );
}

export function upgrade(target: string, flags: WatchFlags & { readonly from?: string }): Promise<void> {
  return withExecution(target, flags, async (execution, client) => {
    const moved = await execution.upgrade({ from: flags.from });
    if (flags.watch || flags.json) return announce(client, moved, flags);
    await print(`Execution ${moved.id} is on version ${(await moved.summary()).version}.`);
  });
}

export function cancel(target: string, flags: TargetFlags & { readonly undo: boolean }): Promise<void> {
  return withExecution(target, flags, async (execution) =>
    printState(await execution.cancel({ undo: flags.undo }), flags),
  );
}

export function undo(target: string, flags: WatchFlags): Promise<void> {
  return withExecution(target, flags, async (execution, client) => {
    const begun = await execution.undo();
    if (!flags.watch) return printState(begun, flags);
    const undoing = client.get(begun.id);
    const ended = await undoing.awaitEnd();
    if (ended.undo?.status === "DONE") return printState(ended, flags);
    throw new Error([describeState(ended), (await undoing.blockedBy()) ?? []].flat().join(" "));
  });
}

function printState(execution: ExecutionSummary, { json }: TargetFlags): Promise<void> {
  return json ? printJson(execution) : print(describeState(execution));
}

function describeState({ id, status, undo }: ExecutionSummary): string {
  return `Execution ${id} is ${status}${undo ? `, and its undo is ${describeUndo(undo)}` : ""}.`;
}
