import type { Node } from "../../nodes/support/graph.js";
import { type Draft, idOf, isCollector, portsOf, type Traits, traitsOf, typeOf } from "./draft.js";
import { descendantsOf, isBehind, moved, obstaclesTo, type Position } from "./rules.js";

// Where the rules leave the engine a choice.

/** Whether the engine's reason is one of those for which it refuses a move that the rules allow. */
export function mayBeHeldAnyway({ draft: old, nodes }: Position, draft: Draft, reason: string): boolean {
  const id = idOf(blamedIn(reason));
  if (reason.includes("its incoming edges are now in another order"))
    return nodes.get(id)?.isPending === true && old.style + draft.style > 0;
  if (reason.includes("would gather items that were split without it"))
    return isBehind(nodes, `${draft.pairs[id]}`);
  return (
    reason.includes("has ended, and could now be sent more messages") &&
    nodes.get(id)?.status === "SUCCESS" &&
    isBehind(nodes, id)
  );
}

export const blamedIn = (reason: string) => /Node "(.+?)"/.exec(reason)?.[1] ?? "";

/** Whether an upgrade by hand must be accepted or refused. It is `UNDEFINED` if its outcome has no one right value. */
export function expectedUpgrade(position: Position, draft: Draft, from?: string) {
  const rerun = descendantsOf(draft, from);
  const next = moved(position, draft, rerun);
  const obstacles = obstaclesTo(position, draft).filter(({ id }) => !rerun.has(id));
  const [before, after] = [traitsOf(position.draft), traitsOf(draft)];
  const isUndefined = (id: string) => {
    const type = typeOf(draft, id);
    if (rerun.has(id) || !isBehind(next.nodes, id)) return false;
    if (isCollector(type) && obstacles.some((obstacle) => obstacle.id === id)) return true;
    // Nothing says into which items a passed message was split, or which way it went.
    if (!position.draft.nodes[id])
      return type === "SPLITTER" || portsOf(draft.nodes[id] as Node).includes("other");
    // The messages that it has received must be such as the new graph expects there.
    const [was, is] = [before?.get(id), after?.get(id)] as [Traits, Traits];
    return (
      id !== "out" && (`${was.scope}` !== `${is.scope}` || is.ordered > was.ordered || is.unique > was.unique)
    );
  };
  if (Object.keys(draft.nodes).some(isUndefined)) return "UNDEFINED";
  if (obstacles.some(({ kind }) => kind === "sides" || (kind === "pending" && !from))) return "REFUSED";
  return obstacles.every(({ kind }) => kind === "added") ? "ACCEPTED" : "EITHER";
}
