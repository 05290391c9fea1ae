import { type Inbox, type InboxRow, stoppedExpiry } from "../../store/inbox.js";
import { type CompiledWorkflow, mayTakeSignal } from "../catalog/compiled-workflow.js";
import type { NodeEvent } from "../journal/entries.js";
import type { Head } from "../journal/head.js";
import { refusalEventOf } from "../journal/refusals.js";
import type { Outbox } from "./outbox.js";
import type { RunHost, RunRecord } from "./run-host.js";
import type { RunMemory } from "./run-memory.js";

const NO_ROWS: ReadonlySet<InboxRow> = new Set();

interface InboxOwner {
  readonly id: string;
  readonly host: RunHost;
  readonly record: RunRecord;
  readonly deadlines: { graceUntil: number | null; review(): void };
  readonly workflow: CompiledWorkflow;
  readonly outbox: Outbox;
  readonly memory: RunMemory;
  readonly runners: readonly {
    readonly head: Head;
    later(job: () => void): void;
    record(event: NodeEvent): void;
  }[];
  fetch<Value>(read: () => Promise<Value>, use: (value: Value) => void): void;
  schedule(): void;
  wakeNode(index: number): void;
  cancel(): void;
  readonly isPaused: boolean;
  pause(): void;
  unpause(): void;
}

/** What a run has read of its inbox. A row stays pending in the database until the commit that records its use. */
export class RunInbox {
  /** The execution's `inboxCount` at the last read. */
  readCount = 0;
  readonly #run: InboxOwner;
  #pending: Map<number, Set<InboxRow>> | undefined;
  #sizes: WeakMap<InboxRow, number> | undefined;
  #childListeners: Map<string, () => void> | undefined;
  #isReading = false;
  #readAgain = false;

  constructor(run: InboxOwner) {
    this.#run = run;
  }

  check(): void {
    this.#readAgain = this.#isReading;
    if (this.#isReading) return;
    this.#isReading = true;
    const run = this.#run;
    run.fetch(
      () => run.host.reads.inbox({ id: run.id, after: this.readCount }),
      (inbox) => {
        this.#isReading = false;
        this.receive(inbox);
        if (this.#readAgain) this.check();
      },
    );
  }

  /** Takes a row that this server has just stored, without reading it back. It cannot if an unread row comes first. */
  receiveLocally(row: InboxRow): boolean {
    if (row.number <= this.readCount) return true;
    if (this.#isReading || row.number !== this.readCount + 1) return false;
    if (this.#run.isPaused) return false;
    this.#receiveRows(row.number, [row]);
    this.#run.schedule();
    return true;
  }

  receive({ inboxCount, cancelRequested, isPaused, graceUntil, pending }: Inbox): void {
    const run = this.#run;
    run.deadlines.graceUntil = graceUntil;
    if (cancelRequested) run.cancel();
    // This server may have learnt of a workflow's pause before the row was marked.
    if (isPaused || (run.isPaused && run.host.isWorkflowPaused(run.record))) run.pause();
    else if (run.isPaused) run.unpause();
    this.#receiveRows(inboxCount, pending);
  }

  #receiveRows(inboxCount: number, pending: readonly InboxRow[]): void {
    this.readCount = inboxCount;
    this.#run.deadlines.review();
    // A call for a permit raises the count without adding a row.
    for (const { index } of this.#run.workflow.limitedNodes) this.#run.wakeNode(index);
    for (const row of pending) {
      if (row.kind === "refusal") {
        const runner = this.#run.runners.find(({ head }) => !head.end);
        runner?.later(() => {
          runner.record(refusalEventOf(row));
          this.take(row);
        });
        continue;
      }
      if (row.node === null) {
        this.take(row);
        this.#childListeners?.get(row.subjectId as string)?.();
        continue;
      }
      this.#sizes ??= new WeakMap();
      this.#sizes.set(row, JSON.stringify(row.content).length);
      this.#run.memory.add(this.#sizes.get(row) as number);
      this.#pending ??= new Map();
      for (const node of this.#nodesFor(row)) {
        this.#pending.set(node, (this.#pending.get(node) ?? new Set<InboxRow>()).add(row));
        this.#run.wakeNode(node);
      }
    }
  }

  #nodesFor(row: InboxRow): number[] {
    if (!row.anyNode) return row.node === null ? [] : [row.node];
    return this.#run.workflow.signalNodes.flatMap((each) =>
      mayTakeSignal(each, row) ? each.node.index : [],
    );
  }

  /** The signals and time-outs that a node may take, oldest first. */
  pendingFor(node: number): ReadonlySet<InboxRow> {
    return this.#pending?.get(node) ?? NO_ROWS;
  }

  /** As the pause job does for the stored rows. */
  stopExpiries(now: number): void {
    for (const rows of this.#pending?.values() ?? [])
      for (const row of rows) if (row.subjectId === null) Object.assign(row, stoppedExpiry(row, now));
  }

  get hasPending(): boolean {
    return [...(this.#pending?.values() ?? [])].some((rows) => rows.size > 0);
  }

  take(row: InboxRow, as: "takenRows" | "droppedSignals" = "takenRows"): void {
    this.#run.memory.add(-(this.#sizes?.get(row) ?? 0));
    for (const node of this.#nodesFor(row)) this.#pending?.get(node)?.delete(row);
    this.#run.outbox.takeInboxRow({ executionId: this.#run.id, number: row.number }, as);
  }

  /**
   * For a child on this server, which then needs no inbox row. The run stays in memory until it is told that the child's
   * end is on disk. If it leaves sooner or its server dies, it is woken anyway, and looks at all its children.
   */
  expectChildEnd(childId: string): () => void {
    let tell: () => void;
    const told = new Promise<void>((resolve) => {
      tell = resolve;
    });
    this.#run.fetch(
      () => told,
      () => this.#childListeners?.get(childId)?.(),
    );
    return () => tell();
  }

  onChildEnd(childId: string, listener: () => void): () => void {
    this.#childListeners ??= new Map();
    this.#childListeners.set(childId, listener);
    return () => this.#childListeners?.delete(childId);
  }
}
