import { setTimeout as sleep } from "node:timers/promises";
import { parseJsonText } from "../../../codegen/json-file.js";
import { oneOf } from "../../../sdk/format/problem.js";
import type { WaitSummary } from "../../../sdk/model/execution.js";
import { paginate } from "../../../sdk/model/paging.js";
import type { Operations } from "../../engine/operations.js";
import { ask } from "../terminal/ask.js";
import { describeError } from "../terminal/describe-error.js";
import { note, oneLine } from "../terminal/output.js";
import { describeWait, preview } from "../terminal/wording.js";
import { belongsTo } from "./own-executions.js";

const LOOK_EVERY_MS = 100;

interface Answer {
  readonly name: string;
  readonly decision: string;
  /** The data, as it was typed. */
  readonly text: string;
}

/**
 * When an execution, its successor or a descendant needs a signal to continue, asks for it on the terminal. Throws if
 * there is no terminal. Otherwise it resolves only when `done` fires.
 */
export async function attendToWaits(
  operations: Operations,
  executionId: string,
  done: AbortSignal,
): Promise<never> {
  for (let latestId = executionId; ; ) {
    await sleep(LOOK_EVERY_MS, undefined, { signal: done });
    let latest = await operations.execution(latestId);
    while (latest?.continuedAsId) {
      latestId = latest.continuedAsId;
      latest = await operations.execution(latestId);
    }
    const wait =
      latest?.status === "WAITING" && (await oldestWait(operations, executionId, latest.namespace));
    if (!wait) continue;
    if (!process.stdin.isTTY) {
      throw new Error(
        `${describeWait(wait)}, and there is no terminal to ask on. ` +
          'Run this on one, or use "millrace serve" and "millrace signal".',
      );
    }
    await askWhileOpen(operations, wait, done);
  }
}

async function oldestWait(
  operations: Operations,
  rootId: string,
  namespace: string,
): Promise<WaitSummary | undefined> {
  for await (const wait of paginate((page) => operations.approvals({ namespace }, page))) {
    const isTimingOut = wait.expiresAt !== null && Date.parse(wait.expiresAt) <= Date.now();
    if (!isTimingOut && (await belongsTo(operations, rootId, wait.executionId))) return wait;
  }
  return undefined;
}

/** Stops asking if the wait closes meanwhile, as when it times out. */
async function askWhileOpen(operations: Operations, wait: WaitSummary, done: AbortSignal): Promise<void> {
  const asking = new AbortController();
  const signal = AbortSignal.any([done, asking.signal]);
  const closed = async (): Promise<undefined> => {
    do await sleep(LOOK_EVERY_MS, undefined, { signal });
    while ((await operations.waits(wait.executionId)).some(({ id }) => id === wait.id));
    note("\nThe wait has closed.");
    return undefined;
  };
  note(`${describeWait(wait)}, holding ${preview((await operations.heldMessage(wait)).payload)}`);
  const answer = await Promise.race([askForAnswer(wait, signal), closed()]).finally(() => asking.abort());
  if (!answer) return;
  const { text, ...choices } = answer;
  try {
    const data = text ? parseJsonText(text, "The data") : undefined;
    await operations.signal({ ...choices, executionId: wait.executionId, waitId: wait.id, data });
  } catch (error) {
    // If the wait is still open, it is asked about again.
    note(describeError(error));
  }
}

/** Undefined if the signal is not one of the wait's, or the decision is left empty. */
async function askForAnswer(wait: WaitSummary, done: AbortSignal): Promise<Answer | undefined> {
  const choose = (what: string, choices: readonly string[]): Promise<string> =>
    askForPart(`${what} (${oneLine(oneOf(choices))}): `, done);
  const isRace = wait.names.length > 1;
  const name = isRace ? await choose("Signal", wait.names) : wait.name;
  if (!wait.names.includes(name)) return undefined;
  const decisions = wait.decisions ?? ["approve", "reject"];
  const decision = isRace && decisions.length === 1 ? decisions[0] : await choose("Decision", decisions);
  return decision
    ? { name, decision, text: await askForPart("Data as JSON, or nothing: ", done) }
    : undefined;
}

async function askForPart(question: string, done: AbortSignal): Promise<string> {
  const line = await ask(question, done);
  if (line === undefined) throw new Error("The signal was not given.");
  return line;
}
