import { useCallback, useEffect, useMemo, useSyncExternalStore } from "react";
import type { Approval, ApprovalFilter, ApprovalSource, WorkflowTypes } from "../client/index.js";
import { type ApprovalItem, ApprovalItems } from "./approval-items.js";
import { useLatest } from "./use-latest.js";

/** The filter applies when the source is a client. A workflow as the source returns only its own approvals. */
export interface UseApprovalsOptions extends ApprovalFilter {
  /** How many to return. The default is 100. */
  readonly first?: number;
}

export interface LiveApprovals<Types extends WorkflowTypes> {
  /**
   * The list to show to a person. An item keeps its place after its wait has closed, and says how it closed. New ones
   * come last. Undefined until the server has answered.
   */
  readonly items: readonly ApprovalItem<Types>[] | undefined;
  /** Removes the closed items. */
  readonly clearClosed: () => void;
  /** Whether `items` has so many closed ones that it takes no more until they are removed. */
  readonly isFull: boolean;
  /** Only the open waits, oldest first. Undefined until the server has answered. */
  readonly approvals: readonly Approval<Types>[] | undefined;
  /** Whether more are open than are shown. */
  readonly hasMore: boolean;
  readonly error: Error | undefined;
}

/** The open waits of one workflow or, untyped, of a whole server, kept current while the component is shown. */
export function useApprovals<Types extends WorkflowTypes = WorkflowTypes>(
  source: ApprovalSource<Types, ApprovalFilter>,
  { first, namespace, workflowId, executionId, nodeId }: UseApprovalsOptions = {},
): LiveApprovals<Types> {
  const open = useCallback(
    (abortSignal: AbortSignal) =>
      source.watchApprovals({ first, namespace, workflowId, executionId, nodeId, abortSignal }),
    [source, first, namespace, workflowId, executionId, nodeId],
  );
  const { value: page, error } = useLatest(open);
  const approvals = useMemo(() => page?.edges.map(({ node }) => node), [page]);

  // Another filter begins a new list, and another `first` does not.
  const tracked = useMemo(() => new ApprovalItems(), [source, namespace, workflowId, executionId, nodeId]);
  const { items, isFull } = useSyncExternalStore(tracked.subscribe, tracked.list, tracked.list);
  useEffect(() => approvals && tracked.update(approvals as unknown as Approval[]), [tracked, approvals]);

  return {
    items: items as LiveApprovals<Types>["items"],
    clearClosed: tracked.clearClosed,
    isFull,
    approvals,
    hasMore: page?.hasNextPage ?? false,
    error,
  };
}
