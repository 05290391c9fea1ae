import { createInterface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { parseJsonText } from "../../../codegen/json-file.js";
import { oneOf } from "../../../sdk/format/problem.js";
import type { WaitSummary } from "../../../sdk/model/execution.js";
import { paginate } from "../../../sdk/model/paging.js";
import type { Operations } from "../../engine/operations.js";
import { describeError } from "./describe-error.js";
import { note, oneLine } from "./output.js";
import { describeWait, preview } from "./wording.js";

const LOOK_EVERY_MS = 100;

/**
 * When an execution or one of its descendants needs a signal to continue, asks for it on the terminal. Throws if
 * there is no terminal. Otherwise it resolves only when `done` fires.
 */
export async function attendToWaits(
  operations: Operations,
  executionId: string,
  done: AbortSignal,
): Promise<never> {
  for (;;) {
    await sleep(LOOK_EVERY_MS, undefined, { signal: done });
    const wait = await oldestWait(operations, executionId);
    if (!wait) continue;
    if (!process.stdin.isTTY) {
      throw new Error(
        `${describeWait(wait)}, and there is no terminal to ask on. ` +
          'Run this on one, or use "millrace serve" and "millrace signal".',
      );
    }
    await answer(operations, wait, done);
  }
}

async function oldestWait(operations: Operations, rootId: string): Promise<WaitSummary | undefined> {
  const root = await operations.execution(rootId);
  if (root?.status !== "WAITING") return undefined;
  // The database may be shared, so the waits of unrelated executions are skipped.
  for await (const wait of paginate((page) => operations.approvals({ namespace: root.namespace }, page))) {
    let id: string | null | undefined = wait.executionId;
    while (id && id !== rootId) id = (await operations.execution(id))?.parentId;
    if (id) return wait;
  }
  return undefined;
}

async function answer(operations: Operations, wait: WaitSummary, done: AbortSignal): Promise<void> {
  const { executionId, name, id: waitId, decisions } = wait;
  note(`${describeWait(wait)}, holding ${preview((await operations.heldMessage(wait)).payload)}`);
  const decision = await ask(`Decision (${oneLine(oneOf(decisions ?? ["approve", "reject"]))}): `, done);
  if (!decision) return;
  const text = await ask("Data as JSON, or nothing: ", done);
  try {
    const data = text ? parseJsonText(text, "The data") : undefined;
    await operations.signal({ executionId, name, waitId, decision, data });
  } catch (error) {
    // If the wait is still open, it is asked about again.
    note(describeError(error));
  }
}

async function ask(question: string, done: AbortSignal): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return await new Promise((resolve, reject) => {
      terminal.on("close", () => reject(new Error("The signal was not given.")));
      terminal.question(question, { signal: done }).then((line) => resolve(line.trim()), reject);
    });
  } finally {
    terminal.close();
  }
}
