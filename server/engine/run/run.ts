import { setTimeout as sleep } from "node:timers/promises";
import type { PlanNode } from "../../../sdk/format/plan.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import { type ExecutionStatus, hasEnded } from "../../../sdk/model/lifecycle.js";
import { metadataOf } from "../../nodes/message.js";
import type { Payload } from "../../payloads/payload.js";
import { isOutage } from "../../store/database-error.js";
import { familyOf } from "../../store/shared-values.js";
import { type Clock, monotonicClock } from "../base/clock.js";
import { NextAlarm } from "../base/next-alarm.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { type EndMarker, type Head, lastPosition, type NodeHead, newHead } from "../journal/head.js";
import { Journal } from "../journal/journal.js";
import { Alarms } from "./alarms.js";
import { CollectorRunner } from "./collector-runner.js";
import { CommitTracker } from "./commit-tracker.js";
import { Deadlines } from "./deadlines.js";
import type { Arrival } from "./delivery.js";
import { HandlerRunner } from "./handler-runner.js";
import { firstUnabsorbed } from "./node-failures.js";
import { NodeRunner } from "./node-runner.js";
import { Outbox } from "./outbox.js";
import type { RunContext } from "./run-context.js";
import { inputBytesOf, type RunHost, type RunRecord } from "./run-host.js";
import { RunInbox } from "./run-inbox.js";
import { RunMemory } from "./run-memory.js";
import { type Leaving, RUNNING, type RunState, stateOf, WAITING } from "./run-state.js";
import type { SuspensionFactories } from "./suspension.js";

const RETRY_READ_MS = 250;
const MEMORY_CHECK_MS = 100;

type Outcome = Omit<RunState, "leaving">;

export interface RunSetup {
  readonly host: RunHost;
  readonly suspensions: SuspensionFactories;
}

/** An execution in its owner's memory, from when it is started or restored until it ends, parks or is handed back. */
export class Run implements RunContext {
  readonly id: string;
  readonly host: RunHost;
  readonly record: RunRecord;
  readonly workflow: CompiledWorkflow;
  readonly input: Payload;
  readonly journal: Journal;
  readonly commits: CommitTracker;
  readonly alarms: Alarms;
  readonly deadlines: Deadlines;
  readonly attemptAlarm: NextAlarm;
  readonly memory: RunMemory;
  readonly outbox = new Outbox();
  readonly inbox = new RunInbox(this);
  /** By node index. */
  readonly runners: readonly NodeRunner[];

  now: number;
  state: RunState;
  isOutOfMemory = false;
  isPaused = false;
  readonly #order: readonly NodeRunner[];
  #unended: number;
  /** True at first, so that nothing gives it a turn before `begin`. */
  #scheduled = true;
  #fetching = 0;
  /** How it will end, once its attempts are over. */
  #outcome: Outcome | undefined;
  #successor: RunRecord | undefined;
  #handingOver = false;
  /** For parking, or for another look at the memory. The next turn cancels it. */
  #timer: NodeJS.Timeout | undefined;

  /** Without `heads` it is new, and its row has yet to be written. */
  constructor(
    { host, suspensions }: RunSetup,
    workflow: CompiledWorkflow,
    record: RunRecord,
    input: Payload,
    heads?: readonly NodeHead[],
  ) {
    this.id = record.id;
    this.host = host;
    this.record = record;
    this.workflow = workflow;
    this.input = input;
    this.now = host.clock.now();
    this.state = stateOf(record.status);
    this.commits = new CommitTracker(this, heads !== undefined);
    this.alarms = new Alarms(host.clock);
    this.deadlines = new Deadlines(this, record.graceUntil ?? null);
    this.attemptAlarm = new NextAlarm(host.clock, () => {
      for (const runner of this.runners) runner.timeOutAttempts();
    });
    this.memory = new RunMemory(host.memory, inputBytesOf(record));
    this.journal = new Journal(
      record.id,
      familyOf(record),
      Math.max(lastPosition(heads ?? []), record.forkedAtPosition),
    );
    this.runners = workflow.plan.nodes.map((node) => {
      const behaviour = workflow.behaviourOf(node);
      const last = heads?.[node.index] ?? newHead(node);
      return behaviour.kind === "handler"
        ? new HandlerRunner(this, node, last, behaviour, suspensions)
        : new CollectorRunner(this, node, last, behaviour);
    });
    this.#order = workflow.plan.order.map((node) => this.#runnerOf(node));
    this.#unended = this.runners.filter((runner) => !runner.head.end).length;
    NodeRunner.connect(this.runners);
    for (const runner of this.runners) {
      const { end } = runner.head;
      if (end?.fatal) this.#outcome ??= { status: end.status as ExecutionStatus, error: end.error };
    }
    if (heads) this.#outcome ??= this.#unabsorbedFailure();
  }

