import { setTimeout as sleep } from "node:timers/promises";
import Denque from "denque";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Claim, Committed, ExecutionState } from "../../store/commit.js";
import type { Mail } from "../../store/inbox.js";
import type { NewExecution } from "../../store/insert-executions.js";
import type { CompiledWorkflow } from "../catalog/program.js";
import type { Core } from "../core.js";
import { inEmptyContext } from "../empty-context.js";
import type { Attempt } from "../run/attempt.js";
import type { Checkpoint } from "../run/checkpoints.js";
import type { RunHost } from "../run/host.js";
import { Run } from "../run/run.js";
import { type Claimant, Committer } from "./committer.js";
import { restoreRun } from "./restore.js";
import { createRunHost } from "./run-host.js";
import { Suspects } from "./suspects.js";
import { type PendingStart, Tenant, wasCreated } from "./tenant.js";

// Small enough that servers which look at the same moment each get a part of the queue.
const CLAIM_SIZE = 256;
// After so long, what is done goes to the database, which then works while the remaining executions have their turns.
const ROUND_MS = 0.2;
const RETRY_RESTORE_MS = 250;

/** Holds this server's executions in memory, gives them turns and has their work committed. */
export class Worker implements Claimant {
  /** How many turns it has given to executions. */
  turns = 0;
  readonly #core: Core;
  readonly #host: RunHost;
  #committer: Committer | undefined;
  readonly #tenants = new Map<string, Tenant>();
  /** Claimed and being read, each with whether mail came meanwhile. */
  readonly #arriving = new Map<string, boolean>();
  readonly #summoned = new Set<string>();
  readonly #suspects = new Suspects();
  readonly #starts = new Set<PendingStart>();
  readonly #due = new Denque<Run>();
  #isTurnPlanned = false;
  #wantsWork = false;
  #isBacklogged = false;
  #handOverGraceMs: number | undefined;

  constructor(core: Core) {
    this.#core = core;
    this.#host = createRunHost(core, this);
  }

  get size(): number {
    return this.#tenants.size + this.#arriving.size;
  }

