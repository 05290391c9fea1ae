import { isDeepStrictEqual } from "node:util";
import type { LedgerEntry } from "../recovery/support/ledger.js";
import type { Event } from "../recovery/support/repeats.js";
import {
  failsIn,
  type Generation,
  isIn,
  type LineId,
  type LineNode,
  nodesOf,
  signalData,
  type Trail,
} from "./generations.js";
import { generationOfVersion } from "./workflows.js";

export type Move = Extract<Event, { type: "ExecutionMoved" }>;

export const isMove = (event: Event): event is Move => event.type === "ExecutionMoved";

/** The generation of an execution's graph at one of its events, or after them all. `version` is its last. */
function generationAt(events: readonly Event[], index: number, version: string) {
  return generationOfVersion(events.slice(index).find(isMove)?.fromVersion ?? version);
}

/** The generation of the graph in which a step ran. An attempt without a record was cut short by the execution's end. */
export function graphOf({ nodeId, messageId }: LedgerEntry, events: readonly Event[], version: string) {
  const index = events.findIndex(
    (event) => event.type === "MessageEmitted" && event.nodeId === nodeId && event.message.id === messageId,
  );
  return generationAt(events, index < 0 ? events.length : index, version);
}

/** What is wrong with a move of a message that has reached the last of these nodes. */
function problemsOf(move: Move, from: Generation, reached: readonly LineNode[]) {
  const to = generationOfVersion(move.toVersion);
  const onlyIn = (generation?: Generation) => reached.filter(({ only }) => only === generation);
  const unsafe = reached.filter(
    (node) => (node.only && (node.kind !== "tap" || node === reached.at(-1))) || (node.fallback && to === 1),
  );
  const expected = [from, onlyIn(to).map(({ id }) => id), onlyIn(from).map(({ id }) => id), false];
  const actual = [generationOfVersion(move.fromVersion), move.addedBehind, move.removedBehind, move.byHand];
  return [
    ...unsafe.map(({ id }) => `moved to generation ${to} with ${id} behind it`),
    ...(to !== from && isDeepStrictEqual(actual, expected) ? [] : [`has the event ${JSON.stringify(move)}`]),
  ];
}

/**
 * Works out a line's result with no engine: the old graph up to each move, and the new one from there. From the
 * events it takes only where the moves came, and it reports those that were unsafe or wrongly described.
 */
export function replayLine(lineId: LineId, n: number, events: readonly Event[], version: string) {
  const nodes = nodesOf(lineId);
  const expected: Trail = { n, steps: [] };
  const problems: string[] = [];
  let generation = generationAt(events, 0, version) as Generation;
  let signal: string | null = null;
  /** The index of the node that the message is at. It is -1 before the first. */
  let at = -1;
  for (const event of events) {
    if (isMove(event)) {
      // Past the last node, the message is at the result.
      const reached = [...nodes, { id: "$result", kind: "step" } as const].slice(0, at + 1);
      problems.push(...problemsOf(event, generation, reached));
      generation = generationOfVersion(event.toVersion) as Generation;
    }
    if (event.type !== "MessageEmitted" || event.nodeId.startsWith("$") || event.message.port === "error")
      continue;
    const node = nodes[at];
    const id = at < 0 ? "begin" : node && (failsIn(generation, node, n) ? node.fallback : node.id);
    if (event.nodeId !== id) problems.push(`ran ${event.nodeId} where ${id} was next`);
    if (node?.kind === "wait") signal = signalData(node.id, n);
    if (node?.kind === "step") expected.steps.push({ id: id as string, generation, signal });
    do at++;
    while (nodes[at] && !isIn(generation, nodes[at] as LineNode));
  }
  if (at < nodes.length) problems.push(`never passed ${nodes[at]?.id}`);
  return { expected, problems };
}
