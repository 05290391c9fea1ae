import { type JsonText, parseJson } from "../../../sdk/format/json.js";
import { NonRetryableError } from "../../../sdk/format/non-retryable-error.js";
import { encodePayload } from "../../../sdk/format/payload.js";
import { hideDataKeys } from "../../../sdk/format/problem.js";
import { problemsOf } from "../../../sdk/format/schema.js";
import { isPromiseLike } from "../../nodes/functions.js";
import { digest } from "../../store/digest.js";
import type { NodeContext, RunContext } from "./run-context.js";

// What a report costs beyond its data.
const REPORT_BYTES = 100;
const MEMORY_SHARE = 1 / 4;
const WORK_ID_LENGTH = 16;

export interface Report {
  readonly messageId: string;
  readonly attempt: number | undefined;
  readonly workId: string | undefined;
  readonly data: JsonText;
}

/** Those who see progress may not be allowed to see the idempotency key. */
export const workIdOf = (key: string): string => digest(key).slice(0, WORK_ID_LENGTH);

/** What a report holds: its data as the workflow's `progress` schema, if it has one, parses it. */
export function encodeProgress({ workflow, host }: RunContext, data: unknown): JsonText {
  const result = workflow.code?.progressSchema?.["~standard"].validate(data) ?? { value: data };
  if (isPromiseLike(result)) {
    result.then(undefined, () => {});
    throw new NonRetryableError("The workflow's progress schema must be synchronous, and must not throw.");
  }
  if (!result.issues) return encodePayload(result.value, host.settings.maxMessageBytes);
  const path = problemsOf(result.issues)[0]?.path;
  throw new NonRetryableError(
    `The progress does not fit its schema${path ? ` at ${hideDataKeys(path)}` : ""}.`,
  );
}

/**
 * A node's calls of `progress` that have yet to be recorded. The call cannot wait, so when they come faster than
 * they can be stored, only the latest for each message is kept of those past a limit.
 */
export class ProgressReports {
  readonly #runner: NodeContext;
  #reports: Report[] = [];
  #bytes = 0;
  readonly #latest = new Map<string, Report>();
  #skipped = 0;

  constructor(runner: NodeContext) {
    this.#runner = runner;
  }

  add(report: Report): void {
    const { run } = this.#runner;
    if (this.#bytes < run.host.memory.limit * MEMORY_SHARE) {
      this.#reports.push(report);
      this.#bytes += report.data.length + REPORT_BYTES;
    } else {
      const skipped = this.#latest.get(report.messageId);
      if (skipped) this.#skipped++;
      this.#latest.set(report.messageId, { ...report, workId: report.workId ?? skipped?.workId });
    }
    this.#runner.wake();
    run.schedule();
  }

  /** Records them, unless the next commit is full. An attempt's end must come after its reports, so it `cannotWait`. */
  record(cannotWait: boolean): void {
    const runner = this.#runner;
    if (this.#reports.length === 0) return;
    if (runner.run.journal.isFull && !cannotWait) {
      runner.awaitCommit();
      return;
    }
    for (const { data, ...report } of [...this.#reports, ...this.#latest.values()])
      runner.record({ type: "ProgressReported", ...report, data: parseJson(data) });
    if (this.#skipped > 0)
      runner.run.host.telemetry.progressSkipped(runner.run.record, runner.node.id, this.#skipped);
    this.#reports = [];
    this.#latest.clear();
    this.#bytes = this.#skipped = 0;
  }
}
