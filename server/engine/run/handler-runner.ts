import Denque from "denque";
import type { PlanNode } from "../../../sdk/format/plan.js";
import type { NodeHandler, Outcome, Pause, PauseResult } from "../../nodes/behaviour.js";
import { describeFailure } from "../../nodes/failure.js";
import type { Emission } from "../../nodes/message.js";
import type { Clock } from "../clock.js";
import type { NodeHead } from "../journal/head.js";
import { toDateTime } from "../time.js";
import { Attempt } from "./attempt.js";
import { Children } from "./children.js";
import { type ChildMemo, type Delivery, FIRST_ATTEMPT, type Memo } from "./delivery.js";
import { Effects } from "./effects.js";
import { backoffMs, giveUp, traitsOf } from "./failure-policy.js";
import type { Arrival } from "./input.js";
import { NodeRunner } from "./node-runner.js";
import { checkOutputSize } from "./output-size.js";
import type { Run } from "./run.js";
import { Waits } from "./waits.js";

// How far past its oldest unfinished message a node runs, beyond its concurrency.
const LOOKAHEAD = 1024;

/** The memo of a message whose output went out before a retry moved the cursor back. */
const DONE_BEFORE: Memo = { attempt: 1, output: [] };

const isPause = (outcome: Outcome): outcome is Pause => !Array.isArray(outcome);

/** Runs a node that takes each message by itself, with ordering, concurrency, retries and pauses. */
export class HandlerRunner extends NodeRunner<Memo> {
  readonly handler: NodeHandler;
  /** The deliveries whose output has yet to go out, in order. */
  readonly #window = new Denque<Delivery>();
  /** Those whose handler is due to be called. */
  #ready: Delivery[] = [];
  #unsettled = 0;
  readonly #effects: Effects | undefined;
  readonly #waits: Waits | undefined;
  #children: Children | undefined;
  #cancelTimers: Set<() => void> | undefined;
  /** A trigger's one message. */
  #start: Arrival | undefined;

  constructor(run: Run, node: PlanNode, last: NodeHead, handler: NodeHandler) {
    super(run, node, last);
    this.handler = handler;
    this.#effects = handler.effects ? new Effects(this) : undefined;
    this.#waits = handler.signal && new Waits(this, handler.signal);
    if (node.role === "trigger" && this.head.cursor === 0) this.#start = run.startArrival();
  }

  protected get isFinished(): boolean {
    return this.#window.isEmpty() && this.#start === undefined && this.isDrained;
  }

