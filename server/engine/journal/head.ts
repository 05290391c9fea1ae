import type { Link, PlanNode } from "../../../sdk/format/plan.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { StoredHead } from "../../store/journal.js";

/** The name of the error with which a node fails past its failure budget. */
export const BUDGET_EXCEEDED = "FailureBudgetExceeded";

export interface EndMarker {
  readonly status: "SUCCESS" | "SKIPPED" | "FAILURE" | "TIMED_OUT" | "UPSTREAM_FAILED";
  readonly error?: StoredFailure;
  /** No join rule absorbed this failure, so it ended the execution. */
  readonly fatal?: true;
}

/**
 * The state of a node after a row of its journal. Every row carries one, so the last row of each node is a
 * snapshot of the execution, and neither waking it nor showing it reads what is finished.
 */
export interface Head {
  at: number;
  /** The position of the node's row before this one, if it has one. */
  previous?: number;
  /** The position of the last message that it is done with. It takes messages in order of position. */
  cursor: number;
  emitted: number;
  /** By slot: how many messages each of its links has carried, and the position of the last. Null or absent for none. */
  readonly sent: (number | null)[];
  readonly last: (number | null)[];
  /** The position of its oldest note that is not withdrawn. */
  notesFrom?: number;
  waiting?: true;
  /** How many messages' output waits behind one that is suspended. */
  waitingOutput?: number;
  /** About where its last attempt with side effects was recorded. Only that counts as progress after a crash. */
  attemptedAt?: number;
  /** Kept for `deadlineMs`. */
  startedAt?: number;
  /** Kept for `failureBudget`: how many messages were set aside and, where it has a window, when. */
  setAside?: { readonly count: number; readonly times: readonly number[] };
  /** About where it first set a message aside: dropped it after a failure, or sent it to one of `setAsidePorts`. */
  setAsideFrom?: number;
  /** How many messages it has dropped after a failure, and how many it has sent to one of `setAsidePorts`. */
  dropped?: number;
  diverted?: number;
  /** Set by a redo, or a retry past the failure budget, which moves the cursor back to the first message that had failed. */
  readonly rerun?: {
    /** The cursor before that. Of the messages up to here, only those that have a note run again. */
    readonly doneThrough: number;
    /** The failures recorded up to this position no longer count, nor do their messages on the error port. */
    readonly withdrawnThrough: number;
  };
  /** For a wait that has been answered or has timed out: those of its signals of which it has taken none. */
  missed?: readonly string[];
  /** It acted on a parent's failure, so retrying that parent must clear it. */
  pastFailure?: true;
  end?: EndMarker;
}

export interface NodeHead {
  /** Of the node's last row; 0 if it has none. */
  readonly position: number;
  readonly head: Head;
}

const USUAL_FIELDS = new Set(["at", "cursor", "emitted", "sent", "last", "previous", "attemptedAt", "end"]);
export const SUCCEEDED: EndMarker = { status: "SUCCESS" };

/** A list of the usual fields and then an object of the others, since their names would outweigh a small message. */
export function encodeHead(head: Head): string {
  const { at, cursor, emitted, sent, last, previous = 0, attemptedAt = 0, end } = head;
  const ending = end === undefined ? 0 : end.status === "SUCCESS" ? 1 : JSON.stringify(end);
  let others = "";
  for (const field in head) {
    const value = USUAL_FIELDS.has(field) ? undefined : head[field as keyof Head];
    if (value !== undefined) others += `${others && ","}"${field}":${JSON.stringify(value)}`;
  }
  return `[${at},${cursor},${emitted},${listOf(sent)},${listOf(last)},${previous},${attemptedAt},${ending},{${others}}]`;
}

function listOf(numbers: readonly (number | null)[]): string {
  return numbers.length === 1 ? `[${numbers[0] ?? 0}]` : JSON.stringify(numbers);
}

export function parseHead(text: string): Head {
  const stored = JSON.parse(text);
  // Stored format 1 has the object.
  if (!Array.isArray(stored)) return stored;
  const [at, cursor, emitted, sent, last, previous, attemptedAt, ending, others] = stored;
  return {
    at,
    cursor,
    emitted,
    sent,
    last,
    previous: previous || undefined,
    attemptedAt: attemptedAt || undefined,
    end: ending === 1 ? SUCCEEDED : ending || undefined,
    ...others,
  };
}

export function newHead({ outputs, passed }: PlanNode): NodeHead {
  const none = (): number => 0;
  const cursor = passed?.through ?? 0;
  return {
    position: 0,
    head: { at: 0, cursor, emitted: 0, sent: outputs.map(none), last: outputs.map(none) },
  };
}

/** By node index. A retired node counts as ended, whatever it was doing. */
export function parseHeads(nodes: readonly PlanNode[], stored: readonly StoredHead[]): NodeHead[] {
  const heads: NodeHead[] = [];
  for (const { node, position, head } of stored) heads[node] = { position, head: parseHead(head) };
  return nodes.map((node) => {
    const last = heads[node.index] ?? newHead(node);
    if (node.role === "retired") last.head.end = { status: "SKIPPED" };
    return last;
  });
}

export function lastPosition(heads: readonly NodeHead[]): number {
  return heads.reduce((last, { position }) => Math.max(last, position), 0);
}

/** Whether a node has taken its first message. */
export function hasBegun({ cursor, notesFrom }: Head): boolean {
  return cursor > 0 || notesFrom !== undefined;
}

export function hasFailed(head: Head): boolean {
  return head.end !== undefined && head.end.status !== "SUCCESS" && head.end.status !== "SKIPPED";
}

/** How many messages a link stands for from before a move, apart from those that its target counts as having passed. */
export function countEarlier({ earlier, target }: Link): number {
  let sum = 0;
  for (const { through, count } of earlier) if (through > (target.passed?.through ?? 0)) sum += count;
  return sum;
}

/** How many messages have reached a node. */
export function countReceived(node: PlanNode, heads: readonly NodeHead[]): number {
  if (node.role === "trigger") return heads[node.index]?.position && !node.passed ? 1 : 0;
  return node.inputs
    .filter((link) => !link.pairing)
    .reduce(
      (sum, link) => sum + (heads[link.source.index]?.head.sent[link.slot] ?? 0) + countEarlier(link),
      0,
    );
}
