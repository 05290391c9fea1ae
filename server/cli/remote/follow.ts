import type { Client } from "../../../sdk/client/client.js";
import type { WaitSummary } from "../../../sdk/model/execution.js";
import type { ExecutionHandle } from "../../../sdk/model/handle.js";
import type { ExecutionState } from "../../../sdk/model/typed.js";
import { note, print, printJson, printJsonArray, visible } from "../terminal/output.js";
import { showProgress } from "../terminal/progress.js";
import { describeWait, shellWord } from "../terminal/wording.js";
import { describeMove, readMoves } from "./moves.js";
import type { TargetFlags } from "./target.js";

export interface WatchFlags extends TargetFlags {
  readonly watch?: boolean;
}

/** Prints a new execution's id or, with `--watch`, its progress and results. */
export async function announce(client: Client, execution: ExecutionHandle, flags: WatchFlags): Promise<void> {
  if (!flags.watch) return flags.json ? printJson(await execution.summary()) : print(execution.id);
  note(`Execution ${execution.id}`);
  await watchToEnd(client, execution.id);
  await printJsonArray(await execution.results());
}

/** Shows progress, and says what the execution is waiting for whenever it is. */
export async function watchToEnd(client: Client, executionId: string): Promise<ExecutionState | undefined> {
  const said = new Set<string>();
  const sayOnce = (text: string): void => {
    if (!said.has(text)) note(text);
    said.add(text);
  };
  // Errors are ignored in both callbacks, because the watch must continue when the server restarts.
  return showProgress(client.get(executionId), {
    descendants: true,
    async onMove({ id }: ExecutionState): Promise<void> {
      for (const move of await readMoves(client.get(id)).catch(() => [])) sayOnce(describeMove(move));
    },
    async onState({ id, status, held, paused, waits, undo }: ExecutionState): Promise<void> {
      for (const wait of waits) sayOnce(howToAnswer(wait));
      const idle =
        held ||
        paused ||
        undo !== null ||
        status === "QUEUED" ||
        (status === "WAITING" && waits.length === 0);
      const obstacle =
        idle &&
        (await client
          .get(id)
          .blockedBy()
          .catch(() => null));
      if (obstacle) sayOnce(visible(obstacle));
    },
  });
}

export function howToAnswer(wait: WaitSummary): string {
  const commands = wait.names.map((name) =>
    ["millrace", "signal", wait.executionId, name, "--wait", wait.id].map(shellWord).join(" "),
  );
  return visible([`${describeWait(wait)}. Answer it with:`, ...commands].join("\n  "));
}
