import { setTimeout as sleep } from "node:timers/promises";
import type { JsonText } from "../../../sdk/format/json.js";
import { MAX_SUB_WORKFLOW_DEPTH } from "../../../sdk/format/limits.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { ChildPause, PauseResult } from "../../nodes/behaviour.js";
import { adoptChild, requestCancel } from "../../store/endings.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { NewExecution } from "../../store/insert-executions.js";
import type { Core } from "../core.js";
import type { ChildNews, ChildQuestion, RunRecord } from "../run/host.js";
import { readOutput } from "../views/output.js";
import { ancestorIdsOf } from "./ancestors.js";
import { forkAll } from "./forks.js";
import { checkedExecution, requireCurrent } from "./new-execution.js";
import { lineOfChild } from "./slots.js";
import { latestOf } from "./succession.js";

const LOOK_AGAIN_MS = 50;
// A child's end is timed by its own server, whose clock may be behind that of its parent's.
const CLOCK_SKEW_MS = 5000;

export async function prepareChild(
  core: Core,
  parent: RunRecord,
  { workflowId, input }: ChildPause,
): Promise<NewExecution> {
  const depth = parent.depth + 1;
  if (depth > MAX_SUB_WORKFLOW_DEPTH) {
    throw new MillraceError(
      "LIMIT_REACHED",
      `Sub-workflows are nested past the limit of ${MAX_SUB_WORKFLOW_DEPTH}.`,
    );
  }
  const program = await requireCurrent(core, parent.namespace, workflowId);
  const isWrapped = program.schemas.input === null && !input.startsWith("{");
  const child = await checkedExecution(core, program, isWrapped ? (`{"input":${input}}` as JsonText) : input);
  child.ancestorIds = await ancestorIdsOf(core, program, parent);
  return {
    ...child,
    parentId: parent.id,
    depth,
    priority: parent.priority,
    metadata: { depth, parentExecutionId: parent.id },
    queuedFor: lineOfChild(child),
  };
}

function failed(executionId: string, name: string, message: string): PauseResult {
  const failure: StoredFailure = { name, message, nodeId: null, stack: null };
  return { kind: "childFailed", executionId, failure };
}

async function answerOf(core: Core, child: ExecutionRow): Promise<PauseResult> {
  const executionId = child.id;
  if (child.status !== "SUCCESS") {
    return child.error
      ? { kind: "childFailed", executionId, failure: child.error }
      : failed(executionId, "Cancelled", "It was cancelled.");
  }
  const { maxMessageBytes } = core.settings;
  const { plan } = await core.catalog.program(child.definitionId);
  const results: JsonText[] = [];
  let bytes = 0;
  for await (const { message } of readOutput(
    core,
    executionId,
    plan.nodes.filter((node) => node.givesResults),
    0,
  )) {
    bytes += message.payload.length;
    if (bytes > maxMessageBytes) {
      return failed(
        executionId,
        "PayloadError",
        `Its results are larger than the limit of ${maxMessageBytes} bytes for one message.`,
      );
    }
    results.push(message.payload);
  }
  return { kind: "child", executionId, results };
}

export async function cancelChild(core: Core, childId: string): Promise<void> {
  const asked = await requestCancel(core.db, [(await latestOf(core, childId)).id]);
  core.worker.notice(asked);
  void core.upkeep.tidy.request();
}

async function isGoing(core: Core, id: string | null): Promise<boolean> {
  return id !== null && (await core.reads.execution(id))?.endedAt === null;
}

/**
 * Says what became of a child. One from before its parent's resume or retry is taken over first: reused if it
 * succeeded, awaited if it is open, and otherwise continued from its own checkpoints.
 */
export async function followChild(core: Core, question: ChildQuestion): Promise<ChildNews | undefined> {
  const { parentId, childId, revive, expiresAt } = question;
  const expired = expiresAt !== null && expiresAt <= core.clock.now();
  for (;;) {
    const child = await latestOf(core, childId);
    const isOwn = child.parentId === parentId && child.id !== revive;
    const isOver = child.endedAt !== null && child.status !== "ABORTED";
    // The parent cancelled it for taking too long, and its server stopped before it had recorded that.
    if (
      isOwn &&
      expired &&
      child.status === "CANCELLED" &&
      Number(child.endedAt) >= expiresAt - CLOCK_SKEW_MS
    )
      return { executionId: child.id, answer: { kind: "expired" } };
    if (child.status === "SUCCESS" || (isOwn && isOver))
      return { executionId: child.id, answer: await answerOf(core, child) };
    // A server that has yet to learn of its revoked lease must leave the child to the parent's successor.
    if ((expired || !isOwn) && !(await isGoing(core, parentId))) return undefined;
    // A child tells one parent of its end, and a restart may run beside a retry of the same origin.
    if (child.parentId !== parentId && (await isGoing(core, child.parentId))) return "taken";
    if (expired) {
      await cancelChild(core, child.id);
      return { executionId: child.id, answer: { kind: "expired" } };
    }
    if (isOwn) return undefined;
    const origin = await core.reads.detail(child.id);
    if (!origin || origin.cancelRequested) await sleep(LOOK_AGAIN_MS);
    else if (origin.endedAt === null && child.id !== revive)
      await adoptChild(core.db, { id: child.id, formerParentId: child.parentId, parentId });
    else if (origin.status !== "SUCCESS") {
      const [outcome] = await forkAll(core, [
        { origin, fork: { kind: "retry" }, parentId, isAutomatic: true },
      ]);
      if (outcome instanceof MillraceError && outcome.code !== "ALREADY_RETRIED") {
        return { executionId: child.id, answer: failed(child.id, outcome.name, outcome.message) };
      }
    }
  }
}
