import type { ChildPause, PauseResult } from "../../nodes/behaviour.js";
import type { Inbox } from "../../store/inbox.js";
import type { NewExecution } from "../../store/insert-executions.js";
import type { JournalPage, JournalRange } from "../../store/journal.js";
import type { Clock } from "../clock.js";
import type { Settings } from "../settings.js";
import type { Telemetry } from "../telemetry.js";
import type { Run } from "./run.js";

/** The execution's row as this life found it. */
export type RunRecord = NewExecution;

export interface ChildQuestion {
  readonly parentId: string;
  /** The child's first execution. Its successors stand for it. */
  readonly childId: string;
  /** A child execution whose failure is known, and which is to go on from its checkpoints. */
  readonly revive?: string;
  /** Past this time the parent waits no longer, and the child is cancelled unless it has ended. */
  readonly expiresAt: number | null;
}

/** What became of a child, and in which of its executions; or that another fork of its parent has taken it. */
export type ChildNews = { readonly executionId: string; readonly answer: PauseResult } | "taken";

/** What a run needs of the server that holds it. */
export interface RunHost {
  readonly clock: Clock;
  readonly settings: Settings;
  readonly telemetry: Telemetry;
  /** Has `run.advance()` called soon. */
  schedule(run: Run): void;
  /** Has what the run produced committed. */
  commit(run: Run): void;
  readJournal(range: JournalRange): Promise<JournalPage>;
  readInbox(executionId: string, after: number): Promise<Inbox>;
  /** Rejects with a `MillraceError` if the child cannot be started. */
  prepareChild(parent: RunRecord, child: ChildPause): Promise<NewExecution>;
  /** Gives nothing while the child is still going. */
  followChild(question: ChildQuestion): Promise<ChildNews | undefined>;
  cancelChild(childId: string): Promise<unknown>;
  /** Sends the wait its time-out, unless a signal gets there first. */
  expireWait(executionId: string, node: number, waitId: string): Promise<void>;
}
