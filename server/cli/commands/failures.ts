import type { FailureGroup } from "../../../sdk/model/statistics.js";
import { type RemoteFlags, withServer } from "../remote/connect.js";
import { type FilterFlags, filterOf } from "../remote/filter.js";
import { printListing } from "../terminal/listing.js";
import { oneLine } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";
import { formatNumber, formatTime, nameOf } from "../terminal/wording.js";

export interface FailuresFlags extends RemoteFlags, FilterFlags {
  readonly limit: number;
}

export function failures(flags: FailuresFlags): Promise<void> {
  const { limit, json } = flags;
  const filter = filterOf(flags);
  return withServer(flags, async (client) => {
    const groups = await client.failures({ ...filter, first: limit + 1 });
    const found = { items: groups.slice(0, limit), hasMore: groups.length > limit };
    await printListing({ ...found, noun: "failures", first: "most frequent", format: formatGroups }, json);
  });
}

function formatGroups(groups: readonly FailureGroup[]): string {
  const rows = groups.map(({ count, namespace, workflowId, nodeId, lastAt, executionId, error }) => [
    formatNumber(count),
    oneLine(nameOf({ id: workflowId, namespace })),
    oneLine(nodeId ?? ""),
    formatTime(lastAt),
    executionId,
    oneLine(error),
  ]);
  return formatTable([["COUNT", "WORKFLOW", "NODE", "LAST", "NEWEST", "ERROR"], ...rows]);
}
