import type { Client } from "../../../sdk/client/client.js";
import type { BulkCommand, BulkOperation, BulkRefusal } from "../../../sdk/model/bulk.js";
import type { ErrorCode } from "../../../sdk/model/errors.js";
import { describeCounts, describeTask, progressBar } from "../terminal/bulk-wording.js";
import { note, oneLine, print, printJson } from "../terminal/output.js";
import { eraseStatusLine, showStatusLine } from "../terminal/status-line.js";
import { formatTable } from "../terminal/table.js";
import { formatNumber } from "../terminal/wording.js";
import { clientOf, type RemoteFlags } from "./connect.js";
import { firstItems } from "./first-items.js";

const PLAIN_LINE_EVERY_MS = 2000;
const MAX_REFUSALS_SHOWN = 100;

/** The server's messages do not know the flags. */
const ADVICE: Partial<Record<BulkCommand, Partial<Record<ErrorCode, string>>>> = {
  erase: {
    HAS_UNFINISHED:
      '--cancel cancels what is unfinished, and "millrace cancel ID --no-undo" gives up an undo.',
  },
  resumeAll: { DEFINITION_CHANGED: "--on-started-version resumes those whose workflow has changed." },
};

/** While `work` runs, Ctrl-C or SIGTERM says `message` and exits. */
export async function sayingOnInterrupt<Result>(
  message: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const leave = (): void => {
    eraseStatusLine();
    note(message);
    process.exit(1);
  };
  process.on("SIGINT", leave).on("SIGTERM", leave);
  try {
    return await work();
  } finally {
    process.off("SIGINT", leave).off("SIGTERM", leave);
  }
}

/** Shows an operation's progress until it ends, also across a restart of the server, and then reports it. */
export async function followBulk(operation: BulkOperation, flags: RemoteFlags): Promise<void> {
  const { id } = operation;
  const client = clientOf(flags, {
    retryForMs: Number.POSITIVE_INFINITY,
    onConnectionChange(isConnected: boolean): void {
      eraseStatusLine();
      note(isConnected ? "The server answers again." : "The server does not answer. Waiting for it.");
    },
  });
  const farewell = [
    "The operation goes on at the server.",
    `  Follow it with: millrace bulk ${id} --watch`,
    `  Stop it with:   millrace bulk ${id} --stop`,
  ].join("\n");
  const ended = await sayingOnInterrupt(farewell, () => {
    note(`Bulk operation ${id}: ${describeTask(operation)}`);
    return client.awaitBulkOperation(id, { onProgress: progressReporter() }).finally(eraseStatusLine);
  });
  if (ended.status === "STOPPED" || ended.refused > 0) process.exitCode = 1;
  await reportBulk(client, ended, flags);
}

function progressReporter(): (operation: BulkOperation) => void {
  if (process.stderr.isTTY) return (operation) => showStatusLine(progressBar(operation));
  let last = { line: "", at: Number.NEGATIVE_INFINITY };
  return (operation) => {
    const next = { line: describeCounts(operation), at: performance.now() };
    if (operation.status !== "RUNNING" || next.line === last.line || next.at < last.at + PLAIN_LINE_EVERY_MS)
      return;
    note(next.line);
    last = next;
  };
}

/** Prints how far an operation has come, and the executions that were refused. */
export async function reportBulk(
  client: Client,
  operation: BulkOperation,
  flags: RemoteFlags,
): Promise<void> {
  const { id, command, status, refused } = operation;
  const limit = flags.json ? refused : Math.min(refused, MAX_REFUSALS_SHOWN);
  const refusals = limit > 0 ? (await firstItems(limit, (page) => client.bulkRefusals(id, page))).items : [];
  if (flags.json) return printJson({ ...operation, refusals });
  if (status === "DRY_RUN") return print(`This would ${describeTask(operation)}.`);
  await print(`${status}: ${describeCounts(operation)}.`);
  if (refusals.length > 0) await print(`\n${formatRefusals(refusals)}`);
  if (refused > limit)
    note(`${formatNumber(refused - limit)} more were refused. "millrace bulk ${id} --json" lists them all.`);
  for (const advice of new Set(refusals.map(({ code }) => ADVICE[command]?.[code]))) if (advice) note(advice);
}

function formatRefusals(refusals: readonly BulkRefusal[]): string {
  const rows = refusals.map(({ executionId, code, message }) => [executionId, code, oneLine(message)]);
  return formatTable([["REFUSED", "CODE", "REASON"], ...rows]);
}
