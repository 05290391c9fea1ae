import type { Client } from "../../../sdk/client/client.js";
import { pageField, pageOf, type RelayPage } from "../../../sdk/client/graphql/selections.js";
import type { FailedAttempt } from "../../../sdk/model/attempts.js";
import type { NodeRun, Undo } from "../../../sdk/model/execution.js";
import type { Failure } from "../../../sdk/model/failure.js";
import { describeCause } from "../../../sdk/model/failure.js";
import type { ExecutionHandle } from "../../../sdk/model/handle.js";
import { paginate } from "../../../sdk/model/paging.js";
import type { ExecutionState } from "../../../sdk/model/typed.js";
import { readFailedAttempt } from "../remote/failed.js";
import { howToAnswer, type WatchFlags, watchToEnd } from "../remote/follow.js";
import { describeMove, type Move, readMoves } from "../remote/moves.js";
import { withExecution } from "../remote/target.js";
import { describePosition } from "../terminal/attempts.js";
import { oneLine, print, printJson } from "../terminal/output.js";
import { paintExecutionStatus, paintStatus } from "../terminal/statuses.js";
import { formatFacts, formatTable, type Row } from "../terminal/table.js";
import { describeUndo, formatNumber, formatSpan, nameOf, preview } from "../terminal/wording.js";

const FIRST_RESULTS = `query ($id: ID!) { execution(id: $id) { results(first: 10) { totalCount nodes { payload } } } }`;

const RESULTS = `query ($id: ID!, $first: Int, $after: String) { execution(id: $id) { ${pageField("results", "payload")} } }`;
const MAX_UNDOS_SHOWN = 10;

interface Result {
  readonly payload: unknown;
}

interface FirstResults {
  readonly totalCount: number;
  readonly nodes: readonly Result[];
}

interface Report extends ExecutionState {
  readonly blockedBy: string | null;
  readonly failedAttempt: FailedAttempt | null;
  readonly moves: readonly Move[];
  /** The first few whose last attempt failed, or that are held. */
  readonly undoErrors: readonly Undo[];
}

export function show(target: string, flags: WatchFlags): Promise<void> {
  return withExecution(target, flags, async ({ id: executionId }, client) => {
    const id = (flags.watch && (await watchToEnd(client, executionId))?.id) || executionId;
    const execution = client.get(id);
    const report = await readReport(execution);
    if (flags.json) {
      return printJson({
        ...report,
        results: report.status === "SUCCESS" ? await readResults(client, id) : null,
      });
    }
    const first = await client.request<{ execution: { results: FirstResults } }>(FIRST_RESULTS, { id });
    await print(formatReport(report, first.execution.results));
  });
}

async function readReport(execution: ExecutionHandle): Promise<Report> {
  const summary = await execution.summary();
  const [nodes, waits, blockedBy, failedAttempt, moves, undoErrors] = await Promise.all([
    execution.nodes(),
    execution.waits({ descendants: true }),
    execution.blockedBy(),
    readFailedAttempt(execution, summary),
    readMoves(execution),
    summary.undo && summary.undo.status !== "DONE" ? readUndoErrors(execution) : [],
  ]);
  return { ...summary, blockedBy, failedAttempt, nodes, waits, moves, undoErrors };
}

/** The execution's own results. A handle's `results()` would wait for its successor, and return that one's. */
async function readResults(client: Client, id: string): Promise<unknown[]> {
  type Answer = { execution: { results: RelayPage<Result> } };
  const payloads: unknown[] = [];
  const results = paginate(async (page) =>
    pageOf((await client.request<Answer>(RESULTS, { id, ...page })).execution.results),
  );
  for await (const { payload } of results) payloads.push(payload);
  return payloads;
}

async function readUndoErrors(execution: ExecutionHandle): Promise<Undo[]> {
  const found: Undo[] = [];
  for await (const undo of paginate((page) => execution.undos(page))) {
    if (undo.error && undo.status !== "DONE" && found.push(undo) === MAX_UNDOS_SHOWN) break;
  }
  return found;
}

function formatReport(report: Report, results: FirstResults): string {
  const { createdAt, endedAt, error, blockedBy, key, tags, undo, undoErrors } = report;
  const failedInput = report.failedAttempt?.input;
  const facts = {
    Execution: report.id,
    Workflow: `${oneLine(nameOf({ ...report, id: report.workflowId }))}, version ${report.version}`,
    Key: key && oneLine(key),
    Tags: oneLine(
      Object.entries(tags)
        .map((tag) => tag.join("="))
        .join(", "),
    ),
    Status: paintExecutionStatus(report, process.stdout),
    Undo: undo && describeUndo(undo),
    Created: createdAt,
    "Start at": report.startAt,
    Ended: endedAt && `${endedAt}, after ${formatSpan(createdAt, endedAt)}`,
    Error: error && describeFailure(error),
    "Failed input": failedInput && preview(failedInput.payload),
    Position: failedInput && describePosition(failedInput),
    "Blocked by": blockedBy && oneLine(blockedBy),
    Parent: report.parentId,
    Origin: report.originId,
    "Continued as": report.continuedAsId,
  };
  const sections = [
    formatFacts(facts),
    formatTable([["NODE", "TYPE", "STATUS", "IN", "OUT", "NOTE"], ...report.nodes.map(rowOf)]),
    ...(undoErrors.length > 0 ? [formatUndoErrors(undoErrors)] : []),
    ...(report.moves.length > 0 ? [formatMoves(report.moves)] : []),
    ...report.waits.map(howToAnswer),
    ...(results.totalCount > 0 ? [formatResults(results)] : []),
  ];
  return sections.join("\n\n");
}

function rowOf(node: NodeRun): Row {
  const { nodeId, type, status, received, emitted, dropped, setAside, replayed, error } = node;
  const remarks = [
    dropped > 0 && `${formatNumber(dropped)} dropped`,
    setAside > 0 && `${formatNumber(setAside)} set aside`,
    error ? describeFailure(error) : replayed && "replayed",
  ];
  const remark = remarks.filter(Boolean).join(", ");
  return [oneLine(nodeId), type, paintStatus(status, process.stdout), `${received}`, `${emitted}`, remark];
}

function describeFailure({ name, message, causes }: Failure): string {
  return oneLine([`${name}: ${message}`, ...causes.map(describeCause)].join(". "));
}

function formatUndoErrors(undos: readonly Undo[]): string {
  const rows = undos.map(({ nodeId, status, attempts, error }) => [
    oneLine(nodeId),
    status,
    `${attempts}`,
    error ? describeFailure(error) : "",
  ]);
  return formatTable([["UNDO OF", "STATUS", "ATTEMPTS", "ERROR"], ...rows]);
}

function formatMoves(moves: readonly Move[]): string {
  return ["MOVES", ...moves.map((move) => `${move.at}  ${describeMove(move)}`)].join("\n");
}

function formatResults({ totalCount, nodes }: FirstResults): string {
  const more = totalCount > nodes.length ? [`and ${totalCount - nodes.length} more, which --json gives`] : [];
  return ["RESULTS", ...nodes.map(({ payload }) => preview(payload)), ...more].join("\n");
}
