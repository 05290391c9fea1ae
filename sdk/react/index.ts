"use client";

export { type LiveApprovals, type UseApprovalsOptions, useApprovals } from "./use-approvals.js";
export {
  type ExecutionSource,
  type LiveExecution,
  type UseExecutionOptions,
  useExecution,
} from "./use-execution.js";
