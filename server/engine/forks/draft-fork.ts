import { unknownExecution } from "../../../sdk/model/errors.js";
import { textOf } from "../../payloads/payload.js";
import type { ExecutionDetail } from "../../store/executions.js";
import type { NewFork } from "../../store/forks.js";
import type { Fork } from "../../store/schema.js";
import type { Admission } from "../admission/admission.js";
import { ancestorIdsOf } from "../admission/recursion.js";
import { firstOf, rootOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { EMPTY_INPUT } from "../base/user-data.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { mayUndo } from "../catalog/descendants.js";
import { requireCurrent } from "../catalog/workflows.js";
import { readInputs } from "../journal/inputs.js";
import { addKeyAndTags, blankExecution, checkedExecution } from "../starts/new-execution.js";
import { isPlainRestart } from "./fork-plan.js";

export interface DraftDeps extends Pick<Services, "clock" | "newId" | "settings" | "reads"> {
  readonly catalog: Catalog;
  readonly admission: Admission;
}

export interface ForkRequest {
  readonly origin: ExecutionDetail;
  readonly fork: Fork;
  /** The engine asked, not a caller, so it queues rather than being refused a slot. */
  readonly isAutomatic?: boolean;
  /** The parent that a child continues under, if not its own. */
  readonly parentId?: string;
  /** A digest. */
  readonly idempotencyKey?: string | null;
}

/** A fork whose row is ready, but which has yet to be checked under its origin's lock. */
export interface ForkDraft extends ForkRequest {
  /** The origin's. */
  readonly id: string;
  /** The origin's. */
  readonly workflow: CompiledWorkflow;
  readonly created: NewFork;
  /** The fork's own. */
  readonly target: CompiledWorkflow;
  readonly isLimited: boolean;
  /** It keeps nothing of its origin's work, and some of that may have to be undone before it begins. */
  readonly mayAwaitUndo: boolean;
}

/** A plain restart checks the input again, since it runs on the current version. */
async function rowForRestart(
  deps: DraftDeps,
  workflow: CompiledWorkflow,
  originId: string,
): Promise<NewFork> {
  const stored = await deps.reads.withInput(originId);
  if (!stored) throw unknownExecution(originId);
  const { sent } = await readInputs(deps.reads, stored);
  const execution = await checkedExecution(deps, workflow, stored.inputOmitted ? undefined : textOf(sent));
  execution.key = stored.key;
  addKeyAndTags(deps, workflow, execution, { over: stored.tags });
  return execution;
}

/** `isAwaited` says that a parent wants the outcome, so that even a restart takes the origin's place. */
export async function draftFork(
  deps: DraftDeps,
  request: ForkRequest,
  isAwaited = false,
): Promise<ForkDraft> {
  const { origin, fork, parentId } = request;
  const started = await deps.catalog.of(origin);
  const workflow = isPlainRestart(fork) ? await requireCurrent(deps, origin) : started;
  const { concurrencyKey, concurrencyLimit, inputOmitted, key, keyId, tags } = origin;
  const { priority, metadata, depth, startedBy, tokenSubject, traceContext } = origin;
  const created: NewFork = {
    ...(isPlainRestart(fork)
      ? await rowForRestart(deps, workflow, origin.id)
      : {
          ...blankExecution(deps, workflow, EMPTY_INPUT),
          input: null,
          layout: origin.layout,
          concurrencyKey,
          concurrencyLimit,
          inputOmitted,
          key,
          keyId,
          tags,
        }),
    priority,
    metadata,
    depth,
    startedBy,
    tokenSubject,
    traceContext,
    idempotencyKey: request.idempotencyKey ?? null,
    fork,
    originId: origin.id,
    awaitsForkCopy: true,
  };
  if (fork.kind !== "restart" || isAwaited) {
    created.firstId = firstOf(origin);
    created.isDetached = parentId === undefined && origin.isDetached;
    created.parentId = parentId ?? origin.parentId;
  }
  if (created.parentId !== null) {
    const parent = await deps.reads.detail(created.parentId);
    created.rootId = parent ? rootOf(parent) : origin.rootId;
    if (parent?.paused) created.paused = "UNCHECKED";
    created.ancestorIds = await ancestorIdsOf(deps, workflow, parent);
  }
  const isLimited =
    created.parentId === null
      ? deps.admission.appliesTo(workflow.plan.definition)
      : created.concurrencyKey !== null;
  const mayAwaitUndo =
    isPlainRestart(fork) && (origin.undoId !== null || (await mayUndo(deps.catalog, started)));
  return { ...request, id: origin.id, workflow: started, created, target: workflow, isLimited, mayAwaitUndo };
}
