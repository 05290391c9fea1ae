import { setTimeout as sleep } from "node:timers/promises";
import Denque from "denque";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Claim, Claimed } from "../../store/claim.js";
import type { Committed } from "../../store/commit.js";
import type { OpenDatabase } from "../../store/database.js";
import { describeDatabaseError, isDiskFull } from "../../store/database-error.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { InboxRow } from "../../store/inbox.js";
import { mayBeRefused, type NewExecution } from "../../store/insert-executions.js";
import type { PendingStart } from "../admission/admission.js";
import { inEmptyContext } from "../base/empty-context.js";
import type { Services } from "../base/services.js";
import { TransientMap } from "../base/transient-map.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { ownInputs } from "../journal/inputs.js";
import type { Attempt } from "../run/attempt.js";
import type { ChildStart } from "../run/outbox.js";
import { Run, type RunSetup } from "../run/run.js";
import { inputBytesOf, type Schedulable } from "../run/run-host.js";
import { WAITING } from "../run/run-state.js";
import type { SuspensionFactories } from "../run/suspension.js";
import { Claims } from "./claims.js";
import { type ClaimSource, type CommitSource, Committer } from "./committer.js";
import { OwnedRun, type RunOwner, wasCreated } from "./owned-run.js";
import { Restorer, type RestorerDeps } from "./restorer.js";

// Small enough that servers which claim at the same moment each get a part of the queue.
const CLAIM_SIZE = 256;
// After this long, what is done goes to the database, which then works while the remaining runs have their turns.
const ROUND_MS = 0.2;
// The embedded database works on this thread, so nothing overlaps, and it is faster with fewer and larger commits.
const EMBEDDED_ROUND_MS = 10;
const PARKED_POLL_MS = 5;

interface Deps extends Pick<Services, "settings" | "transactions">, RestorerDeps {
  readonly connection: Pick<OpenDatabase, "commitDb" | "exclusive">;
  readonly suspensions: SuspensionFactories;
}

/** Claims executions, keeps their runs in memory, gives them turns and has their work committed. */
export class Worker implements ClaimSource, RunOwner {
  /** How many turns it has given to runs. */
  turns = 0;
  isHandingOver = false;
  readonly #deps: Deps;
  readonly #setup: RunSetup;
  #committer: Committer | undefined;
  #restorer: Restorer | undefined;
  readonly #owned = new TransientMap<string, OwnedRun>();
  readonly #claims: Claims;
  readonly #starts = new Set<PendingStart>();
  readonly #due = new Denque<Schedulable>();
  /** Restored runs that have not had a turn. Claims wait for them, or a backlog would move into `#due` and delay all. */
  readonly #awaitingTurn = new Set<Schedulable>();
  #isTurnPlanned = false;

