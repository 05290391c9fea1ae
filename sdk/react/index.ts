"use client";

export type { ApprovalItem, SentAnswer } from "./approval-items.js";
export type { ExecutionSource } from "./follow-execution.js";
export type { CommandStatus } from "./intents.js";
export { type LiveApprovals, type UseApprovalsOptions, useApprovals } from "./use-approvals.js";
export { type LiveCommand, type UseCommandOptions, useCommand } from "./use-command.js";
export {
  type LiveExecution,
  type UseExecutionOptions,
  useExecution,
} from "./use-execution.js";
