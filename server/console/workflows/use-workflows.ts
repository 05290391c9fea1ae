import type { DeployedWorkflow } from "millrace/client";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { WorkflowAddress } from "../app/routes.js";
import { client } from "../app/server.js";
import { type Reading, useRead } from "../app/use-read.js";

// Workflows change when they are deployed, as on each save under `millrace dev`.
const REREAD_MS = 5000;

export function addressOf({ namespace, id }: DeployedWorkflow): WorkflowAddress {
  return { namespace, workflowId: id };
}

export function nameOf({ namespace, workflowId }: WorkflowAddress): string {
  return namespace === DEFAULT_NAMESPACE ? workflowId : `${namespace}/${workflowId}`;
}

export function useWorkflows(): Reading<DeployedWorkflow[]> {
  return useRead(["workflows"], () => client.listWorkflows(), { everyMs: REREAD_MS });
}

/** Without the definitions, which are most of what `useWorkflows` reads. */
export function useWorkflowAddresses(): readonly WorkflowAddress[] {
  const { value } = useRead(
    ["workflow addresses"],
    () => client.request<{ workflows: WorkflowAddress[] }>("{ workflows { namespace workflowId } }"),
    { everyMs: REREAD_MS },
  );
  return value?.workflows ?? [];
}

/** One version or, without `version`, whichever is current. */
export function useWorkflow(
  { namespace, workflowId }: WorkflowAddress,
  version?: string,
): Reading<DeployedWorkflow | null> {
  return useRead(
    ["workflow", namespace, workflowId, version],
    () => client.findWorkflow(workflowId, { namespace, version }),
    { everyMs: REREAD_MS, isFinal: () => version !== undefined, keepsPrevious: true },
  );
}
