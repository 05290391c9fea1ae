import type { WorkflowDefinition } from "./definition.js";

type Renamed = Readonly<Record<string, unknown>>;

/** Follows `renamed` from an id until it reaches one that exists, or leads nowhere. */
export function presentIdOf(renamed: Renamed, id: string, ids: { has(id: string): boolean }): string {
  // A Set visits what is added while it is being walked, and each id once.
  const path = new Set([id]);
  for (const each of path) {
    if (ids.has(each)) return each;
    if (Object.hasOwn(renamed, each)) path.add(String(renamed[each]));
  }
  return id;
}

/** Returns `ids`, and every id from which `renamed` leads to one of them. */
export function withFormerIds(renamed: Renamed, ids: Iterable<string>): Set<string> {
  const formerIds = new Map<unknown, string[]>(Object.values(renamed).map((present) => [present, []]));
  for (const [former, present] of Object.entries(renamed)) formerIds.get(present)?.push(former);
  const found = new Set(ids);
  for (const id of found) for (const former of formerIds.get(id) ?? []) found.add(former);
  return found;
}

const idsOf = ({ nodes }: WorkflowDefinition): Set<string> => new Set(nodes.map(({ nodeId }) => nodeId));

/** The renames that `later` declares and that had not happened yet in `earlier`, as pairs of ids. */
function renamesBetween(earlier: WorkflowDefinition, later: WorkflowDefinition): [string, string][] {
  const { renamed = {} } = later;
  const [earlierIds, laterIds] = [idsOf(earlier), idsOf(later)];
  // An entry stays in the source long after its deploy, and its former id may have been given to a new node since.
  const pairs = Object.entries(renamed)
    .filter(([former, present]) => earlierIds.has(former) && earlier.renamed?.[former] !== present)
    .map(([former, present]): [string, string] => [former, presentIdOf(renamed, present, laterIds)]);
  const formerIds = new Set(pairs.map(([former]) => former));
  return pairs.filter(([, present]) => !earlierIds.has(present) || formerIds.has(present));
}

/**
 * For each node of `to` that `from` has too, the id that it has in `from`. A rename counts in both directions, so
 * that a rollback undoes it.
 */
export function matchNodeIds(from: WorkflowDefinition, to: WorkflowDefinition): Map<string, string> {
  const forwards = renamesBetween(from, to).map(([former, present]): [string, string] => [present, former]);
  const matches = new Map([...renamesBetween(to, from), ...forwards]);
  const unmatched = idsOf(from);
  for (const [id, match] of matches) if (!unmatched.delete(match)) matches.delete(id);
  for (const id of idsOf(to)) if (unmatched.has(id) && !matches.has(id)) matches.set(id, id);
  return matches;
}

/** The id that a node has in `own`, given a former id, or the id that the `current` version has given it since. */
export function ownIdOf(
  own: WorkflowDefinition,
  current: WorkflowDefinition | undefined,
  id: string,
): string {
  const ids = idsOf(own);
  const present = presentIdOf(own.renamed ?? {}, id, ids);
  return ids.has(present) || !current ? present : (matchNodeIds(own, current).get(id) ?? id);
}
