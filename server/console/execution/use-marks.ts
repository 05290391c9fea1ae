import { type ExecutionState, paginate, type Undo } from "millrace/client";
import { useMemo } from "react";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import type { Mark } from "../graph/elements.js";
import { HELD_TONE } from "../ui/status.js";
import { useDifferences } from "./differences.js";
import { lossesOf } from "./losses.js";

/** A node with several undos shows the first of these that any of them has. */
const UNDO_MARKS: readonly (Omit<Mark, "nodeId"> & Pick<Undo, "status">)[] = [
  { status: "FAILED", text: "Undo failed", tone: "failure" },
  { status: "HELD", text: "Undo held", tone: HELD_TONE },
  { status: "PENDING", text: "To undo", tone: "waiting" },
  { status: "DONE", text: "Undone", tone: "idle" },
];

async function readUndoMarks(id: string, signal: AbortSignal): Promise<Mark[]> {
  const statuses = new Map<string, Set<Undo["status"]>>();
  for await (const { nodeId, status } of paginate((page) => client.get(id).undos(page))) {
    signal.throwIfAborted();
    statuses.set(nodeId, (statuses.get(nodeId) ?? new Set<Undo["status"]>()).add(status));
  }
  return [...statuses].flatMap(([nodeId, own]) => {
    const mark = UNDO_MARKS.find(({ status }) => own.has(status));
    return mark ? { ...mark, nodeId } : [];
  });
}

/** What the graph says of an execution's nodes beside their statuses. */
export function useMarks(execution: ExecutionState): readonly Mark[] {
  const { id, nodes, undo } = execution;
  const differences = useDifferences(execution);
  const { value: undone } = useRead(["undo marks", id], (signal) => readUndoMarks(id, signal), {
    isOff: !undo,
    revision: JSON.stringify(undo),
  });
  const isSkipped = undo?.status === "SKIPPED";
  return useMemo(
    () => [
      ...nodes.flatMap(lossesOf),
      ...((!isSkipped && undone) || []),
      ...differences.flatMap(({ nodeId, kind }) => (nodeId ? { nodeId, text: kind, tone: HELD_TONE } : [])),
    ],
    [nodes, isSkipped, undone, differences],
  );
}
