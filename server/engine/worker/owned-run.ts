import { hasEnded } from "../../../sdk/model/lifecycle.js";
import type { Committed, ExecutionState, Writes } from "../../store/commit.js";
import type { ExecutionRow } from "../../store/executions.js";
import { mayBeRefused, type NewExecution } from "../../store/insert-executions.js";
import type { PendingStart } from "../admission/admission.js";
import type { Services } from "../base/services.js";
import { parseHead } from "../journal/head.js";
import type { RunChanges } from "../run/commit-tracker.js";
import type { ChildStart } from "../run/outbox.js";
import type { Run } from "../run/run.js";
import { RUNNING, type RunState } from "../run/run-state.js";
import type { CommitPart, CommitSource } from "./committer.js";

type Deps = Pick<Services, "reads" | "telemetry" | "wakeups">;

/** The worker, as a run that it owns sees it. */
export interface RunOwner {
  commit(run: Run): void;
  /** Its last commit is on disk. If it is parked with a timer, that is due at `wakeAt`. */
  release(owned: OwnedRun, wakeAt: number | null): void;
  /** The run of an execution that it has in memory, unless that is leaving. */
  stayingRun(id: string): Run | undefined;
  /** Owns a child that is about to be written, if it can run it at once. Its run has not begun. */
  takeChild(child: NewExecution, start: ChildStart): OwnedRun | undefined;
  /** Forgets it, and commits nothing more of it. */
  drop(owned: OwnedRun): void;
}

export function wasCreated(execution: NewExecution, committed: Committed): boolean {
  return !mayBeRefused(execution) || committed.keyed.includes(execution.id);
}

/** A run that this server owns. It turns what the run produces into parts of commits, and reports them once on disk. */
export class OwnedRun implements CommitSource {
  readonly run: Run;
  start: PendingStart | undefined;
  /** It was sent something after it had decided to leave, so it must be claimed again. */
  hasLateNews = false;
  readonly #deps: Deps;
  readonly #owner: RunOwner;
  readonly #serverId: string;
  #beginsOnCommit = false;
  #undoId: string | null;

  constructor(deps: Deps, owner: RunOwner, serverId: string, run: Run, start?: PendingStart) {
    this.#deps = deps;
    this.#owner = owner;
    this.#serverId = serverId;
    this.run = run;
    this.start = start;
    this.#undoId = run.record.undoId;
  }

  /** Gives the run its first turn only once its row says that it is running. */
  beginOnCommit(): void {
    this.#beginsOnCommit = true;
    this.run.state = RUNNING;
    this.#owner.commit(this.run);
  }

  takePart(): CommitPart {
    const changes = this.run.commits.take();
    const { rows, values, writes: others } = changes;
    const tellParent = changes.state?.status === "SUCCESS" ? this.#findParent() : undefined;
    // Its row must say that it has something to undo, from the commit that records the first of that.
    const firstWork = this.#undoId === null ? others?.begunWork[0] : undefined;
    if (firstWork) this.#undoId = firstWork.undoId;
    const wanted = changes.state ?? (firstWork && this.run.state);
    const state = wanted && this.#rowFor(wanted, tellParent !== undefined);
    const created = this.start && { ...this.start.execution, ...state };
    let bytes = created?.input.length ?? 0;
    for (const row of rows) bytes += row.entries.length + row.head.length;
    for (const value of values) bytes += value.content.length;
    for (const child of others?.created ?? []) bytes += child.input.length;
    for (const work of others?.begunWork ?? []) bytes += work.message?.length ?? 0;
    const children = others ? this.#takeChildren(others.created) : [];
    return {
      bytes,
      takesLocks: created !== undefined && mayBeRefused(created),
      addTo: (writes) => {
        if (created) writes.created.push(created);
        else if (state) writes.states.push(state);
        for (const row of rows) writes.journal.push(row);
        for (const value of values) writes.values.push(value);
        if (others) addAll(writes, others);
      },
      confirm: (committed) => {
        for (const child of children) child.run.begin();
        this.#confirm(changes, state, created, committed);
        tellParent?.();
      },
      refuse: (error) => {
        for (const child of children) this.#owner.drop(child);
        this.#refuse(error);
        tellParent?.();
      },
    };
  }

