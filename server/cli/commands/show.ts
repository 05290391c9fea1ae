import type { Client } from "../../../sdk/client/client.js";
import type { Failure, NodeRun } from "../../../sdk/client/model.js";
import type { ExecutionState } from "../../../sdk/client/typed.js";
import { withServer } from "../remote/connect.js";
import { signalCommand, type WatchFlags, watchToEnd } from "../remote/follow.js";
import { oneLine, print, printJson } from "../terminal/output.js";
import { paintStatus } from "../terminal/statuses.js";
import { formatTable, type Row } from "../terminal/table.js";
import { describeWait, formatSpan, nameOf, preview } from "../terminal/wording.js";

const SHOWN_RESULTS = 10;

interface Report extends ExecutionState {
  readonly blockedBy: string | null;
  /** Null unless it has succeeded. */
  readonly results: readonly unknown[] | null;
}

export function show(executionId: string, flags: WatchFlags): Promise<void> {
  return withServer(flags, async (client) => {
    const last = flags.watch ? await watchToEnd(client.get(executionId)) : undefined;
    const report = await readReport(client, last?.id ?? executionId);
    await (flags.json ? printJson(report) : print(formatReport(report)));
  });
}

async function readReport(client: Client, id: string): Promise<Report> {
  const execution = client.get(id);
  const summary = await execution.summary();
  const [nodes, waits, blockedBy, results] = await Promise.all([
    execution.nodes(),
    execution.waits(),
    execution.blockedBy(),
    summary.status === "SUCCESS" ? execution.results() : null,
  ]);
  return { ...summary, blockedBy, nodes, waits, results };
}

function formatReport(report: Report): string {
  const { createdAt, endedAt, error, blockedBy } = report;
  const facts = {
    Execution: report.id,
    Workflow: `${oneLine(nameOf({ ...report, id: report.workflowId }))}, version ${report.version}`,
    Status: paintStatus(report.status, process.stdout),
    Created: createdAt,
    Ended: endedAt && `${endedAt}, after ${formatSpan(createdAt, endedAt)}`,
    Error: error && describeFailure(error),
    "Blocked by": blockedBy && oneLine(blockedBy),
    Parent: report.parentId,
    Origin: report.originId,
    "Continued as": report.continuedAsId,
  };
  const sections = [
    formatTable(Object.entries(facts).flatMap(([label, value]) => (value ? [[label, value]] : []))),
    formatTable([["NODE", "TYPE", "STATUS", "IN", "OUT", "NOTE"], ...report.nodes.map(rowOf)]),
    ...report.waits.map((wait) => `${describeWait(wait)}. Answer it with:\n  ${signalCommand(wait)}`),
    ...(report.results?.length ? [formatResults(report.results)] : []),
  ];
  return sections.join("\n\n");
}

function rowOf({ nodeId, type, status, received, emitted, replayed, error }: NodeRun): Row {
  const remark = error ? describeFailure(error) : replayed ? "replayed" : "";
  return [oneLine(nodeId), type, paintStatus(status, process.stdout), `${received}`, `${emitted}`, remark];
}

function describeFailure({ name, message }: Failure): string {
  return oneLine(`${name}: ${message}`);
}

function formatResults(results: readonly unknown[]): string {
  const lines = results.slice(0, SHOWN_RESULTS).map(preview);
  if (results.length > lines.length)
    lines.push(`and ${results.length - lines.length} more, which --json gives`);
  return ["RESULTS", ...lines].join("\n");
}
