import type { PlanNode } from "../../../sdk/format/plan.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { Payload } from "../../payloads/payload.js";
import type { NextAlarm } from "../base/next-alarm.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import type { AttemptDetails, NodeEvent } from "../journal/entries.js";
import type { EndMarker, Head } from "../journal/head.js";
import type { Journal } from "../journal/journal.js";
import type { Notes } from "../journal/notes.js";
import type { Alarms } from "./alarms.js";
import type { CommitTracker } from "./commit-tracker.js";
import type { Deadlines } from "./deadlines.js";
import type { Arrival } from "./delivery.js";
import type { Outbox } from "./outbox.js";
import type { RunHost, RunRecord } from "./run-host.js";
import type { RunInbox } from "./run-inbox.js";
import type { RunMemory } from "./run-memory.js";

/** A run, as its nodes see it. */
export interface RunContext {
  readonly id: string;
  readonly host: RunHost;
  readonly record: RunRecord;
  readonly workflow: CompiledWorkflow;
  readonly input: Payload;
  readonly journal: Journal;
  readonly commits: CommitTracker;
  readonly alarms: Alarms;
  readonly deadlines: Deadlines;
  /** When it is due, every node looks for attempts that have run out of time. */
  readonly attemptAlarm: NextAlarm;
  readonly memory: RunMemory;
  readonly outbox: Outbox;
  readonly inbox: RunInbox;
  /** The time at which this turn began. */
  readonly now: number;
  /** No node takes another message. */
  readonly isHalted: boolean;
  /** It is halted, and its alarms are stopped, until it is unpaused. */
  readonly isPaused: boolean;
  /** No node takes another message until the server has room again. All are woken then. */
  readonly isOutOfMemory: boolean;
  /** Asks for another turn. */
  schedule(): void;
  /** Reads from the database, and retries during an outage. The run stays in memory meanwhile. */
  fetch<Value>(read: () => Promise<Value>, use: (value: Value) => void): void;
  headOf(node: PlanNode): Head;
  /** The message that each trigger is given. */
  startArrival(): Arrival;
  nodeEnded(): void;
  /** If the execution succeeds in this run, this one continues it. */
  continueAs(successor: RunRecord): void;
  failureOf(node: PlanNode): EndMarker | undefined;
  fail(status: "FAILURE" | "TIMED_OUT", error: StoredFailure): void;
  /** Ends the execution with a failure that a join rule was to absorb, but had no message to go on with. */
  failWithUnabsorbed(): void;
  /** An attempt of a node that has not failed was cut off, so it is not known whether its effect happened. */
  attemptWasCutOff(): void;
}

/** A node of a run, as the code that works for it sees it. */
export interface NodeContext {
  readonly run: RunContext;
  readonly node: PlanNode;
  readonly head: Head;
  /** The journal position of its last row. */
  readonly position: number;
  readonly notes: Notes;
  /** Set from the moment it fails, which may be before its last attempts have finished. */
  readonly failure: EndMarker | undefined;
  readonly isHalted: boolean;
  /** Whether its input is being read back from the journal. That ends in another turn. */
  readonly isReading: boolean;
  wake(): void;
  awaitCommit(): void;
  /** Runs `job` in its next turn. `fetch` and `alarm` call back in the same way. */
  later(job: () => void): void;
  fetch<Value>(read: () => Promise<Value>, use: (value: Value) => void): void;
  /** Returns a function that cancels it. */
  alarm(time: number, onDue: () => void): () => void;
  /** Runs `job` now or, if the run is paused, after the unpause. A node that is otherwise halted drops it. */
  unlessHalted(job: () => void): void;
  record(event: NodeEvent): void;
  recordAttempt(details: AttemptDetails): void;
  /** Called before the record of a message that it sets aside. */
  markSetAside(): void;
  fail(status: "FAILURE" | "TIMED_OUT", error: StoredFailure, escalates?: boolean): void;
  timeOut(message: string): void;
}
