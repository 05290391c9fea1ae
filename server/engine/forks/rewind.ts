import { ERROR_PORT, type PlanNode } from "../../../sdk/format/plan.js";
import type { PayloadReads } from "../base/reads.js";
import type { DeliveryNote } from "../journal/delivery-state.js";
import { noteLine, type SetAside } from "../journal/entries.js";
import type { Head, NodeHead } from "../journal/head.js";
import type { Journal } from "../journal/journal.js";
import { sourcesOf } from "../journal/layout.js";
import { Notes } from "../journal/notes.js";
import { readEntries, readNotes } from "../journal/read-rows.js";

export interface OriginNode extends NodeHead {
  readonly reads: PayloadReads;
  readonly executionId: string;
  readonly node: PlanNode;
}

/** The head of a row that follows the node's last. Its end marker is withdrawn, and its failure budget is unspent. */
function withoutEnd({ head, position }: NodeHead, at: number): Head {
  return { ...head, at, previous: position, end: undefined, setAside: undefined };
}

/** Stored format 1 names a failed message only by its id. */
async function locate(origin: OriginNode, ids: ReadonlySet<string>): Promise<SetAside[]> {
  const { reads, executionId, node } = origin;
  const notes = new Notes<DeliveryNote>();
  await readNotes(reads, executionId, node.index, origin, notes);
  const found: SetAside[] = [];
  const sources = node.inputs
    .map((link) => sourcesOf(link, 0))
    .flatMap(({ nodes, carries }) => nodes.map((source) => ({ source, carries })));
  for (const { source, carries } of sources) {
    const ports = (port: string, position: number): boolean => carries(source, port, position);
    for await (const entry of readEntries(reads, executionId, [source], { after: 0, ports })) {
      if (entry.kind !== "message" || !ids.has(entry.message.envelope.id)) continue;
      const { state, lastChild } = notes.values.get(String(entry.position)) ?? {};
      found.push({ position: entry.position, state, lastChild });
    }
  }
  return found;
}

/** The messages that it set aside since its last retry, and how many messages it sent to the error port. */
export async function readSetAside(origin: OriginNode): Promise<{ messages: SetAside[]; routed: number }> {
  const { reads, executionId, node, head } = origin;
  const messages: SetAside[] = [];
  const unlocated = new Set<string>();
  let routed = 0;
  const filter = { after: head.rerun?.withdrawnThrough ?? 0, events: true, ports: (): boolean => true };
  for await (const entry of readEntries(reads, executionId, [node.index], filter)) {
    if (entry.kind === "message") {
      if (entry.port === ERROR_PORT) routed++;
      else unlocated.delete(entry.message.envelope.id);
    } else if (
      entry.kind === "event" &&
      entry.event.type === "AttemptFailed" &&
      entry.event.retryAt === null
    ) {
      const { setAside, messageId } = entry.event;
      if (setAside) messages.push(setAside);
      else if (setAside === undefined) unlocated.add(messageId);
    }
  }
  return {
    messages: unlocated.size > 0 ? messages.concat(await locate(origin, unlocated)) : messages,
    routed,
  };
}

/**
 * Writes the row with which a fork's node takes up again every message that it dropped or sent to `errors`: a note for
 * each, and a cursor before the first. They keep their positions, and so their idempotency keys.
 */
export async function rewind(
  origin: OriginNode,
  cleared: ReadonlySet<PlanNode>,
  journal: Journal,
  at: number,
): Promise<void> {
  const { node, head: last } = origin;
  const { messages, routed } = await readSetAside(origin);
  const head: Head = {
    ...withoutEnd(origin, at),
    emitted: last.emitted - routed,
    dropped: undefined,
    diverted: Math.max(0, (last.diverted ?? 0) - routed) || undefined,
    sent: [...last.sent],
    rerun: {
      doneThrough: Math.max(last.cursor, last.rerun?.doneThrough ?? 0),
      withdrawnThrough: journal.position,
    },
  };
  for (const { target, carries, slot } of node.outputs)
    if (cleared.has(target) && carries(ERROR_PORT))
      head.sent[slot] = Math.max(0, (head.sent[slot] ?? 0) - routed);
  for (const { position, state, lastChild } of messages) {
    const noted = journal.append(
      noteLine(String(position), { attempt: 1, state, lastChild } satisfies DeliveryNote, journal.refer),
    );
    head.notesFrom ??= noted;
    head.cursor = Math.min(head.cursor, Number(position) - 1);
  }
  journal.seal(node.index, head);
}

/** Writes the row with which a fork's node goes on from where it ended. */
export function renew(node: PlanNode, last: NodeHead, journal: Journal, at: number): void {
  journal.seal(node.index, withoutEnd(last, at));
}
