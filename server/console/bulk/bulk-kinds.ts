import { CircleArrowUp, CircleStop, Eraser, type LucideIcon, RefreshCw, StepForward } from "lucide-react";
import type { BulkCommand } from "millrace/client";

interface BulkKind {
  readonly verb: string;
  readonly icon: LucideIcon;
  /** Completes "3 executions will be …". */
  readonly participle: string;
}

export const BULK_KINDS: Readonly<Record<BulkCommand, BulkKind>> = {
  retryAll: { verb: "Retry", icon: RefreshCw, participle: "retried" },
  resumeAll: { verb: "Resume", icon: StepForward, participle: "resumed" },
  cancelAll: { verb: "Cancel", icon: CircleStop, participle: "cancelled" },
  upgradeAll: { verb: "Upgrade", icon: CircleArrowUp, participle: "upgraded" },
  erase: { verb: "Erase", icon: Eraser, participle: "erased" },
};
