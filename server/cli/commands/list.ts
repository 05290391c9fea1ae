import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import type { ExecutionFilter } from "../../../sdk/model/filters.js";
import { paginate } from "../../../sdk/model/paging.js";
import { type RemoteFlags, withServer } from "../remote/connect.js";
import { note, oneLine, print, printJsonArray } from "../terminal/output.js";
import { paintExecutionStatus } from "../terminal/statuses.js";
import { formatTable, type Row } from "../terminal/table.js";
import { formatSpan, nameOf, parseName } from "../terminal/wording.js";

export interface ListFlags extends RemoteFlags, Omit<ExecutionFilter, "workflowId" | "key"> {
  readonly workflow?: string;
  readonly limit: number;
}

export function list(flags: ListFlags): Promise<void> {
  const { workflow, namespace, status, held, limit } = flags;
  const filter = { namespace, status, held, ...(workflow && parseName(workflow)) };
  return withServer(flags, async (client) => {
    const found: ExecutionSummary[] = [];
    const pages = paginate(({ first = limit, after }) =>
      client.executions({ ...filter, first: Math.min(first, limit + 1 - found.length), after }),
    );
    for await (const execution of pages) if (found.push(execution) > limit) break;

    const shown = found.slice(0, limit);
    if (flags.json) await printJsonArray(shown);
    else if (shown.length === 0) note("There are no executions to show.");
    else
      await print(
        formatTable([["ID", "WORKFLOW", "STATUS", "CREATED", "TOOK", "NOTE"], ...shown.map(rowOf)]),
      );
    if (!flags.json && shown.some(({ held }) => held))
      note('"millrace show ID" says why an execution is held.');
    if (found.length > limit) note(`These are the newest ${limit}. Raise --limit to see more.`);
  });
}

function rowOf(execution: ExecutionSummary): Row {
  const { id, workflowId, namespace, createdAt, endedAt, continuedAsId, error } = execution;
  return [
    id,
    oneLine(nameOf({ id: workflowId, namespace })),
    paintExecutionStatus(execution, process.stdout),
    createdAt.replace(/\.\d+/, ""),
    endedAt ? formatSpan(createdAt, endedAt) : "",
    continuedAsId ? `continued as ${continuedAsId}` : oneLine(error?.message ?? "").slice(0, 60),
  ];
}
