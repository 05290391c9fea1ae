import type { PlanNode } from "../../../sdk/format/plan.js";
import type { MoveFields } from "../../../sdk/model/events.js";
import { isGeneratedDiscard } from "../../nodes/changes.js";
import type { JournalRow } from "../../store/journal.js";
import type { StoredMove } from "../../store/moves.js";
import type { KeyScope } from "../../store/schema.js";
import type { MoveState } from "../../store/snapshots.js";
import { endFlagsOf } from "../base/executions.js";
import { nameOfSignal, signalOf } from "../catalog/compiled-workflow.js";
import { eventLine, type MoveEvent, startedLine } from "../journal/entries.js";
import { Journal } from "../journal/journal.js";
import type { Move, Upgrade } from "./assess.js";
import { nextLayout } from "./next-layout.js";
import type { Placement } from "./placement.js";
import { asSent, mayHaveChanged } from "./stored-values.js";

/** A move as it is written, and what it tells subscribers and the log. */
export interface MoveRows {
  readonly stored: StoredMove;
  readonly moved: MoveFields;
  /** The signals that were sent to a wait which it no longer has. */
  readonly dropped: readonly { readonly nodeId: string; readonly name: string }[];
}

const idsOf = (nodes: Iterable<PlanNode>): string[] =>
  [...nodes].filter((node) => !isGeneratedDiscard(node)).map(({ id }) => id);

export function changesBehind({
  match: { from, successors },
  progress,
  passed,
}: Placement): Pick<MoveFields, "addedBehind" | "removedBehind"> {
  const removed = from.plan.order.filter((old) => !successors.has(old) && progress.isBehind(old));
  return { addedBehind: idsOf(passed.keys()), removedBehind: idsOf(removed) };
}

/** It takes the new graph's deadline, unless that would end it at once. */
function deadlineOf(
  { createdAt, startAt, deadlineAt }: MoveState,
  { match }: Placement,
  now: number,
): number | null {
  const { deadlineMs } = match.to.plan.definition;
  if (deadlineMs === undefined) return null;
  const deadline = Math.max(createdAt, startAt ?? createdAt) + deadlineMs;
  return deadline > now ? deadline : deadlineAt;
}

function waitsAndSignals(
  executionId: string,
  placement: Placement,
  indexes: ReadonlyMap<PlanNode, number>,
  isByHand: boolean,
): Pick<StoredMove, "waits" | "signals"> & Pick<MoveRows, "dropped"> {
  const { match, progress, kept } = placement;
  const waits: StoredMove["waits"][number][] = [];
  const signals: StoredMove["signals"][number][] = [];
  const dropped: MoveRows["dropped"][number][] = [];
  for (const { node: old, signal: before } of match.from.signalNodes) {
    const successor = match.successors.get(old);
    const signal = successor && signalOf(match.to, successor);
    const isKept = successor !== undefined && kept.has(successor);
    if (progress.isBehind(old)) {
      const shown =
        isKept && signal
          ? { nodeId: successor.id, decisions: signal.decisions }
          : { nodeId: old.id, decisions: before.decisions };
      waits.push({ executionId, node: old.index, ...shown, open: isKept });
    }
    for (const row of progress.inboxOf(old)) {
      const { number, subjectId, content } = row;
      const name = nameOfSignal(row, before);
      // An automatic move has checked that the new schema makes the same of them.
      const isParsedAnew =
        (isByHand || !isKept) &&
        mayHaveChanged(match.from.schemas.signals[name], match.to.schemas.signals[name]);
      if (isKept && !isParsedAnew) continue;
      // A wait that runs again asks again, but keeps its early signals.
      const goesOn = successor && (isKept || (subjectId === null && signal?.names.includes(name)));
      const node = goesOn ? indexes.get(successor) : undefined;
      const unparsed = content && isParsedAnew ? asSent(content) : null;
      signals.push({
        executionId,
        number,
        node: node ?? old.index,
        name,
        taken: node === undefined,
        content: unparsed,
      });
      if (node === undefined && content) dropped.push({ nodeId: old.id, name });
    }
  }
  return { waits, signals, dropped };
}

export function moveRows(
  execution: MoveState,
  { placement, parsedInput }: Move,
  now: number,
  upgrade?: Upgrade,
): MoveRows {
  const { id, stamp } = execution;
  const {
    match: { from, to },
    progress,
    rerun,
  } = placement;
  const { layout, indexes, moveIndex } = nextLayout(placement, execution.layout);
  const { waits, signals, dropped } = waitsAndSignals(id, placement, indexes, upgrade !== undefined);
  const moved = {
    fromVersion: from.version,
    toVersion: to.version,
    ...changesBehind(placement),
    byHand: upgrade !== undefined,
    fromNodeId: upgrade?.from?.id ?? null,
  };
  const events: MoveEvent[] = [
    { type: "ExecutionMoved", ...moved },
    ...dropped.map((signal) => ({ type: "SignalExpired" as const, ...signal })),
  ];
  const journal = new Journal(id, id, progress.position);
  for (const event of events) journal.append(eventLine(event, journal.refer));
  for (const node of rerun)
    if (placement.isReached(node) && node.role !== "trigger")
      journal.append(startedLine(indexes.get(node) as number));
  journal.seal(moveIndex, { at: now, cursor: 0, emitted: 0, sent: [], last: [] });

  // A key scope's time is when messages count as arriving, so a sleep that runs again waits its whole time from now.
  const rerunIndexes = new Set([...rerun].map((node) => indexes.get(node)));
  const scopesAt = (index: number): readonly KeyScope[] | null =>
    rerunIndexes.has(index) ? [[id, 0, now]] : (execution.keyScopes?.[index] ?? null);
  const stored = {
    id,
    stamp,
    definitionId: to.definitionId,
    version: to.version,
    layout,
    keyScopes: rerun.size > 0 ? layout.map((_, index) => scopesAt(index)) : execution.keyScopes,
    deadlineAt: deadlineOf(execution, placement, now),
    parsedInput: parsedInput ?? null,
    ...endFlagsOf(to.plan.definition),
    event: journal.takeRows()[0] as JournalRow,
    waits,
    signals,
  };
  return { stored, moved, dropped };
}
