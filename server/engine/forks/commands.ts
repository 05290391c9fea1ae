import { quote } from "../../../sdk/format/problem.js";
import type { RedoOptions, RestartOptions } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { awaitsResume, isUnfinished } from "../../../sdk/model/lifecycle.js";
import { insertCommands } from "../../store/commands.js";
import { digest } from "../../store/digest.js";
import type { ExecutionDetail } from "../../store/executions.js";
import type { Fork } from "../../store/schema.js";
import { commandRows } from "../base/command-rows.js";
import { requireExecution, summaryOf } from "../base/executions.js";
import { digestOfKey } from "../base/user-data.js";
import { awaitCancelled, type CancelDeps } from "../cancellation/cancel.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { requireCurrent, requireNodeOf } from "../catalog/workflows.js";
import { type ForkDeps, insertDrafts, OriginMoved } from "./create-forks.js";
import { draftFork, type ForkDraft } from "./draft-fork.js";
import { failedAncestors, wasRestarted } from "./failed-ancestors.js";
import { redoFork } from "./redo.js";

type Deps = ForkDeps & CancelDeps;
interface ForkCommand {
  readonly name: "restart" | "retryNode" | "redoFailed" | "resume";
  readonly sender: Sender | undefined;
  /** Its arguments, for the record of commands. */
  readonly details: object;
  /** A digest. */
  readonly idempotencyKey?: string | null;
  /** Nobody has chosen this one execution, so it is refused if a restart, a later start or its parent has dealt with its failure. */
  readonly isBulk?: boolean;
  forkOf(origin: ExecutionDetail, workflow: CompiledWorkflow): Fork | Promise<Fork>;
}

async function parentRefusal(deps: Deps, parentId: string): Promise<MillraceError> {
  const parent = await deps.reads.execution(parentId);
  return parent?.continuedAsId && parent.status !== "SUCCESS"
    ? new MillraceError(
        "ALREADY_RETRIED",
        `Its parent has been continued already, as ${parent.continuedAsId}.`,
      )
    : new MillraceError(
        "HAS_PARENT",
        `Its parent, ${parentId}, has dealt with its failure. To retry it all the same, retry it by itself.`,
      );
}

const isAwaitedByParent = (execution: ExecutionDetail): boolean =>
  execution.parentId !== null && isUnfinished(execution) && !execution.cancelRequested;

/** A caller's fork. The ancestors that failed because of this execution are retried with it, all or none. */
async function tryFork(
  deps: Deps,
  id: string,
  { name, sender, details, idempotencyKey, isBulk, forkOf }: ForkCommand,
): Promise<ExecutionSummary> {
  const origin = await deps.reads.detail(id);
  if (!origin) throw unknownExecution(id);
  // A workflow that was removed starts nothing more.
  await requireCurrent(deps, origin);
  const fork = await forkOf(origin, await deps.catalog.of(origin));
  const ancestors = await failedAncestors(deps, origin);
  if (isBulk && origin.continuedAsId === null) {
    if (await wasRestarted(deps, origin))
      throw new MillraceError("ALREADY_RETRIED", "It has been restarted.");
    const key = origin.parentId === null && origin.keyId !== null && (await deps.reads.key(origin.keyId));
    if (key && key.latestId !== id && key.holders.length === 0)
      throw new MillraceError("ALREADY_RETRIED", "A later execution with its key has ended.");
    if (origin.parentId !== null && ancestors.length === 0) throw await parentRefusal(deps, origin.parentId);
  }
  const isAwaited = ancestors.length > 0 || isAwaitedByParent(origin);
  const drafts = await Promise.all([
    draftFork(deps, { origin, fork, idempotencyKey }, isAwaited),
    ...ancestors.map((ancestor) => draftFork(deps, { origin: ancestor, fork: { kind: "retry" } })),
  ]);
  const top = drafts.at(-1) as ForkDraft;
  top.created.isDetached ||= top.created.parentId !== null && !isAwaitedByParent(top.origin);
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

export async function restart(
  deps: Deps,
  id: string,
  fromNodeId?: string,
  options: RestartOptions = {},
  sender?: Sender,
): Promise<ExecutionSummary> {
  const given = digestOfKey(options.idempotencyKey);
  const idempotencyKey = given && digest(["restart", id, given]);
  const findEarlier = async (): Promise<ExecutionSummary | undefined> => {
    if (idempotencyKey === null) return undefined;
    const { namespace, workflowId } = await requireExecution(deps, id);
    const earlier = await deps.reads.byIdempotencyKey({ namespace, workflowId, idempotencyKey });
    return earlier && summaryOf(earlier);
  };
  const command: ForkCommand = {
    name: "restart",
    sender,
    details: { fromNodeId },
    idempotencyKey,
    forkOf: async (_, workflow) => ({
      kind: "restart",
      node: fromNodeId === undefined ? undefined : (await requireNodeOf(deps, workflow, fromNodeId)).index,
    }),
  };
  return (
    (await findEarlier()) ??
    forkOnCommand(deps, id, command).catch(
      async (error: unknown) => (await findEarlier()) ?? Promise.reject(error),
    )
  );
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

/** Retries an execution from wherever it failed, for `retryAll`. */
export function retry(deps: Deps, id: string, sender?: Sender): Promise<ExecutionSummary> {
  return forkOnCommand(deps, id, {
    name: "retryNode",
    sender,
    details: {},
    isBulk: true,
    forkOf: ({ error }, { plan }) => ({
      kind: "retry",
      node: plan.order.find((node) => node.id === error?.nodeId)?.index,
    }),
  });
}

export function redoFailed(
  deps: Deps,
  id: string,
  nodeId: string,
  options: RedoOptions = {},
  sender?: Sender,
): Promise<ExecutionSummary> {
  return forkOnCommand(deps, id, {
    name: "redoFailed",
    sender,
    details: { nodeId, runAgain: options.runAgain },
    async forkOf(origin, workflow) {
      // Cleanup would take a success with a successor for one that has continued as new, and not run its `onEnd`.
      if (origin.needsCleanup) {
        await deps.cleanup.request();
        if (origin.status === "SUCCESS" && (await deps.reads.detail(id))?.needsCleanup)
          throw new MillraceError("UNAVAILABLE", `Execution ${id} has only just ended. Try again.`);
      }
      return redoFork(deps, origin, workflow, nodeId, options);
    },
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
