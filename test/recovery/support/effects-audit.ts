import type { ExecutionSummary } from "millrace/client";
import type { Effect } from "./effects.js";
import { chainsOf, groupBy } from "./repeats.js";

type Execution = Pick<ExecutionSummary, "id" | "status" | "continuedAsId" | "parentId" | "key" | "endedAt">;

interface Evidence {
  effects: readonly Effect[];
  /** All those of the business workflows, after every undo and `onEnd` has run. */
  executions: readonly Execution[];
  /** The ids that starts were given. */
  started: readonly string[];
  /** Whether a server may have gone on after it lost its lease, as one that was frozen does. */
  hasStaleServers?: boolean;
}

/** Compares the recorded effects with the executions, and returns the violations of each guarantee. */
export function auditEffects({ effects, executions, started, hasStaleServers }: Evidence) {
  const byId = new Map(executions.map((execution) => [execution.id, execution]));
  const chains = [...chainsOf(executions).values()];
  const firstIds = new Map(chains.flatMap((chain) => chain.map(({ id }) => [id, chain[0]?.id] as const)));
  const executionOf = (id: string) => byId.get(id) as Execution;

  /** The execution or, if it was aborted, the last of those that resumed it. */
  function resumed(id: string): Execution {
    const { status, continuedAsId } = executionOf(id);
    return status === "ABORTED" && continuedAsId ? resumed(continuedAsId) : executionOf(id);
  }
  function isKept(id: string): boolean {
    const { status, parentId } = resumed(id);
    return status === "SUCCESS" && (parentId === null || isKept(parentId));
  }
  function rootOf(id: string): Execution {
    const { parentId } = executionOf(id);
    return parentId ? rootOf(parentId) : executionOf(id);
  }

  // Work runs at least once, and a stale server may repeat some much later. So the order is
  // that of each effect's first record. A step that such a server begins late has to be undone, but has no place in it.
  const firsts = new Map<string, Effect & { place: number }>();
  for (const [place, effect] of effects.entries()) {
    const name = `${effect.kind} ${effect.kind === "onEnd" ? effect.executionId : effect.key}`;
    if (!firsts.has(name)) firsts.set(name, { ...effect, place });
  }
  const placeOf = (kind: Effect["kind"], key: string) => firsts.get(`${kind} ${key}`)?.place ?? Number.NaN;
  const ofKind = (wanted: Effect["kind"]) => [...firsts.values()].filter(({ kind }) => kind === wanted);
  const describe = ({ name, key, executionId }: Effect) => `${name} ${key} of ${rootOf(executionId).key}`;
  const isLate = ({ kind, executionId, at }: Effect) => {
    const { status, endedAt } = executionOf(executionId);
    const wasAborted = status === "ABORTED" || status === "CANCELLED";
    return hasStaleServers && kind === "done" && wasAborted && at > Date.parse(`${endedAt}`);
  };

  const undos = ofKind("undone");
  const undosByExecution = groupBy(undos, ({ executionId }) => executionId);
  const work = [...firsts.values()].filter(
    (effect) => (effect.kind === "done" || effect.kind === "undone") && !isLate(effect),
  );
  const startedFirsts = new Set(started.map((id) => firstIds.get(id)));

  return {
    notUndone: ofKind("done")
      .filter((step) => !isKept(step.executionId))
      .filter((step) => !(placeOf("undone", step.key) > (isLate(step) ? -1 : step.place)))
      .map(describe),

    undoneAfterSuccess: ofKind("undoing")
      .filter(({ executionId }) => isKept(executionId))
      .map(describe),

    outOfOrder: ofKind("done").flatMap((step) =>
      (step.after ?? [])
        .filter((earlier) => placeOf("undoing", earlier) < placeOf("undone", step.key))
        .map((earlier) => `The undo of ${earlier} began before ${describe(step)} was undone`),
    ),

    wrongOnEnd: executions.flatMap(({ id, status, continuedAsId }) => {
      const call = firsts.get(`onEnd ${id}`);
      if (call?.name !== (continuedAsId ? undefined : status))
        return `${id} is ${status}, and its onEnd got ${call?.name ?? "no call"}`;
      // A child that succeeded has had its `onEnd` by the time that its parent undoes it.
      const own = (status !== "SUCCESS" && undosByExecution.get(id)) || [];
      return own.some(({ place }) => place > Number(call?.place))
        ? `The onEnd of ${id} ran before its undo`
        : [];
    }),

    sharedKeys: [...groupBy(work, ({ executionId }) => `${rootOf(executionId).key}`)].flatMap(
      ([key, all]) => {
        const holders = all.map(({ executionId }) => firstIds.get(rootOf(executionId).id));
        const turns = holders.filter((holder, index) => holder !== holders[index - 1]);
        return new Set(turns).size < turns.length ? `${key} had work of ${turns.join(", then ")}` : [];
      },
    ),

    // A second successor of one execution is among these, since nothing leads to it.
    notStarted: chains.flatMap(([first]) =>
      first && !first.parentId && !startedFirsts.has(first.id) ? `${first.id} of ${first.key}` : [],
    ),
  };
}

export const NO_VIOLATIONS: ReturnType<typeof auditEffects> = {
  notUndone: [],
  undoneAfterSuccess: [],
  outOfOrder: [],
  wrongOnEnd: [],
  sharedKeys: [],
  notStarted: [],
};