  override get attempts(): number {
    return this.isBroken ? 0 : (this.#effects?.count ?? 0);
  }

  override runningAttempts(): Attempt[] {
    return this.#effects?.running() ?? [];
  }

  override abortAttempts(): void {
    this.#effects?.abort();
  }

  override windDown(clock: Clock, graceMs: number): void {
    this.#effects?.windDown(clock, graceMs);
  }

  showActivity(): void {
    this.#effects?.showActivity();
  }

  protected work(): void {
    do {
      this.#callReady();
      this.#release();
    } while (this.#take() || this.#waits?.readMail());
    const isWaiting = this.#unsettled > 0 && this.attempts === 0 && this.#ready.length === 0;
    if (isWaiting === (this.head.waiting === true) || this.isReading) return;
    this.head.waiting = isWaiting || undefined;
    this.touch();
  }

  protected override close(): void {
    for (const cancel of this.#cancelTimers ?? []) cancel();
    this.#waits?.close();
    this.#children?.close();
  }

  #take(): boolean {
    const { concurrency } = this.handler;
    if (this.#unsettled >= concurrency || this.#window.length >= concurrency + LOOKAHEAD) return false;
    const input = this.isHalted ? undefined : this.nextInput();
    const arrival = this.#start ?? input?.peek();
    if (!arrival) return false;
    if (this.#effects && this.#unsettled + this.#effects.unrecorded() >= concurrency) {
      this.awaitCommit();
      return false;
    }
    if (!this.mayGoOn()) return false;
    if (input) input.take();
    else {
      this.#start = undefined;
      this.recordStart(this.node);
    }
    this.begin();
    const { position, at, message, encodedEnvelope } = arrival;
    const memo = this.head.notesFrom === undefined ? undefined : this.#noteFor(position);
    const delivery = {
      position,
      at,
      message,
      encodedEnvelope,
      memo: memo ?? (position <= (this.head.rerun?.doneThrough ?? 0) ? DONE_BEFORE : FIRST_ATTEMPT),
      gate: input ? position : 0,
    };
    this.#window.push(delivery);
    if (delivery.memo.output) return true;
    this.#unsettled++;
    this.#proceed(delivery);
    return true;
  }

  /** A child's failure that the origin learned of but never acted on is dropped, so that the fork continues the child. */
  #noteFor(position: number): Memo | undefined {
    const key = String(position);
    const memo = this.notes.values.get(key);
    const kind = memo?.answer?.kind;
    const isChildFailure = kind === "childFailed" || (kind === "expired" && memo?.lastChild !== undefined);
    if (!memo || !isChildFailure) return memo;
    const isInherited = Number(this.notes.positionOf(key)) <= (this.run.record.inherited ?? 0);
    return isInherited ? { ...memo, answer: undefined } : memo;
  }

  /** Sets a delivery on the course that its memo gives, the same live and after a restart. */
  #proceed(delivery: Delivery): void {
    const { timer, wait, child } = delivery.memo;
    if (timer) {
      this.#cancelTimers ??= new Set();
      const cancel = this.alarm(timer.until, () => {
        this.#cancelTimers?.delete(cancel);
        this.resume(delivery, timer.backoff ? undefined : { kind: "time" }, delivery.memo.lastChild);
      });
      this.#cancelTimers.add(cancel);
    } else if (wait) this.#waits?.watch(delivery, wait);
    else if (child) this.#childKeeper().watch(delivery, child);
    else this.#ready.push(delivery);
  }

  #childKeeper(): Children {
    this.#children ??= new Children(this);
    return this.#children;
  }

  /** Replaces the memo and has it recorded. */
  note(delivery: Delivery, memo: Memo): void {
    delivery.memo = memo;
    // The note is written in this turn, and a turn's rows are committed together.
    delivery.gate = this.run.journal.position + 1;
    this.notes.set(String(delivery.position), memo);
  }

  /** Ends a pause, so that the handler is called again. */
  resume(delivery: Delivery, answer?: PauseResult, lastChild?: ChildMemo): void {
    const { attempt, state } = delivery.memo;
    this.note(delivery, { attempt, state, answer, lastChild });
    this.#ready.push(delivery);
  }

  #callReady(): void {
    const due = this.#ready;
    if (due.length === 0) return;
    if (this.run.journal.isFull) {
      this.awaitCommit();
      return;
    }
    this.#ready = [];
    for (const delivery of due) {
      if (this.#effects) {
        if (!this.isHalted && this.run.checkpoints.mayAct(this, delivery.gate))
          this.#effects.start(new Attempt(this, delivery));
        else this.#ready.push(delivery);
      } else if (this.isHalted) this.#ready.push(delivery);
      else this.#callPure(new Attempt(this, delivery));
    }
    // A pure handler that paused for nothing goes on in its next turn.
    if (!this.#effects && !this.isHalted && this.#ready.length > 0) this.wake();
  }

