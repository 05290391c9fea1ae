import { EventEmitter } from "node:events";
import type { WorkflowDefinition } from "../../../sdk/format/definition.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { InboxRow } from "../../store/inbox.js";
import type { NewExecution } from "../../store/insert-executions.js";

/**
 * What one part of the engine tells the others, once it is on disk. The sender does not know who listens:
 * `wire-wakeups.ts` decides that. A wake-up only saves time, since the next poll finds whatever it was about.
 */
interface WakeupEvents {
  /** An execution's row or journal changed. `finalRow` saves reading back the row of one that has ended. */
  changed: [id: string, hasEnded: boolean, finalRow?: ExecutionRow];
  /** An execution was inserted as `QUEUED`, held or moved, so its deadline may need watching. */
  queued: [execution: Pick<NewExecution, "id" | "deadlineAt">];
  /** A delayed execution is to begin at this time. */
  delayedUntil: [time: number];
  /** An ended execution's undo or `onEnd` is due. */
  endingDue: [];
  /** The turn of another server's request has come, or is near, under these keys of shared limits. */
  permitsNear: [limitIds: readonly string[]];
  /** An execution is no longer held, or the server that claimed it has let it go without running it. */
  released: [id: string];
  /** Somebody is waiting for this execution to have no owner. This one is not about a write. */
  parkWanted: [id: string];
  /** There may be executions that a server can claim. */
  claimable: [];
  /** These executions were sent an inbox row or a cancel request. */
  inboxGrew: [ids: readonly string[]];
  /** A signal for this execution has been sent, and may soon be stored. This one comes before the write. */
  signalComing: [id: string];
  signalStored: [id: string, row: InboxRow];
  /** A slot may have come free, or an execution has joined a slot queue. */
  slotsChanged: [];
  /** An execution of this workflow has ended, which frees a slot if any limit applies to it. */
  runEnded: [definition: WorkflowDefinition, execution: NewExecution];
  cleanupDue: [];
  /** This server has stopped these executions for their workflow's pause, which their rows may not show yet. */
  stoppedForPause: [ids: readonly string[]];
  /** The next batch of a bulk operation is due at this time. */
  bulkDue: [time: number];
  /** Executions were aborted, and await a resume. */
  aborted: [];
  /** The stored workflows or limits changed, or the code that servers have. */
  catalogChanged: [];
  /** Something is due that only the database can tell, such as the next timer. */
  pollDue: [];
  /** Another server revoked this server's lease. */
  leaseLost: [];
}

export class Wakeups extends EventEmitter<WakeupEvents> {}