  /** Whether anything is under way, side effects apart. */
  get isBusy(): boolean {
    if (this.#isTurnPlanned || this.#arriving.size > 0 || this.#committer?.isIdle === false) return true;
    return [...this.#tenants.values()].some(({ run }) => run.isFetching);
  }

  /** The attempts with side effects that have not returned. */
  runningAttempts(): Attempt[] {
    return [...this.#tenants.values()].flatMap(({ run }) =>
      run.runners.flatMap((runner) => runner.runningAttempts()),
    );
  }

  get canCommit(): boolean {
    return this.#committer?.isFailing === false;
  }

  holds(id: string): boolean {
    return this.#tenants.has(id) || this.#arriving.has(id);
  }

  get #room(): number {
    const { worker, maxInMemory } = this.#core.settings;
    return worker && this.#handOverGraceMs === undefined ? maxInMemory - this.size : 0;
  }

  /** Begins to work under a new lease. */
  open(serverId: string): void {
    this.#committer = new Committer(this.#core.connection.commitDb, serverId, this, this.#core.telemetry);
  }

  /** Writes a new execution with the next commit and, if there is room, runs it here. */
  start(program: CompiledWorkflow, execution: NewExecution): Promise<NewExecution | undefined> {
    const committer = this.#committer;
    if (!committer || !this.canCommit) {
      return Promise.reject(
        new MillraceError("UNAVAILABLE", "The database cannot be written just now. Try again."),
      );
    }
    return new Promise((resolve, reject) => {
      const start: PendingStart = {
        execution,
        resolve: (created) => this.#starts.delete(start) && resolve(created),
        reject: (error) => this.#starts.delete(start) && reject(error),
      };
      this.#starts.add(start);
      // While others are queued for room, a new one takes its place behind them.
      if (program.isRunnable && this.#room > 0 && !this.#isBacklogged)
        this.#startHere(committer, program, start);
      else this.#enqueue(committer, start);
      this.#planTurn();
    });
  }

  #startHere(committer: Committer, program: CompiledWorkflow, start: PendingStart): void {
    const run = new Run(this.#host, program, { ...start.execution, status: "RUNNING" });
    const tenant = new Tenant(this, committer.serverId, run, start);
    this.#tenants.set(run.id, tenant);
    // With a key it has first to learn whether it is the first.
    if (start.execution.idempotencyKey === null) run.begin();
    else tenant.beginOnCommit();
  }

  #enqueue(committer: Committer, { execution, resolve, reject }: PendingStart): void {
    const confirm = (committed: Committed): void => {
      resolve(wasCreated(execution, committed) ? execution : undefined);
      this.#core.changes.announce(execution.id, false);
      this.#core.changes.announceWork();
      this.seekWork();
    };
    committer.add({
      takeShare: () => ({
        bytes: execution.input.length,
        addTo: (writes) => writes.created.push(execution),
        confirm,
        refuse: reject,
      }),
    });
  }

  schedule(run: Run): void {
    this.#due.push(run);
    this.#planTurn();
  }

  commit(run: Run): void {
    const tenant = this.#tenants.get(run.id);
    if (tenant?.run !== run) return;
    this.#committer?.add(tenant);
    this.#planTurn();
  }

  #planTurn(): void {
    if (this.#isTurnPlanned) return;
    this.#isTurnPlanned = true;
    setImmediate(this.#turn);
  }

  readonly #turn = (): void => {
    const endsAt = performance.now() + ROUND_MS;
    for (let left = this.#due.length; left > 0 && performance.now() < endsAt; left--) {
      const run = this.#due.shift() as Run;
      inEmptyContext(() => run.advance());
      this.turns++;
    }
    this.#isTurnPlanned = false;
    if (this.#due.length > 0) this.#planTurn();
    this.#committer?.flush();
  };

  afterCommit(
    tenant: Tenant,
    { state: wanted, writes, rows }: Checkpoint,
    state: ExecutionState | undefined,
  ): void {
    const { changes, upkeep, telemetry, admission, reads } = this.#core;
    const { run } = tenant;
    const ended = state !== undefined && state.endedAt !== null;
    if (wanted?.leaving) this.#tenants.delete(run.id);
    for (const row of rows) if (run.program.plan.nodes[row.node]?.givesResults) reads.tails.keep(run.id, row);
    changes.announce(run.id, ended, ended ? tenant.finalRow(state) : undefined);
    if (writes?.created.length) {
      if (writes.created.some((child) => child.queuedFor !== null)) void admission.rounds.request();
      this.seekWork();
      changes.announceWork();
    }
    if (typeof state?.wakeAt === "number") upkeep.expectWake(state.wakeAt);
    if (!ended) return;
    telemetry.runEnded(run.record, state.status, wanted?.error);
    admission.slotFreed(run.program);
    if (state.unsettled) void upkeep.tidy.request();
  }

  evict({ run }: Tenant): void {
    this.#tenants.delete(run.id);
    run.abandon();
  }

  /** These executions were sent something. Those that are parked will be claimed. */
  notice(ids: readonly string[]): void {
    for (const id of ids) {
      const run = this.#tenants.get(id)?.run;
      if (run && !run.state.leaving) run.mailbox.check();
      else if (this.#arriving.has(id)) this.#arriving.set(id, true);
      else {
        this.seekWork();
        this.#core.changes.announceWork();
      }
    }
  }

  /** A signal is on its way to this execution. If it is parked, it is claimed and read meanwhile. */
  summon(id: string): void {
    if (this.holds(id) || this.#room <= this.#summoned.size) return;
    this.#summoned.add(id);
    this.seekWork();
  }

  /** Hands over mail that this server has just stored. */
  deliver(id: string, mail: Mail): void {
    const run = this.#tenants.get(id)?.run;
    if (!run || run.state.leaving || !run.mailbox.takeByHand(mail)) this.notice([id]);
  }

  hasUnreadMail(id: string, mail: number): boolean {
    return (this.#tenants.get(id)?.run.mailbox.seen ?? mail) < mail;
  }

  seekWork(): void {
    this.#wantsWork = true;
    this.#planTurn();
  }

  nextClaim(): Claim | undefined {
    if (!this.#wantsWork) return undefined;
    const limit = Math.min(this.#room, CLAIM_SIZE - Math.max(0, this.#arriving.size - this.#suspects.count));
    if (limit <= 0) return undefined;
    this.#wantsWork = false;
    const ids = [...this.#summoned].slice(0, limit);
    this.#summoned.clear();
    return {
      ids,
      limit: limit - ids.length,
      definitionIds: this.#core.catalog.runnable,
      now: this.#core.clock.now(),
    };
  }

  claimed(claim: Claim, ids: readonly string[]): void {
    const fresh = ids.filter((id) => !this.holds(id));
    for (const id of fresh) void this.#moveIn(id);
    const mayBeMore = fresh.length >= claim.limit;
    this.#isBacklogged = mayBeMore && this.#room <= 0;
    if (mayBeMore) this.seekWork();
    else this.#core.upkeep.claimedAllDue();
  }

  async #moveIn(id: string): Promise<void> {
    const committer = this.#committer;
    this.#arriving.set(id, false);
    while (committer && committer === this.#committer) {
      try {
        const run = await restoreRun(this.#core, this.#host, id);
        await this.#suspects.holdBack(
          run,
          // Mail may be a cancel, which should not have to wait.
          () =>
            committer !== this.#committer || this.#handOverGraceMs !== undefined || !!this.#arriving.get(id),
        );
        if (committer !== this.#committer) return;
        const tenant = new Tenant(this, committer.serverId, run);
        this.#tenants.set(id, tenant);
        if (this.#arriving.get(id)) run.mailbox.check();
        this.#arriving.delete(id);
        // If its pure functions are what kills servers, it must be aborted for that, and not be claimed for ever.
        if (run.record.stalls > 0) tenant.beginOnCommit();
        else run.begin();
        if (this.#handOverGraceMs !== undefined) run.handOver(0);
        return;
      } catch (error) {
        this.#core.telemetry.backgroundError(error);
        await sleep(RETRY_RESTORE_MS);
      }
    }
  }

  revoked(serverId: string): void {
    if (this.#committer?.serverId !== serverId) return;
    this.stop();
    this.#core.upkeep.leaseLost();
  }

  /** Takes no more work, and gives back each execution once its attempts are over. */
  handOver(graceMs: number): void {
    this.#handOverGraceMs = graceMs;
    for (const { run } of this.#tenants.values()) run.handOver(graceMs);
  }

  /** Drops everything, and commits nothing more. */
  stop(): void {
    this.#committer?.stop();
    this.#committer = undefined;
    const message =
      "This server lost its lease, and the start may not have taken effect. Repeat it with an idempotency key.";
    for (const start of this.#starts) start.reject(new MillraceError("UNAVAILABLE", message));
    for (const tenant of this.#tenants.values()) this.evict(tenant);
    this.#arriving.clear();
  }
}
