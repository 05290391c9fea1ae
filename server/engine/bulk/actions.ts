import type { BulkCommand, BulkCommandOptions } from "../../../sdk/model/bulk.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { FAILED_STATUSES, isUnfinished, LIVE_STATUSES } from "../../../sdk/model/lifecycle.js";
import { isLinePending } from "../../store/bulk.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { Match, Search } from "../../store/search.js";
import { firstOf, latestOf } from "../base/executions.js";
import { type CancelDeps, sendCancel } from "../cancellation/cancel.js";
import { resume, retry } from "../forks/commands.js";
import type { ForkDeps } from "../forks/create-forks.js";
import type { MoverDeps } from "../moves/mover.js";
import { upgradeIfAtRest } from "../moves/upgrade.js";
import { eraseTree } from "./erase.js";

export type ActionDeps = ForkDeps & CancelDeps & MoverDeps;

/** `postponed` means that it is to be tried again. A refusal is thrown. */
export type ItemOutcome = "done" | "skipped" | "postponed";

interface ItemOrigin {
  readonly operationId: string;
  readonly sender: Sender | undefined;
}

interface BulkAction<Options> {
  /** What an execution must be besides matching the filter. */
  readonly wants: Pick<Search, "status" | "continued">;
  needs?(deps: ActionDeps, match: Match, options: Options): boolean;
  /** It must do no harm to run it twice, as after a crash. */
  run(deps: ActionDeps, id: string, options: Options, origin: ItemOrigin): Promise<ItemOutcome>;
}

function isOutdated(
  { catalog: { stored } }: ActionDeps,
  execution: Pick<Match, "namespace" | "workflowId" | "definitionId">,
  { from }: BulkCommandOptions["upgradeAll"],
): boolean {
  const target = from === undefined ? stored.targetOf(execution.definitionId) : stored.current(execution);
  return target?.id !== execution.definitionId;
}

/** If a child were cancelled before an ancestor that is to be, that would take it for a failure and go on. */
async function leftToAncestor(
  deps: ActionDeps,
  operationId: string,
  { parentId }: ExecutionRow,
): Promise<ItemOutcome | undefined> {
  if (parentId === null || !(await deps.reads.execution(parentId))) return undefined;
  const parent = await deps.reads.detail((await latestOf(deps, parentId)).id);
  if (!parent) return undefined;
  if (await isLinePending(deps.db, operationId, firstOf(parent))) return "postponed";
  return parent.cancelRequested || parent.status === "CANCELLED"
    ? "skipped"
    : leftToAncestor(deps, operationId, parent);
}

export const BULK_ACTIONS: { readonly [Command in BulkCommand]: BulkAction<BulkCommandOptions[Command]> } = {
  retryAll: {
    wants: { status: FAILED_STATUSES, continued: false },
    run: (deps, id, _, { sender }) => retry(deps, id, sender).then(() => "done"),
  },
  resumeAll: {
    wants: { status: ["ABORTED"], continued: false },
    run: (deps, id, { onStartedVersion }, { sender }) =>
      resume(deps, id, onStartedVersion, sender).then(() => "done"),
  },
  cancelAll: {
    wants: { status: [...LIVE_STATUSES, "ABORTED"], continued: false },
    async run(deps, id, options, { operationId, sender }) {
      const latest = await latestOf(deps, id);
      if (!isUnfinished(latest)) return "skipped";
      const left = await leftToAncestor(deps, operationId, latest);
      // A retry that was made after its ancestor's cancel has not been cancelled with it.
      if (left === "postponed" || (left && (await deps.reads.detail(latest.id))?.cancelRequested))
        return left;
      return (await sendCancel(deps, latest.id, options, sender)) ? "done" : "postponed";
    },
  },
  upgradeAll: {
    wants: { status: LIVE_STATUSES },
    needs: isOutdated,
    async run(deps, id, options, { sender }) {
      await deps.catalog.catchUp();
      const latest = await latestOf(deps, id);
      if (!isUnfinished(latest) || !isOutdated(deps, latest, options)) return "skipped";
      return (await upgradeIfAtRest(deps, id, options.from, sender)) ? "done" : "postponed";
    },
  },
  erase: {
    wants: {},
    run: async (deps, id, { cancel = false }, { operationId }) =>
      (await eraseTree(deps, id, cancel, operationId)) ? "done" : "postponed",
  },
};
