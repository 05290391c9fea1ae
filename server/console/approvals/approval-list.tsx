import type { Approval, ApprovalFilter } from "millrace/client";
import { useApprovals } from "millrace/react";
import { type ReactNode, useState } from "react";
import { client } from "../app/server.js";
import { Loaded } from "../ui/states.js";
import { ApprovalCard } from "./approval-card.js";

const LARGEST_PAGE = 1000;

interface ApprovalListProps {
  /** Give the list a new `key` when this changes. */
  filter: ApprovalFilter;
  /** How many to show at first. */
  size: number;
  empty?: ReactNode;
  /** Goes into each card's header. */
  aside?: (approval: Approval) => ReactNode;
}

/** The open waits, oldest first and live. */
export function ApprovalList({ filter, size, empty, aside }: ApprovalListProps): ReactNode {
  // The shorter list stays until the longer one comes, and with it what was typed into its forms.
  const [{ first, before }, setLength] = useState<{ first: number; before?: readonly Approval[] }>({
    first: size,
  });
  const { approvals = before, hasMore, error } = useApprovals(client, { ...filter, first });
  return (
    <Loaded reading={{ value: approvals, error }}>
      {(approvals) => (
        <>
          {approvals.length === 0 && empty}
          {approvals.map((approval) => (
            <ApprovalCard key={`${approval.executionId} ${approval.id}`} approval={approval}>
              {aside?.(approval)}
            </ApprovalCard>
          ))}
          {hasMore && first >= LARGEST_PAGE && <p className="muted">More appear as these are answered.</p>}
          {hasMore && first < LARGEST_PAGE && (
            <button
              type="button"
              className="button"
              onClick={() => setLength({ first: Math.min(first * 2, LARGEST_PAGE), before: approvals })}
            >
              Show more
            </button>
          )}
        </>
      )}
    </Loaded>
  );
}