  /** If its parent is in this server's memory: the function that tells it of this execution's end. */
  #findParent(): (() => void) | undefined {
    const { id, firstId, parentId } = this.run.record;
    return parentId === null
      ? undefined
      : this.#owner.stayingRun(parentId)?.inbox.expectChildEnd(firstId ?? id);
  }

  /** Those of the new children that will run here. Their rows are written as running. */
  #takeChildren(created: NewExecution[]): OwnedRun[] {
    return created.flatMap((child, index) => {
      const start = this.run.outbox.startOf(child);
      const running = { ...child, status: "RUNNING" as const, owner: this.#serverId };
      const owned =
        start && child.slotQueue === null && child.awaits === null
          ? this.#owner.takeChild(running, start)
          : undefined;
      if (owned) created[index] = running;
      return owned ?? [];
    });
  }

  /** Its row after its last commit, unless a retry or an adoption may have changed the row since. */
  #finalRow({ status, error, endedAt, continuedAsId }: ExecutionState): ExecutionRow | undefined {
    const { record, runners } = this.run;
    if (status !== "SUCCESS" || record.parentId !== null || runners.some((runner) => runner.failure))
      return undefined;
    return { ...record, status, error, endedAt, continuedAsId };
  }

  #rowFor({ status, error, leaving, continuedAsId }: RunState, isParentTold: boolean): ExecutionState {
    const { id, record, workflow, runners, inbox, memory } = this.run;
    const ended = hasEnded(status);
    const wake = status === "WAITING" ? leaving?.wake : null;
    const mayLeaveSomethingOpen = (): boolean =>
      workflow.waitsForOthers &&
      (status !== "SUCCESS" ||
        record.concurrencyKey !== null ||
        inbox.hasPending ||
        runners.some((runner) => runner.failure));
    // Cleanup begins its undo and its `onEnd`, and lets an execution begin that waits for it.
    const hasSequel =
      record.owesOnEnd ||
      continuedAsId !== undefined ||
      (status !== "SUCCESS" && (this.#undoId ?? record.keyId) !== null);
    return {
      id,
      status,
      error: error ?? null,
      endedAt: ended ? (leaving?.at ?? null) : null,
      // An aborted execution keeps its waits and children, and its parent keeps waiting.
      needsCleanup:
        ended &&
        status !== "ABORTED" &&
        (hasSequel || (record.parentId !== null && !isParentTold) || mayLeaveSomethingOpen()),
      owner: leaving ? null : this.#serverId,
      wakeAt: typeof wake === "number" ? wake : null,
      wakeNow: wake === "now",
      inboxCount: inbox.readCount,
      pendingBytes: ended ? 0 : memory.pendingBytes,
      continuedAsId: continuedAsId ?? null,
      undoId: this.#undoId,
    };
  }

  #confirm(
    changes: RunChanges,
    state: ExecutionState | undefined,
    created: NewExecution | undefined,
    committed: Committed,
  ): void {
    if (created) {
      const isNew = wasCreated(created, committed);
      this.start?.resolve(isNew ? created : undefined);
      this.start = undefined;
      if (!isNew) {
        this.#owner.drop(this);
        return;
      }
    }
    if (this.#beginsOnCommit) this.run.begin();
    this.#beginsOnCommit = false;
    this.run.commits.confirm(changes);
    this.#report(changes, state);
  }

  #report({ state: wanted, writes, rows }: RunChanges, state: ExecutionState | undefined): void {
    const { reads, telemetry, wakeups } = this.#deps;
    const {
      id,
      record,
      workflow: { plan },
    } = this.run;
    const ended = state !== undefined && state.endedAt !== null;
    if (wanted?.leaving) this.#owner.release(this, state?.wakeAt ?? null);
    for (const row of rows)
      if (plan.nodes[row.node]?.givesResults) reads.lastRows.keep(record, row, parseHead(row.head));
    wakeups.emit("changed", id, ended, ended ? this.#finalRow(state) : undefined);
    if (writes?.created.length) {
      for (const child of writes.created) wakeups.emit("queued", child);
      if (writes.created.some((child) => child.slotQueue !== null)) wakeups.emit("slotsChanged");
      if (writes.created.some((child) => child.awaits !== null)) wakeups.emit("cleanupDue");
      if (writes.created.some((child) => child.owner === null)) wakeups.emit("claimable");
    }
    if (!ended) return;
    telemetry.runEnded(record, state.status, wanted?.error);
    wakeups.emit("runEnded", plan.definition, record);
    // It may have taken its slot in an earlier graph.
    if (record.layout !== null && record.concurrencyKey !== null) wakeups.emit("slotsChanged");
    if (state.needsCleanup) wakeups.emit("cleanupDue");
  }

  #refuse(error: unknown): void {
    if (this.start) {
      this.start.reject(error);
      this.#owner.drop(this);
      return;
    }
    this.run.crash(error);
    this.#owner.commit(this.run);
  }
}

function addAll(writes: Writes, others: Writes): void {
  for (const part of Object.keys(others) as (keyof Writes)[]) {
    for (const row of others[part]) (writes[part] as unknown[]).push(row);
  }
}