  begin(): void {
    const { deadlineAt } = this.record;
    this.#scheduled = false;
    if (deadlineAt !== null) this.#watchDeadline(deadlineAt);
    this.schedule();
  }

  headOf(node: PlanNode): Head {
    return this.#runnerOf(node).head;
  }

  wakeNode(index: number): void {
    this.runners[index]?.wake();
  }

  #runnerOf(node: PlanNode): NodeRunner {
    return this.runners[node.index] as NodeRunner;
  }

  startArrival(): Arrival {
    const { id, priority, createdAt, metadata } = this.record;
    const envelope = { id, traceId: id, priority, timestamp: this.now, metadata: metadataOf(metadata ?? {}) };
    return { position: 1, at: createdAt, message: { envelope, payload: this.input } };
  }

  get isHalted(): boolean {
    return this.#outcome !== undefined || this.#handingOver || this.isPaused;
  }

  get isFetching(): boolean {
    return this.#fetching > 0;
  }

  schedule(): void {
    if (this.#scheduled || this.state.leaving) return;
    this.#scheduled = true;
    this.host.schedule(this);
  }

  /** Gives each node that has something to do a turn, parents first, so pure nodes run ahead in one pass. */
  advance(): void {
    this.#scheduled = false;
    if (this.state.leaving || (this.deadlines.isDeciding && !this.isHalted)) return;
    clearTimeout(this.#timer);
    this.now = this.host.clock.now();
    if (this.isOutOfMemory && !this.memory.isInTheWay) {
      this.isOutOfMemory = false;
      for (const runner of this.runners) runner.wake();
    }
    const held = this.memory.bytes;
    const written = this.journal.bytes;
    for (const runner of this.#order) if (runner.awake) this.#giveTurn(runner);
    this.memory.addUnstored(this.journal.bytes - written);
    if (this.isOutOfMemory || (this.memory.bytes > held && this.memory.isInTheWay)) this.#makeRoom();
    this.#updateState();
    if (this.commits.isDue) this.host.commit(this);
  }

  /** It is handed back, to be claimed again when it fits. While attempts are under way, it only stops growing. */
  #makeRoom(): void {
    this.isOutOfMemory = true;
    if (this.#order.some((runner) => runner.attempts > 0))
      this.#timer = setTimeout(() => this.schedule(), MEMORY_CHECK_MS);
    else this.#handingOver = true;
  }

  /** If the engine throws, only this turn is undone. What other nodes' attempts return is still recorded. */
  #giveTurn(runner: NodeRunner): void {
    const rows = this.journal.mark();
    const writes = this.outbox.mark();
    try {
      runner.advance();
    } catch (error) {
      this.journal.rollBack(rows);
      this.outbox.rollBack(writes);
      runner.isBroken = true;
      runner.windDown(monotonicClock, 0);
      this.#failInternally(error);
    }
  }

  #failInternally(error: unknown): void {
    this.fail("FAILURE", this.host.telemetry.internalError(this.record, error));
  }

  #updateState(): void {
    const hasMoreTurns = this.#order.some((runner) => runner.awake);
    if (hasMoreTurns) this.schedule();
    const isWorking = hasMoreTurns || this.#order.some((runner) => runner.attempts > 0);
    if (this.#outcome) {
      if (!isWorking) this.#leave(this.#outcome);
    } else if (this.#unended === 0) {
      if (this.#successor) this.outbox.create(this.#successor);
      this.#leave({ status: "SUCCESS", continuedAsId: this.#successor?.id });
    } else if (this.#handingOver || this.isPaused) {
      // Unless it was idle, there may be messages that no node has taken.
      if (!isWorking) this.#leave({ status: this.state === WAITING ? "WAITING" : "QUEUED" }, "now");
    } else if (isWorking || this.commits.isAwaited) this.state = RUNNING;
    else if (this.#fetching === 0 && !this.#mayCrashAgain) {
      this.state = WAITING;
      this.memory.reserve(0);
      this.#timer = setTimeout(() => this.park(), this.host.settings.parkAfterMs);
    }
  }

  /** After a crash it stays `RUNNING` for a timer that is already due, so that another crash is counted against it. */
  get #mayCrashAgain(): boolean {
    return this.record.crashCount > 0 && (this.alarms.earliest() ?? Number.POSITIVE_INFINITY) <= this.now;
  }

  /** Leaves memory, if it has nothing to do. */
  park(): void {
    if (this.state !== WAITING || this.#scheduled || this.isFetching) return;
    for (const runner of this.#order) runner.park();
    this.#leave(WAITING, this.alarms.earliest());
    this.host.commit(this);
  }

  #leave(outcome: Outcome, wake: Leaving["wake"] = null): void {
    this.state = {
      status: outcome.status,
      error: outcome.error,
      continuedAsId: outcome.continuedAsId,
      leaving: { at: this.host.clock.now(), wake },
    };
    clearTimeout(this.#timer);
    this.alarms.stop();
    this.attemptAlarm.cancel();
    for (const { index } of this.workflow.limitedNodes) this.runners[index]?.leave(!hasEnded(outcome.status));
  }

  fetch<Value>(read: () => Promise<Value>, use: (value: Value) => void): void {
    this.#fetching++;
    const attempt = (): Promise<void> =>
      read().then(
        (value) => {
          this.#fetching--;
          if (!this.state.leaving) use(value);
          this.schedule();
        },
        async (error: unknown) => {
          if (!isOutage(error)) throw error;
          await sleep(RETRY_READ_MS);
          if (!this.state.leaving) await attempt();
        },
      );
    attempt().catch((error: unknown) => {
      if (!this.state.leaving) this.#failInternally(error);
    });
  }

  nodeEnded(): void {
    this.#unended--;
    for (const { index } of this.workflow.continuingNodes) this.wakeNode(index);
  }

  continueAs(successor: RunRecord): void {
    this.#successor = successor;
  }

  failureOf(node: PlanNode): EndMarker | undefined {
    return this.#runnerOf(node).failure;
  }

  #unabsorbedFailure(): Outcome | undefined {
    const failure = this.runners.some((runner) => runner.failure) ? firstUnabsorbed(this) : undefined;
    return failure && { status: failure.status as ExecutionStatus, error: failure.error };
  }

  failWithUnabsorbed(): void {
    this.#outcome ??= this.#unabsorbedFailure();
    this.#windDown(this.host.clock, this.host.settings.graceMs);
  }

  fail(status: "FAILURE" | "TIMED_OUT", error: StoredFailure): void {
    this.#outcome ??= { status, error };
    this.#windDown(this.host.clock, this.host.settings.graceMs);
  }

  cancel(): void {
    this.#interrupt({ status: "CANCELLED" });
  }

  #interrupt(outcome: Outcome): void {
    this.#outcome ??= outcome;
    for (const runner of this.runners) runner.abortAttempts();
    this.schedule();
  }

  /** Lets attempts finish and gives the execution back, to go on under the same id. */
  handOver(graceMs: number): void {
    this.#handingOver = true;
    this.#windDown(monotonicClock, graceMs);
  }

  /** Lets attempts finish, however long they take, and then leaves memory. Nothing falls due meanwhile. */
  pause(): void {
    if (this.state.leaving) return;
    this.isPaused = true;
    this.inbox.stopExpiries(this.host.clock.now());
    this.alarms.stop();
    this.commits.resendState();
    this.schedule();
  }

  /** For one that is still here, since its attempts have outlasted the pause. */
  unpause(): void {
    if (this.state.leaving) return;
    this.isPaused = false;
    this.alarms.restart();
    for (const runner of this.runners) runner.wake();
    this.commits.resendState();
    this.schedule();
  }

  attemptWasCutOff(): void {
    if (this.#handingOver) this.#outcome ??= { status: "ABORTED" };
  }

  /** Stops without writing to the database, which no longer takes this server's commits. */
  abandon(): void {
    this.#leave({ status: "ABORTED" });
    this.#windDown(monotonicClock, 0);
  }

  /** Fails the execution because the database refused its commit. Later output depends on that commit, so it is discarded. */
  crash(error: unknown): void {
    this.journal.takeRows();
    this.journal.takeValues();
    this.outbox.take();
    this.#leave({ status: "FAILURE", error: this.host.telemetry.internalError(this.record, error) });
    this.#windDown(monotonicClock, 0);
  }

  #windDown(clock: Clock, graceMs: number): void {
    for (const runner of this.runners) runner.windDown(clock, graceMs);
    this.schedule();
  }

  #watchDeadline(deadline: number): void {
    const expire = (): void => {
      const { createdAt, startAt } = this.record;
      const message = `The execution did not finish within its deadline of ${deadline - Math.max(createdAt, startAt ?? createdAt)} ms.`;
      this.#interrupt({
        status: "TIMED_OUT",
        error: { name: "TimeoutError", message, nodeId: null, stack: null },
      });
    };
    this.deadlines.watch(deadline, this.workflow.childWorkflowIds.length > 0, expire);
  }
}
