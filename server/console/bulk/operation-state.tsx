import type { BulkOperation } from "millrace/client";
import type { ReactNode } from "react";
import { countOf, formatCount } from "../ui/numbers.js";
import { StatusBadge } from "../ui/status.js";
import { BULK_KINDS } from "./bulk-kinds.js";

export function titleOf({ command, total }: BulkOperation): string {
  return `${BULK_KINDS[command].verb} ${countOf(total, "execution")}`;
}

export function tallyOf({ command, done, skipped, refused }: BulkOperation): string {
  return `${formatCount(done)} ${BULK_KINDS[command].participle}, ${formatCount(skipped)} skipped, ${formatCount(refused)} refused`;
}

export function OperationBadge({ operation: { status } }: { operation: BulkOperation }): ReactNode {
  return status !== "DRY_RUN" && <StatusBadge status={status} />;
}
