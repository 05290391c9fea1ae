import type { ProgressEvent, TreeEvent } from "../client/index.js";

/** The reports of one attempt at one piece of work. */
interface Attempt {
  readonly number: number;
  readonly reports: ProgressEvent[];
}

/** The progress in a stream of events, without that of attempts which failed or were made again. */
export class ProgressLog {
  readonly #reports = new Set<ProgressEvent>();
  readonly #byWork = new Map<string, Attempt>();
  /** Only an attempt's first report names its work, so the later events find it by their message. */
  readonly #byMessage = new Map<string, Attempt>();

  /** In the order of their events. */
  reports(): ProgressEvent[] {
    return [...this.#reports];
  }

  /** Returns whether the reports have changed. */
  add(event: TreeEvent): boolean {
    if (!("messageId" in event)) return false;
    const message = `${event.executionId} ${event.messageId} ${event.nodeId}`;
    const current = this.#byMessage.get(message);
    switch (event.type) {
      case "ProgressReported": {
        const isSame = event.workId === null && current?.number === event.attempt;
        const attempt = isSame ? current : this.#begin(event);
        this.#byMessage.set(message, attempt);
        attempt.reports.push(event);
        this.#reports.add(event);
        return true;
      }
      case "AttemptFailed":
        this.#byMessage.delete(message);
        return this.#drop(current);
      // A later iteration that fails must not take this one's reports with it.
      case "IterationEnded":
        this.#byMessage.delete(message);
        return false;
      default:
        return false;
    }
  }

  /** An attempt that a crash cut off has no `AttemptFailed`, and is dropped here. */
  #begin({ workId, attempt: number }: ProgressEvent): Attempt {
    const attempt = { number, reports: [] };
    if (workId === null) return attempt;
    this.#drop(this.#byWork.get(workId));
    this.#byWork.set(workId, attempt);
    return attempt;
  }

  #drop(attempt: Attempt | undefined): boolean {
    const dropped = attempt?.reports.splice(0) ?? [];
    for (const report of dropped) this.#reports.delete(report);
    return dropped.length > 0;
  }
}