  constructor(deps: Deps) {
    const { clock, memory, settings, telemetry, transactions, reads, suspensions } = deps;
    const schedule = (run: Schedulable): void => {
      this.#due.push(run);
      this.#planTurn();
    };
    this.#deps = deps;
    this.#setup = {
      suspensions,
      host: {
        clock,
        memory,
        settings,
        telemetry,
        transactions,
        reads,
        schedule,
        commit: (run) => this.commit(run),
        isWorkflowPaused: (record) => deps.catalog.stored.isPaused(record),
      },
    };
    this.#claims = new Claims(deps, () => this.#planTurn());
  }

  get size(): number {
    return this.#owned.size + (this.#restorer?.size ?? 0);
  }

  /** Whether anything is under way, apart from side effects. */
  get isBusy(): boolean {
    if (this.#isTurnPlanned || this.#restorer?.size || this.#committer?.isIdle === false) return true;
    return this.#owned.values().some(({ run }) => run.isFetching);
  }

  /** The attempts with side effects that have not returned. */
  runningAttempts(): Attempt[] {
    return this.#owned
      .values()
      .flatMap(({ run }) => run.runners.flatMap((runner) => runner.runningAttempts()));
  }

  get canCommit(): boolean {
    return this.#committer !== undefined && this.#committer.failure === undefined;
  }

  owns(id: string): boolean {
    return this.#owned.has(id) || this.#restorer?.has(id) === true;
  }

  runs(id: string): boolean {
    return this.#owned.has(id);
  }

  stayingRun(id: string): Run | undefined {
    const run = this.#owned.get(id)?.run;
    return run?.state.leaving ? undefined : run;
  }

  /** The row of an execution that is idle in this server's memory, which saves reading it. */
  idleRow(id: string): ExecutionRow | undefined {
    const { run, start } = this.#owned.get(id) ?? {};
    return run?.state === WAITING && !start
      ? { ...run.record, status: "WAITING", error: null, inboxCount: run.inbox.readCount }
      : undefined;
  }

  /** Takes an execution out of memory, if this server has it and it has nothing to do. */
  park(id: string): void {
    this.#owned.get(id)?.run.park();
  }

  /** Parks the idle runs of some workflows, and resolves when that is on disk or the database fails. */
  async parkIdle(isWanted: (workflow: CompiledWorkflow) => boolean): Promise<void> {
    const wanted = this.#owned.values().filter(({ run }) => isWanted(run.workflow));
    for (const { run } of wanted) run.park();
    const isLeaving = (owned: OwnedRun): boolean =>
      owned.run.state.leaving !== undefined && this.#owned.get(owned.run.id) === owned;
    while (this.canCommit && wanted.some(isLeaving)) await sleep(PARKED_POLL_MS);
  }

  /** Stops the runs of the workflows that are paused. Those that were stopped look whether they still should be. */
  pauseWorkflows(): void {
    const runs = this.#owned.values().map(({ run }) => run);
    for (const run of runs) if (run.isPaused) run.inbox.check();
    this.#pause(runs.filter((run) => !run.isPaused && this.#deps.catalog.stored.isPaused(run.record)));
  }

  #pause(runs: readonly Run[]): void {
    for (const run of runs) run.pause();
    if (runs.length > 0)
      this.#deps.wakeups.emit(
        "stoppedForPause",
        runs.map(({ id }) => id),
      );
  }

  get #room(): number {
    const { role, maxInMemory } = this.#deps.settings;
    return role !== "api" && !this.isHandingOver ? maxInMemory - this.size : 0;
  }

  /** Begins to work under a new lease. */
  open(serverId: string): void {
    this.#committer = new Committer(this.#deps.connection.commitDb, serverId, this, this.#deps.telemetry);
    this.#restorer = new Restorer(this.#deps, this.#setup, serverId, this);
  }

  /** Writes a new execution with the next commit and, if there is room, runs it here. */
  start(workflow: CompiledWorkflow, execution: NewExecution): Promise<NewExecution | undefined> {
    if (!this.canCommit) {
      const failure = this.#committer?.failure;
      const reason = isDiskFull(failure) ? describeDatabaseError(failure) : "Try again.";
      return Promise.reject(
        new MillraceError("UNAVAILABLE", `The database cannot be written just now. ${reason}`),
      );
    }
    return new Promise((resolve, reject) => {
      const start: PendingStart = {
        execution,
        resolve: (created) => this.#starts.delete(start) && resolve(created),
        reject: (error) => this.#starts.delete(start) && reject(error),
      };
      this.#starts.add(start);
      if (execution.awaits === null && this.#canRunNow(workflow, execution)) this.#startHere(workflow, start);
      else this.#enqueue(start);
      this.#planTurn();
    });
  }

  #canRunNow(workflow: CompiledWorkflow, execution: NewExecution): boolean {
    return (
      workflow.isRunnable &&
      !this.#deps.catalog.leftToOthers.has(workflow.definitionId) &&
      execution.paused === null &&
      this.#room > 0 &&
      !this.#claims.mustQueue(inputBytesOf(execution))
    );
  }

  takeChild(child: NewExecution, { workflow, input }: ChildStart): OwnedRun | undefined {
    return this.#canRunNow(workflow, child)
      ? this.#own(new Run(this.#setup, workflow, child, input, []))
      : undefined;
  }

  #startHere(workflow: CompiledWorkflow, start: PendingStart): void {
    const run = new Run(
      this.#setup,
      workflow,
      { ...start.execution, status: "RUNNING" },
      ownInputs(start.execution).parsed,
    );
    const owned = this.#own(run, start);
    if (mayBeRefused(start.execution)) owned.beginOnCommit();
    else run.begin();
  }

  #enqueue({ execution, resolve, reject }: PendingStart): void {
    const confirm = (committed: Committed): void => {
      resolve(wasCreated(execution, committed) ? execution : undefined);
      this.#deps.wakeups.emit("queued", execution);
      this.#deps.wakeups.emit("claimable");
    };
    this.write({
      takePart: () => ({
        bytes: execution.input.length,
        takesLocks: mayBeRefused(execution),
        addTo: (writes) => writes.created.push(execution),
        confirm,
        refuse: reject,
      }),
    });
  }

  commit(run: Schedulable): void {
    const owned = this.#owned.get(run.id);
    if (owned?.run === run) this.write(owned);
  }

  write(source: CommitSource): void {
    this.#committer?.add(source);
    this.#planTurn();
  }

  #planTurn(): void {
    if (this.#isTurnPlanned) return;
    this.#isTurnPlanned = true;
    setImmediate(this.#turn);
  }

  readonly #turn = (): void => {
    const endsAt = performance.now() + (this.#deps.connection.exclusive ? EMBEDDED_ROUND_MS : ROUND_MS);
    for (let left = this.#due.length; left > 0 && performance.now() < endsAt; left--) {
      const run = this.#due.shift() as Schedulable;
      this.#awaitingTurn.delete(run);
      inEmptyContext(() => run.advance());
      this.turns++;
    }
    this.#isTurnPlanned = false;
    if (this.#due.length > 0) this.#planTurn();
    this.#committer?.flush();
  };

  release({ run, hasLateNews }: OwnedRun, wakeAt: number | null): void {
    this.#forget(run);
    if (wakeAt !== null) this.claimBy(wakeAt);
    if (!hasLateNews) return;
    this.#deps.wakeups.emit("claimable");
    // A cancel request is now for cleanup to carry out.
    this.#deps.wakeups.emit("cleanupDue");
  }

  drop({ run }: OwnedRun): void {
    this.#forget(run);
    run.abandon();
  }

  #forget(run: Run): void {
    this.#owned.delete(run.id);
    this.#awaitingTurn.delete(run);
    run.memory.leave();
  }

  /** These executions were sent something. Those that are parked become claimable. */
  checkInboxes(ids: readonly string[]): void {
    for (const id of ids) {
      const owned = this.#owned.get(id);
      if (owned?.run.state.leaving) owned.hasLateNews = true;
      else if (owned) owned.run.inbox.check();
      else if (!this.#restorer?.addNews(id, null)) this.#deps.wakeups.emit("claimable");
    }
  }

  /** Claims and restores a parked execution while its signal is being stored. */
  claimEarly(id: string): void {
    if (!this.owns(id)) this.#claims.wantEarly(id, this.#room);
  }

  /** Passes on an inbox row that this server has just stored. */
  deliverLocally(id: string, row: InboxRow): void {
    const run = this.#owned.get(id)?.run;
    if (this.#restorer?.addNews(id, row)) return;
    if (!run || run.state.leaving || !run.inbox.receiveLocally(row)) this.checkInboxes([id]);
  }

  hasUnreadInbox(id: string, inboxCount: number): boolean {
    const run = this.#owned.get(id)?.run;
    return run ? run.inbox.readCount < inboxCount : this.owns(id);
  }

  /** Adds a claim to the next commit. */
  seekWork(): void {
    this.#claims.want();
  }

  /** A parked execution is due at this time. */
  claimBy(time: number): void {
    if (this.#committer) this.#claims.wantBy(time);
  }

  nextClaim(): Claim | undefined {
    const free = CLAIM_SIZE - (this.#restorer?.reading ?? 0) - this.#awaitingTurn.size;
    // Many small claims, each with its own reads, would be slower through a backlog than a few large ones.
    return this.#claims.take(free < CLAIM_SIZE / 2 ? 0 : Math.min(this.#room, free));
  }

  claimed(claim: Claim, claimed: readonly Claimed[]): void {
    // One that is being let go may have been claimed again.
    const fresh = claimed.filter(([id]) => !this.#restorer?.addNews(id, null) && !this.#owned.has(id));
    for (const each of fresh) this.#restorer?.begin(each);
    this.#claims.got(claim, fresh, this.#room);
  }

  adopt(run: Run): void {
    const owned = this.#own(run);
    this.#awaitingTurn.add(run);
    // If its pure functions crash servers, its row must say `RUNNING` first, or it would be claimed for ever.
    if (run.record.crashCount > 0) owned.beginOnCommit();
    else run.begin();
    if (this.isHandingOver) run.handOver(0);
  }

  #own(run: Run, start?: PendingStart): OwnedRun {
    const owned = new OwnedRun(this.#deps, this, (this.#committer as Committer).serverId, run, start);
    this.#owned.set(run.id, owned);
    run.memory.enter();
    if (this.#deps.catalog.stored.isPaused(run.record)) this.#pause([run]);
    return owned;
  }

  diskFull(error: unknown): void {
    this.#rejectStarts(`${describeDatabaseError(error)} The start may take effect then.`);
  }

  #rejectStarts(reason: string): void {
    const message = `${reason} Repeat it with an idempotency key.`;
    for (const start of this.#starts) start.reject(new MillraceError("UNAVAILABLE", message));
  }

  revoked(serverId: string): void {
    if (this.#committer?.serverId !== serverId) return;
    this.stop();
    this.#deps.wakeups.emit("leaseLost");
  }

  /** Takes no more work, and gives back each execution once its attempts are over. */
  handOver(graceMs: number): void {
    this.isHandingOver = true;
    for (const { run } of this.#owned.values()) run.handOver(graceMs);
  }

  /** Drops everything, and commits nothing more. */
  stop(): void {
    this.#committer?.stop();
    this.#committer = undefined;
    this.#claims.stop();
    this.#rejectStarts("This server lost its lease, and the start may not have taken effect.");
    for (const owned of this.#owned.values()) this.drop(owned);
    this.#restorer?.stop();
    this.#restorer = undefined;
  }
}
