import { type JsonText, parseJson } from "../../../sdk/format/json.js";
import type { NodeContext } from "./run-context.js";

// What a report costs beyond its data.
const REPORT_BYTES = 100;
const MEMORY_SHARE = 1 / 4;

interface Report {
  readonly messageId: string;
  readonly data: JsonText;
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
      if (this.#latest.has(report.messageId)) this.#skipped++;
      this.#latest.set(report.messageId, report);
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
    for (const { messageId, data } of [...this.#reports, ...this.#latest.values()])
      runner.record({ type: "ProgressReported", messageId, data: parseJson(data) });
    if (this.#skipped > 0)
      runner.run.host.telemetry.progressSkipped(runner.run.record, runner.node.id, this.#skipped);
    this.#reports = [];
    this.#latest.clear();
    this.#bytes = this.#skipped = 0;
  }
}
