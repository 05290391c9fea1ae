import type { JsonText } from "../../../sdk/format/json.js";
import { MAX_SUB_WORKFLOW_DEPTH } from "../../../sdk/format/limits.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { changedText, type Payload, sharedIfLarge, textOf } from "../../payloads/payload.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { familyOf } from "../../store/shared-values.js";
import { ancestorIdsOf } from "../admission/recursion.js";
import { queueOfChild } from "../admission/slots.js";
import { rootOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { mayUndo } from "../catalog/descendants.js";
import { requireCurrent } from "../catalog/workflows.js";
import type { RunRecord } from "../run/run-host.js";
import type { RequestOf } from "../run/suspension.js";
import { addKeyAndTags, checkedExecution } from "../starts/new-execution.js";

interface Deps extends Pick<Services, "clock" | "newId" | "settings" | "reads"> {
  readonly catalog: Catalog;
}

/** A new child's row, and its input and the schema's output as payloads of its parent's family. */
export interface PreparedChild {
  readonly workflow: CompiledWorkflow;
  readonly row: NewExecution;
  readonly sent: Payload;
  readonly parsed: Payload | undefined;
  readonly mayUndo: boolean;
}

/** Rejects with a `MillraceError` if it cannot be started. */
export async function prepareChild(
  deps: Deps,
  parent: RunRecord,
  { workflowId, revision, input }: RequestOf<"child">,
): Promise<PreparedChild> {
  const depth = parent.depth + 1;
  if (depth > MAX_SUB_WORKFLOW_DEPTH) {
    throw new MillraceError(
      "LIMIT_REACHED",
      `Sub-workflows are nested past the limit of ${MAX_SUB_WORKFLOW_DEPTH}.`,
    );
  }
  const workflow = await requireCurrent(deps, { namespace: parent.namespace, workflowId }, revision);
  const text = textOf(input);
  const isWrapped = workflow.schemas.input === null && !text.startsWith("{");
  const sent = isWrapped ? changedText(`{"input":${text}}` as JsonText, input) : input;
  const child = await checkedExecution(deps, workflow, isWrapped ? textOf(sent) : text);
  addKeyAndTags(deps, workflow, child, { under: parent.tags });
  const parsed = child.parsedInput === null ? undefined : changedText(child.parsedInput as JsonText, sent);
  child.ancestorIds = await ancestorIdsOf(deps, workflow, parent);
  const row: NewExecution = {
    ...child,
    familyId: familyOf(parent),
    parentId: parent.id,
    // If a restart has adopted the parent, its root is no longer the one that its run began with.
    rootId: rootOf((parent.parentId !== null && (await deps.reads.detail(parent.id))) || parent),
    depth,
    priority: parent.priority,
    traceContext: parent.traceContext,
    metadata: { depth, parentExecutionId: parent.id },
    slotQueue: child.keyId === null ? queueOfChild(child) : null,
    awaits: child.keyId === null ? null : "key",
  };
  return {
    workflow,
    row,
    sent: sharedIfLarge(sent),
    parsed: parsed && sharedIfLarge(parsed),
    mayUndo: await mayUndo(deps.catalog, workflow),
  };
}
