import { useCallback, useMemo } from "react";
import type { Approval, ApprovalFilter, ApprovalSource, WorkflowTypes } from "../client/index.js";
import { useLatest } from "./use-latest.js";

/** The filter applies when the source is a client. A workflow as the source returns only its own approvals. */
export interface UseApprovalsOptions extends ApprovalFilter {
  /** How many to return. The default is 100. */
  readonly first?: number;
}

export interface LiveApprovals<Types extends WorkflowTypes> {
  /** Oldest first. Undefined until the server has answered. */
  readonly approvals: readonly Approval<Types>[] | undefined;
  /** Whether more are open than are shown. */
  readonly hasMore: boolean;
  readonly error: Error | undefined;
}

/** The open waits of one workflow or, untyped, of a whole server, kept current while the component is shown. */
export function useApprovals<Types extends WorkflowTypes = WorkflowTypes>(
  source: ApprovalSource<Types, ApprovalFilter>,
  { first, namespace, workflowId, executionId }: UseApprovalsOptions = {},
): LiveApprovals<Types> {
  const open = useCallback(
    (abortSignal: AbortSignal) =>
      source.watchApprovals({ first, namespace, workflowId, executionId, abortSignal }),
    [source, first, namespace, workflowId, executionId],
  );
  const { value: page, error } = useLatest(open);
  const approvals = useMemo(() => page?.edges.map(({ node }) => node), [page]);
  return { approvals, hasMore: page?.hasNextPage ?? false, error };
}