  #callPure(attempt: Attempt): void {
    let outcome: Outcome;
    try {
      outcome = this.handler.handle(attempt.message, attempt) as Outcome;
    } catch (error) {
      this.threw(attempt, error);
      return;
    }
    this.returned(attempt, outcome);
  }

  returned(attempt: Attempt, outcome: Outcome): void {
    const { delivery, iteration } = attempt;
    const tooLarge = checkOutputSize(isPause(outcome) ? (outcome.emit ?? []) : outcome);
    if (tooLarge) {
      this.#failAttempt(attempt, tooLarge);
      return;
    }
    if (iteration !== undefined) {
      this.record({ type: "IterationEnded", messageId: delivery.message.envelope.id, iteration });
    }
    if (isPause(outcome)) this.#pause(delivery, outcome);
    else this.#settle(delivery, outcome);
  }

  threw(attempt: Attempt, error: unknown): void {
    let outcome: Outcome | undefined;
    let cause = error;
    try {
      outcome = this.handler.recover?.(error, attempt.message, attempt);
    } catch (rethrown) {
      cause = rethrown;
    }
    if (outcome) this.returned(attempt, outcome);
    else this.#failAttempt(attempt, cause);
  }

  #pause(delivery: Delivery, pause: Pause): void {
    const { state, until, signal, child, emit, resetsAttempts, keepsChild } = pause;
    for (const emission of emit ?? []) this.emit(emission);
    const { attempt, answer, lastChild } = delivery.memo;
    // Once the handler has moved on from a child's outcome, it wants a new child if it asks for one.
    const hasMovedOn = answer !== undefined && answer.kind !== "time" && !keepsChild;
    const base = {
      attempt: resetsAttempts ? 1 : attempt,
      state,
      lastChild: hasMovedOn ? undefined : lastChild,
    };
    if (child) this.#childKeeper().start(delivery, base, child);
    else if (signal) this.#waits?.open(delivery, base, signal);
    else {
      this.note(
        delivery,
        until === undefined ? { ...base, answer: { kind: "time" } } : { ...base, timer: { until } },
      );
      this.#proceed(delivery);
    }
  }

  #failAttempt({ delivery, message, attempt }: Attempt, error: unknown): void {
    const failure = describeFailure(error, this.node.id);
    const traits = traitsOf(error);
    const { retry, failureBudget } = this.node.policy;
    const backoff = backoffMs(retry, failure, traits, attempt);
    const { state, lastChild } = delivery.memo;
    const failed = { type: "AttemptFailed", messageId: message.envelope.id, attempt, failure } as const;
    this.run.host.telemetry.attemptFailed(this.run.record, failure, attempt);
    if (backoff !== undefined) {
      const until = this.run.now + backoff;
      this.record({ ...failed, retryAt: toDateTime(until) });
      this.note(delivery, { attempt: attempt + 1, state, lastChild, timer: { until, backoff: true } });
      this.#proceed(delivery);
      return;
    }
    const output = giveUp(this, message, { failure, attempts: attempt, escalates: traits.escalates });
    // Only a retry past the failure budget runs the message again, and a loop's state may be large.
    const setAside = failureBudget ? { position: delivery.position, state, lastChild } : {};
    this.record({ ...failed, retryAt: null, setAside: output ? setAside : false });
    if (output) this.#settle(delivery, output);
    // It stays unfinished, with its attempts restored, for `retryNode`.
    else this.note(delivery, { attempt: 1, state, lastChild });
  }

  #settle(delivery: Delivery, output: readonly Emission[]): void {
    this.#unsettled--;
    this.#effects?.holdSlot(this.run.journal.position + 1);
    const memo = { attempt: delivery.memo.attempt, output };
    if (delivery !== this.#window.peekFront()) {
      this.note(delivery, memo);
      return;
    }
    this.#pass(delivery, output);
    this.#release();
  }

  /** Output keeps input order: it goes out once every earlier message has settled. */
  #release(): void {
    for (let next = this.#window.peekFront(); next?.memo.output; next = this.#window.peekFront()) {
      // A node that has failed is about to end, and has no later turn for the rest.
      if (this.run.journal.isFull && !this.failure) {
        this.awaitCommit();
        return;
      }
      this.#pass(next, next.memo.output);
    }
  }

  #pass(delivery: Delivery, output: readonly Emission[]): void {
    this.#window.shift();
    for (const emission of output) this.emit(emission, delivery);
    if (delivery.memo !== FIRST_ATTEMPT) this.notes.withdraw(String(delivery.position));
    this.head.cursor = delivery.position;
    this.touch();
  }
}
