import type { WorkflowTypes } from "../format/workflow.js";
import { checkOptions, START_OPTIONS } from "../model/checked-options.js";
import type { ExecutionSummary } from "../model/execution.js";
import type { ExecutionFilter } from "../model/filters.js";
import type { ExecutionHandle, StartParameters } from "../model/handle.js";
import type { KeyHandle } from "../model/key-handle.js";
import type { Page, PageRequest } from "../model/paging.js";
import type { NodeId } from "../model/typed.js";
import type { ApprovalSource } from "./approvals.js";
import type { Client } from "./client.js";

/** One workflow on a server, with its types. */
export interface WorkflowClient<Types extends WorkflowTypes = WorkflowTypes> extends ApprovalSource<Types> {
  readonly id: string;
  readonly namespace: string;
  /** Resolves once the start is stored. It starts only one execution, even if the request has to be retried. */
  start(...parameters: StartParameters<Types["input"]>): Promise<ExecutionHandle<Types>>;
  /** The handle of an execution that was started earlier. Makes no request. */
  get(executionId: string): ExecutionHandle<Types>;
  /** The handle of the latest execution with this key. Makes no request. */
  byKey(key: string | number): KeyHandle<Types>;
  /** A page of its executions, newest first. */
  executions(
    options?: Omit<ExecutionFilter, "workflowId" | "namespace" | "failedAt"> & {
      readonly failedAt?: NodeId<Types>;
    } & PageRequest,
  ): Promise<Page<ExecutionSummary>>;
  /** Pauses all its executions, with their descendants, and those that start later. */
  pause(): Promise<void>;
  unpause(): Promise<void>;
}

export function workflowClient(client: Client, workflowId: string, namespace: string): WorkflowClient {
  const own = { workflowId, namespace };
  return {
    id: workflowId,
    namespace,
    async start(input, options) {
      checkOptions("start", options, START_OPTIONS);
      return client.start(workflowId, input, { ...options, namespace });
    },
    get: client.get,
    byKey: (key) => client.byKey(workflowId, key, { namespace }),
    executions: (options) => client.executions({ ...options, ...own }),
    pause: async () => void (await client.pauseWorkflow(workflowId, { namespace })),
    unpause: async () => void (await client.unpauseWorkflow(workflowId, { namespace })),
    approvals: (options) => client.approvals({ ...options, ...own }),
    watchApprovals: (options) => client.watchApprovals({ ...options, ...own }),
  };
}
