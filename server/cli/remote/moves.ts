import { quote } from "../../../sdk/format/problem.js";
import type { MoveFields } from "../../../sdk/model/events.js";
import type { DateTime } from "../../../sdk/model/execution.js";
import type { ExecutionHandle } from "../../../sdk/model/handle.js";
import { paginate } from "../../../sdk/model/paging.js";
import { oneLine } from "../terminal/output.js";

export type Move = MoveFields & { readonly at: DateTime };

/** Oldest first. */
export async function readMoves(execution: ExecutionHandle): Promise<Move[]> {
  const moves: Move[] = [];
  for await (const event of paginate((page) => execution.history({ ...page, types: ["ExecutionMoved"] }))) {
    if (event.type === "ExecutionMoved") moves.push(event);
  }
  return moves;
}

export function describeMove(move: MoveFields): string {
  const { fromVersion, toVersion, addedBehind, removedBehind, byHand, fromNodeId } = move;
  const naming = (label: string, ids: readonly string[]): string =>
    ids.length > 0 ? ` ${label}: ${ids.map(quote).join(", ")}.` : "";
  const rerun = fromNodeId === null ? "" : `, to run again from ${quote(fromNodeId)}`;
  return oneLine(
    `${byHand ? "Upgraded" : "Moved"} from version ${fromVersion} to ${toVersion}${rerun}.` +
      naming("Added behind it, and so not run", addedBehind) +
      naming("Removed behind it", removedBehind),
  );
}
