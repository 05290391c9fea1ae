import type { Config, Edge, Node } from "../../nodes/support/graph.js";
import {
  type Delivery,
  deliveriesTo,
  type Past,
  parentsOf,
  type Sent,
  take,
} from "../../nodes/support/reference.js";
import { configOf, type Draft, inputsOf, isDiscard, streamOf, typeOf } from "./draft.js";

// When a move is safe, and what it does, in terms of the messages that each node has received and emitted.

export interface NodeProgress {
  readonly received: readonly Delivery[];
  readonly emitted: readonly Sent[];
  /** How many of the first messages in `emitted` passed its place before it was there. */
  readonly passed: number;
  /** Whether it has a message that it is not done with. */
  readonly isPending?: boolean;
  /** Whether it has dropped or routed a message after a failure. */
  readonly hasSetAside?: boolean;
  /** Whether it keeps a signal that came before its first message. */
  readonly hasSignal?: boolean;
  readonly status?: string;
}

export interface Position {
  readonly draft: Draft;
  readonly nodes: ReadonlyMap<string, NodeProgress>;
}

export interface Obstacle {
  readonly id: string;
  readonly kind: "sides" | "added" | "removed" | "pending" | "signal" | "type" | "options" | "edges";
}

const PASSED: Node = ["PASSED"];

export function isBehind(past: Past, id: string): boolean {
  const { received = [], emitted = [] } = past.get(id) ?? {};
  return received.length + emitted.length > 0;
}

const isTapOrSleep = (draft: Draft, id: string) =>
  typeOf(draft, id) === "DELAY" || configOf(draft, id).output === "KEEP";
const ownIds = (draft: Draft) => Object.keys(draft.nodes).filter((id) => !isDiscard(id));

/** A node and those after it. */
export function descendantsOf(draft: Draft, from?: string): Set<string> {
  const ids = new Set<string>();
  for (const id of Object.keys(draft.nodes))
    if (id === from || parentsOf(draft, id).some((parent) => ids.has(parent))) ids.add(id);
  return ids;
}

/** Where an execution stands in another graph. The nodes in `rerun` begin again, on their parents' output. */
export function moved(position: Position, draft: Draft, rerun: ReadonlySet<string> = new Set()): Position {
  const nodes = new Map<string, NodeProgress>();
  for (const id of Object.keys(draft.nodes)) {
    const arrived = deliveriesTo(draft, id, (parent) => nodes.get(parent)?.emitted);
    if (rerun.has(id) || isDiscard(id))
      nodes.set(id, { received: arrived, emitted: [], passed: 0, isPending: arrived.length > 0 });
    else if (isBehind(position.nodes, id)) nodes.set(id, position.nodes.get(id) as NodeProgress);
    else
      nodes.set(id, {
        received: arrived.map((delivery) => ({ ...delivery, handledBy: PASSED })),
        emitted: arrived.map(({ message }) => ({ port: "default", message })),
        passed: arrived.length,
      });
  }
  return { draft, nodes };
}

/** Its options, without those for retries, time-outs, concurrency and limits. */
function fixedOptions(
  { engine = {}, concurrency: _, timeoutSeconds: __, maxIterations: ___, maxDuration: ____, ...rest }: Config,
  onError: string,
) {
  return JSON.stringify([rest, engine.trigger ?? "ALL_SUCCESS", onError]);
}

function hasSameOptions(before: Config, after: Config): boolean {
  const [was, is] = [before, after].map(({ engine }) => engine?.onError ?? "FAIL");
  // Wiring the error port turns `onError` to `ROUTE`.
  return fixedOptions(before, is === "ROUTE" ? is : was) === fixedOptions(after, is);
}

/** The edges into a node, looking through the taps and sleeps that the other graph lacks. */
function sendersOf(draft: Draft, other: Draft, edges: Edge[]): Edge[] {
  return edges.flatMap((edge) =>
    !other.nodes[edge.source] && isTapOrSleep(draft, edge.source) && edge.sourcePort === "default"
      ? sendersOf(draft, other, inputsOf(draft, edge.source))
      : edge,
  );
}

function hasSameEdges(old: Draft, next: Position, id: string): boolean {
  const [before, after] = [inputsOf(old, id), inputsOf(next.draft, id)];
  const groups =
    typeOf(old, id) === "JOIN"
      ? [
          [0, 1],
          [1, 2],
        ]
      : [[0]];
  return groups.every((bounds) => {
    const missing = sendersOf(old, next.draft, before.slice(...bounds)).map(streamOf);
    const added = sendersOf(next.draft, old, after.slice(...bounds)).filter(
      (edge) => !take(missing, streamOf(edge)),
    );
    const hasEmitted = ({ source, sourcePort }: Edge) =>
      next.nodes.get(source)?.emitted.some(({ port }) => port === sourcePort);
    return missing.length === 0 && !added.some(hasEmitted);
  });
}

export const hasSameSignal = (old: Draft, draft: Draft, id: string) =>
  configOf(old, id).signal === configOf(draft, id).signal;

/** Each reason why a move is unsafe. */
export function obstaclesTo(position: Position, draft: Draft): Obstacle[] {
  const { draft: old, nodes } = position;
  const next = moved(position, draft);
  const obstacles: Obstacle[] = [];
  for (const id of new Set([...ownIds(old), ...ownIds(draft)])) {
    const report = (kind: Obstacle["kind"], isSo: unknown) => isSo && obstacles.push({ id, kind });
    const was = nodes.get(id);
    const isReached = deliveriesTo(draft, id, (parent) => next.nodes.get(parent)?.emitted).length > 0;
    report("signal", was?.hasSignal && !hasSameSignal(old, draft, id));
    if (!old.nodes[id]) report("added", isReached && !isTapOrSleep(draft, id));
    else if (!draft.nodes[id]) {
      report("pending", was?.isPending);
      report("removed", isBehind(nodes, id) && (!isTapOrSleep(old, id) || was?.hasSetAside));
    } else if (id !== "in") {
      report("sides", Boolean(was?.received.length) !== isReached);
      if (!isBehind(nodes, id)) continue;
      report("type", typeOf(old, id) !== typeOf(draft, id));
      report("options", !hasSameOptions(configOf(old, id), configOf(draft, id)));
      report("edges", !hasSameEdges(old, next, id));
    }
  }
  return obstacles;
}

/** The nodes that the event of a move names. */
export function changesBehind(position: Position, next: Position) {
  const onlyIn = (one: Position, other: Position) => ownIds(one.draft).filter((id) => !other.draft.nodes[id]);
  return {
    addedBehind: onlyIn(next, position)
      .filter((id) => next.nodes.get(id)?.passed)
      .sort(),
    removedBehind: onlyIn(position, next)
      .filter((id) => isBehind(position.nodes, id))
      .sort(),
  };
}
