import {
  CircleCheck,
  CircleDashed,
  CircleMinus,
  CirclePause,
  CircleSlash,
  CircleX,
  Clock,
  LoaderCircle,
  Lock,
  type LucideIcon,
  Pause,
  TimerOff,
  ZapOff,
} from "lucide-react";
import { type ExecutionStatus, type ExecutionSummary, hasEnded, type NodeStatus } from "millrace/client";
import type { ReactNode } from "react";
import { formatShortCount } from "./numbers.js";

/** A colour's meaning. An element with `data-tone` hands that colour to all inside it. */
export type Tone = "idle" | "running" | "waiting" | "success" | "failure" | "aborted";
type Status = ExecutionStatus | NodeStatus | "HELD" | "PAUSED" | "STOPPED" | "DONE";

export const STATUSES: Readonly<Record<Status, { label: string; tone: Tone; icon: LucideIcon }>> = {
  QUEUED: { label: "Queued", tone: "idle", icon: Clock },
  PENDING: { label: "Pending", tone: "idle", icon: CircleDashed },
  RUNNING: { label: "Running", tone: "running", icon: LoaderCircle },
  WAITING: { label: "Waiting", tone: "waiting", icon: CirclePause },
  SUCCESS: { label: "Succeeded", tone: "success", icon: CircleCheck },
  FAILURE: { label: "Failed", tone: "failure", icon: CircleX },
  TIMED_OUT: { label: "Timed out", tone: "failure", icon: TimerOff },
  ABORTED: { label: "Aborted", tone: "aborted", icon: ZapOff },
  CANCELLED: { label: "Cancelled", tone: "idle", icon: CircleSlash },
  SKIPPED: { label: "Skipped", tone: "idle", icon: CircleMinus },
  UPSTREAM_FAILED: { label: "Upstream failed", tone: "idle", icon: CircleSlash },
  HELD: { label: "Held", tone: "aborted", icon: Lock },
  PAUSED: { label: "Paused", tone: "aborted", icon: Pause },
  STOPPED: { label: "Stopped", tone: "idle", icon: CircleSlash },
  DONE: { label: "Done", tone: "success", icon: CircleCheck },
};

export const HELD_TONE: Tone = STATUSES.HELD.tone;

export function StatusIcon({ status }: { status: Status }): ReactNode {
  const { icon: Icon, tone } = STATUSES[status];
  return <Icon className="status-icon" data-tone={tone} />;
}

/** "Held" and "Paused" take the place of the status, which would suggest that the execution continues by itself. */
export function ExecutionBadge({
  execution: { status, held, paused },
}: {
  execution: ExecutionSummary;
}): ReactNode {
  return <StatusBadge status={held ? "HELD" : paused && !hasEnded(status) ? "PAUSED" : status} />;
}

/** Its width is fixed, so that a count which changes moves no link. */
export function Count({ count, tone }: { count: number | undefined; tone: Tone }): ReactNode {
  return (
    <span className="count" data-tone={count ? tone : "idle"}>
      {count !== undefined && formatShortCount(count)}
    </span>
  );
}

export function StatusBadge({ status }: { status: Status }): ReactNode {
  return (
    <span className="badge" data-tone={STATUSES[status].tone}>
      <StatusIcon status={status} />
      {STATUSES[status].label}
    </span>
  );
}
