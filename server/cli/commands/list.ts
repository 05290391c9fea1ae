import type { Client } from "../../../sdk/client/client.js";
import type { FailedAttempt } from "../../../sdk/model/attempts.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { withServer } from "../remote/connect.js";
import { readFailedAttempt } from "../remote/failed.js";
import { type FilterFlags, filterOf } from "../remote/filter.js";
import { firstItems } from "../remote/first-items.js";
import type { TargetFlags } from "../remote/target.js";
import { formatAttempt } from "../terminal/attempts.js";
import { printListing } from "../terminal/listing.js";
import { note, oneLine } from "../terminal/output.js";
import { paintExecutionStatus } from "../terminal/statuses.js";
import { formatTable, type Row } from "../terminal/table.js";
import { formatSpan, formatTime, nameOf } from "../terminal/wording.js";

export interface ListFlags extends TargetFlags, FilterFlags {
  readonly explain?: boolean;
  readonly limit: number;
}

interface Listed extends ExecutionSummary {
  /** Only with `--explain`. */
  readonly failedAttempt?: FailedAttempt | null;
}

export function list(key: string | undefined, flags: ListFlags): Promise<void> {
  const { byKey, workflow = byKey, executionKey = key, explain, limit, json } = flags;
  if ((key === undefined) !== (byKey === undefined)) {
    throw new Error("Give a key together with its workflow: millrace list --by-key WORKFLOW KEY");
  }
  const filter = filterOf({ ...flags, workflow, executionKey });
  return withServer(flags, async (client) => {
    const found = await firstItems(limit, (page) => client.executions({ ...filter, ...page }));
    const items = explain ? await withFailedAttempts(client, found.items) : found.items;
    await printListing({ ...found, items, noun: "executions", first: "newest", format: formatList }, json);
    if (!json && items.some(({ held }) => held)) note('"millrace show ID" says why an execution is held.');
  });
}

async function withFailedAttempts(
  client: Client,
  executions: readonly ExecutionSummary[],
): Promise<Listed[]> {
  const listed: Listed[] = [];
  for (const execution of executions)
    listed.push({
      ...execution,
      failedAttempt: await readFailedAttempt(client.get(execution.id), execution),
    });
  return listed;
}

function formatList(executions: readonly Listed[]): string {
  const hasKeys = executions.some(({ key }) => key !== null);
  const table = formatTable([
    ["ID", "WORKFLOW", ...(hasKeys ? ["KEY"] : []), "STATUS", "CREATED", "TOOK", "NOTE"],
    ...executions.map((execution) => rowOf(execution, hasKeys)),
  ]);
  const explanations = executions.flatMap(({ id, failedAttempt }) =>
    failedAttempt ? `Execution ${id}\n${formatAttempt(failedAttempt)}` : [],
  );
  return [table, ...explanations].join("\n\n");
}

function rowOf(execution: ExecutionSummary, hasKeys: boolean): Row {
  const { id, workflowId, namespace, key, createdAt, endedAt, continuedAsId, error, undo } = execution;
  return [
    id,
    oneLine(nameOf({ id: workflowId, namespace })),
    ...(hasKeys ? [oneLine(key ?? "").slice(0, 60)] : []),
    paintExecutionStatus(execution, process.stdout) + (undo ? ` (undo ${undo.status})` : ""),
    formatTime(createdAt),
    endedAt ? formatSpan(createdAt, endedAt) : "",
    continuedAsId ? `continued as ${continuedAsId}` : oneLine(error?.message ?? "").slice(0, 60),
  ];
}
