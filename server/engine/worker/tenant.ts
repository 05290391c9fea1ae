import { hasEnded } from "../../../sdk/model/lifecycle.js";
import type { Committed, ExecutionState, Writes } from "../../store/commit.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { NewExecution } from "../../store/insert-executions.js";
import type { Checkpoint } from "../run/checkpoints.js";
import type { Run } from "../run/run.js";
import { RUNNING, type RunState } from "../run/run-state.js";
import type { Contributor, Share } from "./committer.js";
import type { Worker } from "./worker.js";

/** A start whose row has yet to be written. */
export interface PendingStart {
  readonly execution: NewExecution;
  /** Gives the row as it was written, or undefined if its idempotency key was used. */
  resolve(created: NewExecution | undefined): void;
  reject(error: unknown): void;
}

export function wasCreated(execution: NewExecution, committed: Committed): boolean {
  return execution.idempotencyKey === null || committed.keyed.includes(execution.id);
}

/** A run as its server sees it: something with a share in each commit, until it leaves. */
export class Tenant implements Contributor {
  readonly run: Run;
  start: PendingStart | undefined;
  readonly #worker: Worker;
  readonly #serverId: string;
  #beginsOnCommit = false;

  constructor(worker: Worker, serverId: string, run: Run, start?: PendingStart) {
    this.#worker = worker;
    this.#serverId = serverId;
    this.run = run;
    this.start = start;
  }

  /** Gives the run its first turn only once its row says that it is running. */
  beginOnCommit(): void {
    this.#beginsOnCommit = true;
    this.run.state = RUNNING;
    this.#worker.commit(this.run);
  }

  takeShare(): Share {
    const checkpoint = this.run.checkpoints.take();
    const { rows, writes: others } = checkpoint;
    const state = checkpoint.state && this.#rowFor(checkpoint.state);
    const created = this.start && { ...this.start.execution, ...state };
    let bytes = created?.input.length ?? 0;
    for (const row of rows) bytes += row.entries.length + row.head.length;
    for (const child of others?.created ?? []) bytes += child.input.length;
    return {
      bytes,
      addTo: (writes) => {
        if (created) writes.created.push(created);
        else if (state) writes.states.push(state);
        for (const row of rows) writes.journal.push(row);
        if (others) addAll(writes, others);
      },
      confirm: (committed) => this.#confirm(checkpoint, state, created, committed),
      refuse: (error) => this.#refuse(error),
    };
  }

  /** Its row after its last commit, unless a retry or an adoption may have changed that behind its back. */
  finalRow({ status, error, endedAt }: ExecutionState): ExecutionRow | undefined {
    const { record, runners } = this.run;
    if (status !== "SUCCESS" || record.parentId !== null || runners.some((runner) => runner.failure))
      return undefined;
    return { ...record, status, error, endedAt, continuedAs: null };
  }

  #rowFor({ status, error, leaving }: RunState): ExecutionState {
    const { id, record, program, runners, mailbox } = this.run;
    const ended = hasEnded(status);
    const mayLeaveSomethingOpen = (): boolean =>
      program.pausesForOthers &&
      (status !== "SUCCESS" || mailbox.hasPending || runners.some((runner) => runner.failure));
    return {
      id,
      status,
      error: error ?? null,
      endedAt: ended ? (leaving?.at ?? null) : null,
      // An aborted execution keeps its waits and children, and its parent keeps waiting.
      unsettled: ended && status !== "ABORTED" && (record.parentId !== null || mayLeaveSomethingOpen()),
      owner: leaving ? null : this.#serverId,
      wakeAt: status === "WAITING" ? (leaving?.wakeAt ?? null) : null,
      mail: mailbox.seen,
    };
  }

  #confirm(
    checkpoint: Checkpoint,
    state: ExecutionState | undefined,
    created: NewExecution | undefined,
    committed: Committed,
  ): void {
    if (created) {
      const isNew = wasCreated(created, committed);
      this.start?.resolve(isNew ? created : undefined);
      this.start = undefined;
      if (!isNew) {
        this.#worker.evict(this);
        return;
      }
    }
    if (this.#beginsOnCommit) this.run.begin();
    this.#beginsOnCommit = false;
    this.run.checkpoints.confirm(checkpoint);
    this.#worker.afterCommit(this, checkpoint, state);
  }

  #refuse(error: unknown): void {
    if (this.start) {
      this.start.reject(error);
      this.#worker.evict(this);
      return;
    }
    this.run.crash(error);
    this.#worker.commit(this.run);
  }
}

function addAll(writes: Writes, others: Writes): void {
  for (const part of Object.keys(others) as (keyof Writes)[]) {
    for (const row of others[part]) (writes[part] as unknown[]).push(row);
  }
}
