import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { BulkCommand, BulkOperation } from "../../../sdk/model/bulk.js";
import { oneLine } from "./output.js";
import { count, formatNumber } from "./wording.js";

const BULK_VERBS: Readonly<Record<BulkCommand, { readonly base: string; readonly past: string }>> = {
  retryAll: { base: "retry", past: "retried" },
  resumeAll: { base: "resume", past: "resumed" },
  cancelAll: { base: "cancel", past: "cancelled" },
  upgradeAll: { base: "upgrade", past: "upgraded" },
  erase: { base: "erase", past: "erased" },
};

const BAR_WIDTH = 24;

/** `retry 300 executions`, with their namespaces if any is not the default one. */
export function describeTask({ command, total, namespaces }: BulkOperation): string {
  const isElsewhere = namespaces.some((namespace) => namespace !== DEFAULT_NAMESPACE);
  const where = isElsewhere ? ` in ${oneLine(namespaces.join(", "))}` : "";
  return `${BULK_VERBS[command].base} ${count(total, "execution")}${where}`;
}

/** `280 of 300 retried, 2 skipped, 1 refused`. */
export function describeCounts({ command, total, done, skipped, refused }: BulkOperation): string {
  const others = Object.entries({ skipped, refused }).filter(([, amount]) => amount > 0);
  return [
    `${formatNumber(done)} of ${formatNumber(total)} ${BULK_VERBS[command].past}`,
    ...others.map(([outcome, amount]) => `${formatNumber(amount)} ${outcome}`),
  ].join(", ");
}

export function progressBar(operation: BulkOperation): string {
  const { total, done, skipped, refused } = operation;
  const share = total === 0 ? 1 : (done + skipped + refused) / total;
  const bar = "#".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "-");
  return `[${bar}] ${Math.floor(share * 100)}%  ${describeCounts(operation)}`;
}
