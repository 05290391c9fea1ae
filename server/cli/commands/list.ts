import type { ExecutionSummary, Tags } from "../../../sdk/model/execution.js";
import type { ExecutionFilter } from "../../../sdk/model/filters.js";
import { paginate } from "../../../sdk/model/paging.js";
import { withServer } from "../remote/connect.js";
import type { TargetFlags } from "../remote/target.js";
import { note, oneLine, print, printJsonArray } from "../terminal/output.js";
import { paintExecutionStatus } from "../terminal/statuses.js";
import { formatTable, type Row } from "../terminal/table.js";
import { formatSpan, nameOf, parseName } from "../terminal/wording.js";

export interface ListFlags extends TargetFlags, Pick<ExecutionFilter, "namespace" | "status" | "held"> {
  readonly tag?: Tags;
  readonly workflow?: string;
  readonly limit: number;
}

export function list(key: string | undefined, flags: ListFlags): Promise<void> {
  const { byKey, workflow = byKey, namespace, status, held, tag: tags, limit } = flags;
  if ((key === undefined) !== (byKey === undefined)) {
    throw new Error("Give a key together with its workflow: millrace list --by-key WORKFLOW KEY");
  }
  const filter = { namespace, status, held, key, tags, ...(workflow && parseName(workflow)) };
  return withServer(flags, async (client) => {
    const found: ExecutionSummary[] = [];
    const pages = paginate(({ first = limit, after }) =>
      client.executions({ ...filter, first: Math.min(first, limit + 1 - found.length), after }),
    );
    for await (const execution of pages) if (found.push(execution) > limit) break;

    const shown = found.slice(0, limit);
    if (flags.json) await printJsonArray(shown);
    else if (shown.length === 0) note("There are no executions to show.");
    else await print(formatList(shown));
    if (!flags.json && shown.some(({ held }) => held))
      note('"millrace show ID" says why an execution is held.');
    if (found.length > limit) note(`These are the newest ${limit}. Raise --limit to see more.`);
  });
}

function formatList(executions: readonly ExecutionSummary[]): string {
  const hasKeys = executions.some(({ key }) => key !== null);
  return formatTable([
    ["ID", "WORKFLOW", ...(hasKeys ? ["KEY"] : []), "STATUS", "CREATED", "TOOK", "NOTE"],
    ...executions.map((execution) => rowOf(execution, hasKeys)),
  ]);
}

function rowOf(execution: ExecutionSummary, hasKeys: boolean): Row {
  const { id, workflowId, namespace, key, createdAt, endedAt, continuedAsId, error, undo } = execution;
  return [
    id,
    oneLine(nameOf({ id: workflowId, namespace })),
    ...(hasKeys ? [oneLine(key ?? "").slice(0, 60)] : []),
    paintExecutionStatus(execution, process.stdout) + (undo ? ` (undo ${undo.status})` : ""),
    createdAt.replace(/\.\d+/, ""),
    endedAt ? formatSpan(createdAt, endedAt) : "",
    continuedAsId ? `continued as ${continuedAsId}` : oneLine(error?.message ?? "").slice(0, 60),
  ];
}
