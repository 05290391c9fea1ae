import { DEFAULT_NAMESPACE } from "../../sdk/format/workflow.js";
import type { DeployedWorkflow } from "../../sdk/model/backend.js";

// The `id` of a `Workflow` is `ID`, `NAMESPACE/ID` or `NAMESPACE/ID/VERSION`. None of the parts can hold a slash.

interface Address {
  readonly workflowId?: string;
  readonly namespace?: string;
}

/**
 * A workflow that was requested by version has a different id from the current version, even while the two are equal.
 * A client's cache must keep them apart, because a deployment changes only the current version.
 */
export type ShownWorkflow = DeployedWorkflow & { readonly isPinned?: boolean };

export function uniqueWorkflowId({ id, namespace, version, isPinned }: ShownWorkflow): string {
  if (isPinned) return `${namespace}/${id}/${version}`;
  return namespace === DEFAULT_NAMESPACE ? id : `${namespace}/${id}`;
}

/** The parts of a unique id, unless it is a plain one or contradicts the `namespace` beside it. */
export function partsOfWorkflowId({
  workflowId,
  namespace,
}: Address): (Required<Address> & { readonly version?: string }) | undefined {
  const [, own, id, version] = workflowId?.match(/^([^/]+)\/([^/]+)(?:\/([^/]+))?$/) ?? [];
  if (own === undefined || id === undefined || own !== (namespace ?? own)) return undefined;
  return { namespace: own, workflowId: id, version };
}

/** Lets a `workflowId` argument take a workflow's unique id too. */
export function workflowAddress<Values extends Address>(values: Values): Values {
  const parts = partsOfWorkflowId(values);
  return parts ? { ...values, namespace: parts.namespace, workflowId: parts.workflowId } : values;
}
