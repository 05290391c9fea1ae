import type { Link, PlanNode } from "../../../sdk/format/plan.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { NodeHandler } from "../../nodes/behaviour.js";
import type { Clock } from "../base/clock.js";
import { type EndMarker, hasFailed, type NodeHead, SUCCEEDED } from "../journal/head.js";
import { failsWithParents } from "../journal/join-rules.js";
import type { Attempt } from "./attempt.js";
import { hasCarried, Input, type LinkedNode } from "./input.js";
import { areAbsorbed } from "./node-failures.js";
import { NodeWriter } from "./node-writer.js";
import type { RunContext } from "./run-context.js";

// A node's turn ends after this long, so that other executions get theirs and a commit can begin.
const TURN_MS = 0.4;

/**
 * One node of a running execution: its inputs, its turns and its ending. All that changes state
 * happens in `advance`, the node's turn; whatever happens in between is queued with `later`.
 */
export abstract class NodeRunner<Note = unknown> extends NodeWriter<Note> implements LinkedNode {
  awake: boolean;
  failure: EndMarker | undefined;
  /** The engine threw in the middle of its turn, so its state cannot be trusted and it gets no further turn. */
  isBroken = false;
  readonly #jobs: (() => void)[] = [];
  #turnEndsAt: number | undefined;
  #cancelDeadline: (() => void) | undefined;

  constructor(run: RunContext, node: PlanNode, last: NodeHead) {
    super(run, node, last);
    this.awake = last.head.end === undefined;
    if (hasFailed(last.head)) this.failure = last.head.end;
  }

  /** Called before the jobs from `later`, when all its notes are in the journal. */
  protected beginTurn(): void {}
  /** Does what can be done now. */
  protected abstract work(): void;
  /** Whether it has done all that it ever will. */
  protected abstract get isFinished(): boolean;
  /** How many calls with side effects are under way. */
  get attempts(): number {
    return 0;
  }
  /** Gives attempts under way this long to finish. */
  windDown(_clock: Clock, _graceMs: number): void {}
  /** Fires the abort signals of attempts under way. What they return within the grace period is still recorded. */
  abortAttempts(): void {}
  timeOutAttempts(): void {}
  runningAttempts(): Attempt[] {
    return [];
  }
  /** Called once, before its end marker is written. */
  protected close(): void {}
  /** Called once its notes have been restored, before its first turn. */
  restored(): void {}
  /** Its run is leaving this server. With `goesOn`, the execution will be restored. */
  leave(_goesOn: boolean): void {}
  /** The last chance to make its notes quicker to restore. */
  protected beforeParking(): void {}

  /**
   * `runners` is by node index. The lists come from `map`: V8 may allocate a literal in the old generation, where it
   * would keep the whole run alive until a full garbage collection.
   */
  static connect(runners: readonly NodeRunner[]): void {
    const runnerOf = ({ index }: PlanNode): NodeRunner => runners[index] as NodeRunner;
    const inputOf = (link: Link): Input =>
      runnerOf(link.target).inputs[link.target.inputs.indexOf(link)] as Input;
    for (const runner of runners)
      runner.inputs = runner.node.inputs.map((link) => new Input(link, runnerOf(link.source), runner));
    for (const runner of runners) runner.outputs = runner.node.outputs.map(inputOf);
  }

  wake(): void {
    this.awake = true;
  }

  later(job: () => void): void {
    this.#jobs.push(job);
    this.awake = true;
    this.run.schedule();
  }

  awaitCommit(): void {
    this.run.commits.wakeOnCommit(this);
  }

  fetch<Value>(read: () => Promise<Value>, use: (value: Value) => void): void {
    this.run.fetch(read, (value) => this.later(() => use(value)));
  }

  alarm(time: number, onDue: () => void): () => void {
    return this.run.alarms.set(time, () => this.later(onDue));
  }

  unlessHalted(job: () => void): void {
    if (!this.isHalted) job();
    else if (this.run.isPaused) this.alarm(this.run.now, () => this.unlessHalted(job));
  }

