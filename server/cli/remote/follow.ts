import type { WaitSummary } from "../../../sdk/model/execution.js";
import type { ExecutionHandle } from "../../../sdk/model/handle.js";
import type { ExecutionState } from "../../../sdk/model/typed.js";
import { note, print, printJson, printJsonArray, visible } from "../terminal/output.js";
import { showProgress } from "../terminal/progress.js";
import { describeWait, shellWord } from "../terminal/wording.js";
import type { RemoteFlags } from "./connect.js";

export interface WatchFlags extends RemoteFlags {
  readonly watch?: boolean;
}

/** Prints a new execution's id or, with `--watch`, its progress and results. */
export async function announce(execution: ExecutionHandle, flags: WatchFlags): Promise<void> {
  if (!flags.watch) return flags.json ? printJson(await execution.summary()) : print(execution.id);
  note(`Execution ${execution.id}`);
  await watchToEnd(execution);
  await printJsonArray(await execution.results());
}

/** Shows progress, and says what the execution is waiting for whenever it is. */
export async function watchToEnd(execution: ExecutionHandle): Promise<ExecutionState | undefined> {
  const said = new Set<string>();
  const sayOnce = (text: string): void => {
    if (!said.has(text)) note(text);
    said.add(text);
  };
  return showProgress(execution, {
    async onState({ id, status, waits }: ExecutionState): Promise<void> {
      for (const wait of waits) sayOnce(howToAnswer(wait));
      const idle = status === "QUEUED" || (status === "WAITING" && waits.length === 0);
      // Errors are ignored here, because the watch must continue when the server restarts.
      const obstacle = idle && id === execution.id && (await execution.blockedBy().catch(() => null));
      if (obstacle) sayOnce(visible(obstacle));
    },
  });
}

export function howToAnswer(wait: WaitSummary): string {
  const words = ["millrace", "signal", wait.executionId, wait.name, "--wait", wait.id];
  return visible(`${describeWait(wait)}. Answer it with:\n  ${words.map(shellWord).join(" ")}`);
}
