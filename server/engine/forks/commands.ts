import { quote } from "../../../sdk/format/problem.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { awaitsResume, isUnfinished } from "../../../sdk/model/lifecycle.js";
import { insertCommands } from "../../store/commands.js";
import type { ExecutionDetail } from "../../store/executions.js";
import type { Fork } from "../../store/schema.js";
import { commandRows } from "../base/command-rows.js";
import { requireExecution, summaryOf } from "../base/executions.js";
import { awaitCancelled, type CancelDeps } from "../cancellation/cancel.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { requireCurrent, requireNodeOf } from "../catalog/workflows.js";
import { type ForkDeps, insertDrafts, OriginMoved } from "./create-forks.js";
import { draftFork } from "./draft-fork.js";
import { failedAncestors } from "./failed-ancestors.js";

type Deps = ForkDeps & CancelDeps;
interface ForkCommand {
  readonly name: "restart" | "retryNode" | "resume";
  readonly sender: Sender | undefined;
  /** Its arguments, for the record of commands. */
  readonly details: object;
  forkOf(origin: ExecutionDetail, workflow: CompiledWorkflow): Fork | Promise<Fork>;
}

/** A caller's fork. The ancestors that failed because of this execution are retried with it, all or none. */
async function tryFork(
  deps: Deps,
  id: string,
  { name, sender, details, forkOf }: ForkCommand,
): Promise<ExecutionSummary> {
  const origin = await deps.reads.detail(id);
  if (!origin) throw unknownExecution(id);
  // A workflow that was removed starts nothing more.
  await requireCurrent(deps, origin);
  const fork = await forkOf(origin, await deps.catalog.of(origin));
  const ancestors = await failedAncestors(deps, origin);
  const isAwaited =
    ancestors.length > 0 || (origin.parentId !== null && isUnfinished(origin) && !origin.cancelRequested);
  const drafts = await Promise.all([
    draftFork(deps, { origin, fork }, isAwaited),
    ...ancestors.map((ancestor) => draftFork(deps, { origin: ancestor, fork: { kind: "retry" } })),
  ]);
  for (const [index, { created }] of drafts.entries())
    created.parentId = drafts[index + 1]?.created.id ?? created.parentId;
  await insertDrafts(deps, drafts, async (tx, refusals) => {
    const refusal = refusals.find(Boolean);
    if (refusal) throw refusal;
    const commands = drafts.flatMap(({ origin: target, created }) =>
      target === origin
        ? commandRows(deps, sender, name, target, { ...details, createdId: created.id })
        : commandRows(deps, sender, "retryNode", target, { withChildId: id, createdId: created.id }),
    );
    await insertCommands(tx, commands);
  });
  const stopping = drafts.filter(
    (each) => each.origin.endedAt === null || (each.fork.kind === "restart" && isUnfinished(each.origin)),
  );
  if (stopping.length > 0)
    await awaitCancelled(
      deps,
      stopping.map((each) => each.id),
    );
  return summaryOf(await requireExecution(deps, drafts[0].created.id));
}

function forkOnCommand(deps: Deps, id: string, command: ForkCommand): Promise<ExecutionSummary> {
  return tryFork(deps, id, command).catch((error: unknown) => {
    if (error instanceof OriginMoved) return forkOnCommand(deps, id, command);
    throw error;
  });
}

export function restart(
  deps: Deps,
  id: string,
  fromNodeId?: string,
  sender?: Sender,
): Promise<ExecutionSummary> {
  return forkOnCommand(deps, id, {
    name: "restart",
    sender,
    details: { fromNodeId },
    forkOf: async (_, workflow) => ({
      kind: "restart",
      node: fromNodeId === undefined ? undefined : (await requireNodeOf(deps, workflow, fromNodeId)).index,
    }),
  });
}

export function retryNode(
  deps: Deps,
  id: string,
  nodeId: string,
  sender?: Sender,
): Promise<ExecutionSummary> {
  return forkOnCommand(deps, id, {
    name: "retryNode",
    sender,
    details: { nodeId },
    forkOf: async (_, workflow) => ({
      kind: "retry",
      node: (await requireNodeOf(deps, workflow, nodeId)).index,
    }),
  });
}

export function resume(
  deps: Deps,
  id: string,
  onStartedVersion?: boolean,
  sender?: Sender,
): Promise<ExecutionSummary> {
  return forkOnCommand(deps, id, {
    name: "resume",
    sender,
    details: { onStartedVersion },
    forkOf({ namespace, workflowId, version, status, continuedAsId }) {
      const current = deps.catalog.current({ namespace, workflowId })?.version;
      if (awaitsResume({ status, continuedAsId }) && current !== version && !onStartedVersion) {
        const message = `Workflow ${quote(workflowId)} has changed from version ${version} to ${current} since this started. Resume with onStartedVersion, or restart.`;
        throw new MillraceError("DEFINITION_CHANGED", message);
      }
      return { kind: "resume" };
    },
  });
}