  advance(): void {
    this.awake = false;
    if (this.head.end || this.isBroken) return;
    this.#turnEndsAt = undefined;
    this.beginTurn();
    if (this.#jobs.length > 0) for (const job of this.#jobs.splice(0)) job();
    this.work();
    if (this.node.policy.deadlineMs !== undefined) this.#watchDeadline(this.node.policy.deadlineMs);
    if (this.failure) {
      if (this.attempts === 0) this.#end(this.failure);
    } else if (!this.run.isHalted && this.isFinished) this.#endWithInput();
    this.seal();
  }

  park(): void {
    if (this.head.end || this.isBroken) return;
    this.beforeParking();
    this.seal();
  }

  get isHalted(): boolean {
    return this.failure !== undefined || this.run.isHalted;
  }

  /** Whether it may handle one more message in this turn. If not, it will get another turn. */
  mayGoOn(): boolean {
    if (this.isHalted || this.run.isOutOfMemory) return false;
    const now = performance.now();
    this.#turnEndsAt ??= now + TURN_MS;
    if (now > this.#turnEndsAt) {
      this.wake();
      return false;
    }
    if (!this.isAheadOfCommits() && !this.mustAwaitCommit) return true;
    this.awaitCommit();
    return false;
  }

  /** Whether this run, or the whole server, has made more output than it has been able to store. */
  protected get mustAwaitCommit(): boolean {
    return this.run.journal.isFull || this.run.host.memory.isBehindCommits;
  }

  /** The input whose message was emitted first. That order is the same in every run. */
  protected nextInput(): Input | undefined {
    let first: Input | undefined;
    let firstPosition = Number.POSITIVE_INFINITY;
    for (const input of this.inputs) {
      const arrival = input.peek();
      if (arrival === null) firstPosition = 0;
      else if (arrival && arrival.position < firstPosition) {
        first = input;
        firstPosition = arrival.position;
      }
    }
    return firstPosition === 0 ? undefined : first;
  }

  get isReading(): boolean {
    return this.inputs.some((input) => input.isReading);
  }

  protected get isDrained(): boolean {
    return this.inputs.every(isDrained);
  }

  /** Whether it fails with a parent. Whatever its `trigger`, it does so if it has no message to go on with. */
  protected get failsUpstream(): boolean {
    if (failsWithParents(this.node, (parent) => hasFailed(this.run.headOf(parent)))) return true;
    return (
      this.inputs.some(comesFromFailure) &&
      this.inputs.every((input) => input.link.pairing || !input.hasCarried)
    );
  }

  /** Whether a parent's failure left it with no output, so that going on would only hide that failure. */
  protected get hasNoOutput(): boolean {
    return false;
  }

  /** Notes its first activity, from which `deadlineMs` counts. */
  protected begin(): void {
    if (this.node.policy.deadlineMs === undefined || this.head.startedAt !== undefined) return;
    this.head.startedAt = this.run.now;
    this.touch();
  }

  fail(status: "FAILURE" | "TIMED_OUT", error: StoredFailure, escalates = false): void {
    if (this.failure) return;
    this.failure = { status, error };
    if (escalates || !areAbsorbed(this.run)) {
      this.failure = { status, error, fatal: true };
      this.run.fail(status, error);
    }
    this.windDown(this.run.host.clock, this.run.host.settings.graceMs);
  }

  timeOut(message: string): void {
    this.fail("TIMED_OUT", { name: "TimeoutError", message, nodeId: this.node.id, stack: null });
    this.abortAttempts();
  }

  #watchDeadline(deadlineMs: number): void {
    if (this.head.startedAt === undefined || this.#cancelDeadline) return;
    // In a fork, the node's `deadlineMs` starts again.
    const from = Math.max(this.head.startedAt, this.run.record.createdAt);
    const { startsChildren = false } = this.run.workflow.behaviourOf(this.node) as NodeHandler;
    const message = `Node "${this.node.id}" did not finish within its deadline of ${deadlineMs} ms.`;
    this.#cancelDeadline = this.run.deadlines.watch(from + deadlineMs, startsChildren, () =>
      this.later(() => this.timeOut(message)),
    );
  }

  #endWithInput(): void {
    if (this.inputs.some(comesFromFailure)) {
      if (this.failsUpstream || this.hasNoOutput) {
        this.failure = { status: "UPSTREAM_FAILED" };
        this.#end(this.failure);
        if (!areAbsorbed(this.run)) this.run.failWithUnabsorbed();
        return;
      }
      this.head.pastFailure = true;
    }
    this.#end(this.inputs.length === 0 || this.inputs.some(hasCarried) ? SUCCEEDED : { status: "SKIPPED" });
  }

  #end(marker: EndMarker): void {
    this.close();
    this.#cancelDeadline?.();
    this.head.waiting = undefined;
    if (this.failure) {
      // The marker of a failure gets a row of its own, which a retry leaves out of its copy.
      this.touch();
      this.seal();
    }
    this.head.end = marker;
    this.touch();
    this.run.nodeEnded();
    for (const output of this.outputs) output.target.wake();
  }
}

const isDrained = (input: Input): boolean => input.isDrained;
export const comesFromFailure = (input: Input): boolean =>
  !input.link.pairing && hasFailed(input.source.head);
