/** A workflow, or a description of one, that has its revision either in its definition or as a field. */
export type Revisioned = { readonly namespace: string; readonly id: string } & (
  | { readonly definition: { readonly revision?: number } }
  | { readonly revision: number }
);

/** Returns the workflow's revision. The default is 1. */
export function revisionOf(workflow: Revisioned): number {
  return ("definition" in workflow ? workflow.definition : workflow).revision ?? 1;
}

/**
 * Returns the current revision of each workflow, which is the highest with its namespace and id. A start runs that
 * one. Of several entries with the same revision, the last is returned.
 */
export function currentRevisions<Each extends Revisioned>(workflows: readonly Each[]): Each[] {
  const oldestFirst = workflows.toSorted((a, b) => revisionOf(a) - revisionOf(b));
  return [...new Map(oldestFirst.map((each) => [JSON.stringify([each.namespace, each.id]), each])).values()];
}

/**
 * Two workflows clash if they have the same namespace, id and revision, unless `isSame` says that they are one.
 * Returns a function to call with each workflow in turn, which returns the earlier one that it clashes with, if any.
 */
export function clashFinder<Each extends Revisioned>(
  isSame: (first: Each, other: Each) => boolean = Object.is,
): (workflow: Each) => Each | undefined {
  const seen = new Map<string, Each>();
  return (workflow) => {
    const key = JSON.stringify([workflow.namespace, workflow.id, revisionOf(workflow)]);
    const first = seen.get(key);
    if (!first) seen.set(key, workflow);
    return first && !isSame(first, workflow) ? first : undefined;
  };
}
