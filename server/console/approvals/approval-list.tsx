import type { Approval, ApprovalFilter } from "millrace/client";
import { useApprovals } from "millrace/react";
import type { ReactNode } from "react";
import { LARGEST_PAGE } from "../../../sdk/model/paging.js";
import { useKept } from "../app/kept.js";
import { client } from "../app/server.js";
import { formatCount } from "../ui/numbers.js";
import { Loaded } from "../ui/states.js";
import { ApprovalCard } from "./approval-card.js";

interface ApprovalListProps {
  filter: ApprovalFilter;
  /** How many to show at first. */
  size: number;
  empty?: ReactNode;
  /** Goes into each card's header. */
  aside?: (approval: Approval) => ReactNode;
}

/** Waits, oldest first and live. A card keeps its place until the person clears the closed ones. */
export function ApprovalList({ filter, size, empty, aside }: ApprovalListProps): ReactNode {
  const [first, setFirst] = useKept(["approvals shown", filter], size);
  const { items, clearClosed, isFull, hasMore, error } = useApprovals(client, { ...filter, first });
  return (
    <Loaded reading={{ value: items, error }}>
      {(shown) => {
        if (shown.length === 0) return empty;
        const open = shown.filter(({ outcome }) => !outcome).length;
        return (
          <div className="stack approvals">
            <div className="list-bar">
              <span className="muted truncated">
                {isFull ? "Clear the closed to see more" : `${formatCount(open)}${hasMore ? "+" : ""} open`}
              </span>
              <button
                type="button"
                className="button small"
                data-unavailable={!hasMore || first >= LARGEST_PAGE}
                onClick={() => setFirst(Math.min(first * 2, LARGEST_PAGE))}
              >
                Show more
              </button>
              <button
                type="button"
                className="button small"
                data-unavailable={open === shown.length}
                onClick={clearClosed}
              >
                Clear closed
              </button>
            </div>
            {shown.map((item) => (
              <ApprovalCard key={item.key} item={item}>
                {aside?.(item)}
              </ApprovalCard>
            ))}
            {hasMore && <p className="muted">More are waiting.</p>}
          </div>
        );
      }}
    </Loaded>
  );
}
