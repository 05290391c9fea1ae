import { oneOf, quote, shorten } from "../../../sdk/format/problem.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { DateTime, UndoSummary, WaitSummary } from "../../../sdk/model/execution.js";
import { oneLine } from "./output.js";

/** A workflow as people write it: `id`, or `namespace/id`. Neither part can hold a slash. */
export function nameOf({ id, namespace }: { readonly id: string; readonly namespace: string }): string {
  return namespace === DEFAULT_NAMESPACE ? id : `${namespace}/${id}`;
}

export function parseName(name: string): { workflowId: string; namespace?: string } {
  const slash = name.indexOf("/");
  if (slash === 0 || slash === name.length - 1)
    throw new Error(`${quote(name)} does not name a workflow. Give its id, or NAMESPACE/ID.`);
  return slash < 0
    ? { workflowId: name }
    : { namespace: name.slice(0, slash), workflowId: name.slice(slash + 1) };
}

export function formatNumber(amount: number): string {
  return amount.toLocaleString("en-US");
}

/** To the second. */
export function formatTime(time: DateTime): string {
  return time.replace(/\.\d+/, "");
}

/** `1 node`, `1,200 nodes`. */
export function count(amount: number, noun: string): string {
  return `${formatNumber(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** One word of a command that is shown for pasting into a shell. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

export function describeWait({ nodeId, names }: WaitSummary): string {
  return `Node ${quote(nodeId)} waits for the signal ${oneOf(names.map((name) => quote(name)))}`;
}

/** `PENDING`, `FAILED (2 of 4 done, 1 failed)`. */
export function describeUndo({ status, total, done, failed }: UndoSummary): string {
  return total === 0
    ? status
    : `${status} (${done} of ${total} done${failed > 0 ? `, ${failed} failed` : ""})`;
}

const SPAN_UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1_000],
] as const;

/** The time between two moments, in its largest unit: `35ms`, `1.5h`. */
export function formatSpan(from: string, to: string): string {
  const ms = Date.parse(to) - Date.parse(from);
  const [unit, size] = SPAN_UNITS.find(([, size]) => ms >= size) ?? ["ms", 1];
  return `${Number((ms / size).toFixed(1))}${unit}`;
}

const PREVIEW_LENGTH = 500;

/** A payload on one line, cut short if it is long. */
export function preview(payload: unknown): string {
  return oneLine(shorten(JSON.stringify(payload), PREVIEW_LENGTH));
}
