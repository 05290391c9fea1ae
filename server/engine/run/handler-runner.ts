import Denque from "denque";
import type { PlanNode } from "../../../sdk/format/plan.js";
import type { NodeHandler, Outcome, Pause, PauseResult } from "../../nodes/behaviour.js";
import { describeFailure } from "../../nodes/failure.js";
import type { Emission } from "../../nodes/message.js";
import type { Clock } from "../base/clock.js";
import { toDateTime } from "../base/date-time.js";
import {
  type DeliveryNote,
  type DeliveryState,
  decodeDeliveryState,
  encodeDeliveryState,
  type LastChild,
} from "../journal/delivery-state.js";
import type { NodeHead } from "../journal/head.js";
import { Attempt } from "./attempt.js";
import type { Arrival, Delivery } from "./delivery.js";
import { Effects } from "./effects.js";
import { applyOnError, backoffMs, traitsOf } from "./failure-policy.js";
import { NodeRunner } from "./node-runner.js";
import { checkOutputSize } from "./output-size.js";
import type { RunContext } from "./run-context.js";
import type { SuspendingNode, Suspension, SuspensionFactories, SuspensionKind } from "./suspension.js";

// How far past its oldest unfinished message a node runs, beyond its concurrency.
const LOOKAHEAD = 1024;

const FIRST_ATTEMPT: DeliveryState = { attempt: 1, phase: { kind: "ready" } };
/** The state of a message whose output went out before a retry moved the cursor back. */
const DONE_BEFORE: DeliveryState = { attempt: 1, phase: { kind: "done", output: [] } };

const isPause = (outcome: Outcome): outcome is Pause => !Array.isArray(outcome);

/** Runs a node that takes each message by itself, with ordering, concurrency, retries and suspensions. */
export class HandlerRunner extends NodeRunner<DeliveryNote> implements SuspendingNode {
  readonly handler: NodeHandler;
  /** The deliveries whose output has yet to go out, in order. */
  readonly #window = new Denque<Delivery>();
  /** Those whose handler is due to be called. */
  #ready: Delivery[] = [];
  /** How many of the window are not done. */
  #unfinished = 0;
  /** Exists only from its first attempt until it ends, because each run would otherwise keep one for every step. */
  #effects: Effects | undefined;
  readonly #factories: SuspensionFactories;
  #suspensions: Map<SuspensionKind, Suspension<SuspensionKind>> | undefined;
  /** A trigger's one message. */
  #start: Arrival | undefined;

  constructor(
    run: RunContext,
    node: PlanNode,
    last: NodeHead,
    handler: NodeHandler,
    factories: SuspensionFactories,
  ) {
    super(run, node, last);
    this.handler = handler;
    this.#factories = factories;

    // Signals can come before the first wait does.
    if (handler.signal) this.#suspension("wait");
    if (node.role === "trigger" && this.head.cursor === 0) this.#start = run.startArrival();
  }

  protected get isFinished(): boolean {
    return this.#window.isEmpty() && this.#start === undefined && this.isDrained;
  }

  override get attempts(): number {
    return this.#effects && !this.isBroken ? this.#effects.count : 0;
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
    } while (this.#take() || this.#readInbox());
    const isWaiting = this.#unfinished > 0 && this.attempts === 0 && this.#ready.length === 0;
    if (isWaiting === (this.head.waiting === true) || this.isReading) return;
    this.head.waiting = isWaiting || undefined;
    this.touch();
  }

  protected override close(): void {
    this.#effects = undefined;
    for (const suspension of this.#suspensions?.values() ?? []) suspension.close();
  }

  #suspension(kind: SuspensionKind): Suspension<SuspensionKind> {
    this.#suspensions ??= new Map();
    const suspension =
      this.#suspensions.get(kind) ?? (this.#factories[kind](this) as Suspension<SuspensionKind>);
    this.#suspensions.set(kind, suspension);
    return suspension;
  }

  #readInbox(): boolean {
    if (!this.#suspensions) return false;
    for (const suspension of this.#suspensions.values()) if (suspension.readInbox?.()) return true;
    return false;
  }

  /** Takes the next message, if it has one and room for it. */
  #take(): boolean {
    const { concurrency } = this.handler;
    if (this.#unfinished >= concurrency || this.#window.length >= concurrency + LOOKAHEAD) return false;
    const input = this.isHalted ? undefined : this.nextInput();
    const arrival = this.#start ?? input?.peek();
    if (!arrival) return false;
    if (this.#effects && this.#unfinished + this.#effects.unrecorded() >= concurrency) {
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
    const state = this.#stateAt(position);
    const delivery = { position, at, message, encodedEnvelope, state, recordedAt: input ? position : 0 };
    this.#window.push(delivery);
    if (state.phase.kind !== "done") this.#unfinished++;
    this.#enterPhase(delivery);
    return true;
  }

  /** The state of the message at a position, from its note if an earlier run left one. */
  #stateAt(position: number): DeliveryState {
    const note = this.head.notesFrom === undefined ? undefined : this.notes.values.get(String(position));
    if (!note) return position <= (this.head.rerun?.doneThrough ?? 0) ? DONE_BEFORE : FIRST_ATTEMPT;
    const kind = note.answer?.kind;
    const isChildFailure = kind === "childFailed" || (kind === "expired" && note.lastChild !== undefined);
    // A child's failure that the origin learned of but never acted on is dropped, so that the fork continues the child.
    const isStale =
      isChildFailure && Number(this.notes.positionOf(String(position))) <= this.run.record.forkedAtPosition;
    return decodeDeliveryState(isStale ? { ...note, answer: undefined } : note);
  }

  /** Does what the delivery's phase calls for, whether it was saved just now or restored. */
  #enterPhase(delivery: Delivery): void {
    const { phase } = delivery.state;
    if (phase.kind === "ready") this.#ready.push(delivery);
    else if (phase.kind !== "done") this.#suspension(phase.kind).watch(delivery, phase);
  }

  save(delivery: Delivery, state: DeliveryState): void {
    delivery.state = state;
    // The note is written in this turn, and a turn's rows are committed together.
    delivery.recordedAt = this.run.journal.position + 1;
    this.notes.set(String(delivery.position), encodeDeliveryState(state));
  }

  endSuspension(delivery: Delivery, answer?: PauseResult, lastChild?: LastChild): void {
    const { attempt, state } = delivery.state;
    this.save(delivery, { attempt, state, lastChild, phase: { kind: "ready", answer } });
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
      if (this.isHalted) this.#ready.push(delivery);
      else if (!this.handler.effects) this.#callPure(new Attempt(this, delivery));
      else if (this.run.commits.mayAct(this, delivery.recordedAt)) {
        this.#effects ??= new Effects(this);
        this.#effects.start(new Attempt(this, delivery));
      } else this.#ready.push(delivery);
    }
    // A pure handler that paused without a `waitFor` continues in its next turn.
    if (!this.handler.effects && !this.isHalted && this.#ready.length > 0) this.wake();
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
    else this.#finish(delivery, outcome);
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

  #pause(delivery: Delivery, { waitFor, state, emit, resetsAttempts, keepsChild }: Pause): void {
    for (const emission of emit ?? []) this.emit(emission);
    const { attempt, phase, lastChild } = delivery.state;
    // Once the handler has moved on from a child's outcome, it wants a new child if it asks for one.
    const hasMovedOn = phase.kind === "ready" && phase.answer && phase.answer.kind !== "time" && !keepsChild;
    const progress = {
      attempt: resetsAttempts ? 1 : attempt,
      state,
      lastChild: hasMovedOn ? undefined : lastChild,
    };
    if (waitFor) this.#suspension(waitFor.kind).begin(delivery, progress, waitFor);
    else {
      this.save(delivery, { ...progress, phase: { kind: "ready", answer: { kind: "time" } } });
      this.#enterPhase(delivery);
    }
  }

  #failAttempt({ delivery, message, attempt }: Attempt, error: unknown): void {
    const failure = describeFailure(error, this.node.id);
    const traits = traitsOf(error);
    const { retry, failureBudget } = this.node.policy;
    const backoff = backoffMs(retry, failure, traits, attempt);
    const { state, lastChild } = delivery.state;
    const failed = { type: "AttemptFailed", messageId: message.envelope.id, attempt, failure } as const;
    this.run.host.telemetry.attemptFailed(this.run.record, failure, attempt);
    if (backoff !== undefined) {
      const until = this.run.now + backoff;
      this.record({ ...failed, retryAt: toDateTime(until) });
      this.save(delivery, {
        attempt: attempt + 1,
        state,
        lastChild,
        phase: { kind: "timer", until, backoff: true },
      });
      this.#enterPhase(delivery);
      return;
    }
    const output = applyOnError(this, message, { failure, attempts: attempt, escalates: traits.escalates });
    // Only a retry past the failure budget runs the message again, and a loop's state may be large.
    const setAside = failureBudget ? { position: delivery.position, state, lastChild } : {};
    this.record({ ...failed, retryAt: null, setAside: output ? setAside : false });
    if (output) this.#finish(delivery, output);
    // It stays unfinished, with its attempts restored, for `retryNode`.
    else this.save(delivery, { ...FIRST_ATTEMPT, state, lastChild });
  }

  #finish(delivery: Delivery, output: readonly Emission[]): void {
    this.#unfinished--;
    this.#effects?.holdSlot(this.run.journal.position + 1);
    if (delivery !== this.#window.peekFront()) {
      this.save(delivery, { attempt: delivery.state.attempt, phase: { kind: "done", output } });
      return;
    }
    this.#emitOutput(delivery, output);
    this.#release();
  }

  /** Output keeps input order: it goes out once every earlier message is done. */
  #release(): void {
    for (
      let next = this.#window.peekFront();
      next?.state.phase.kind === "done";
      next = this.#window.peekFront()
    ) {
      // A node that has failed is about to end, and has no later turn for the rest.
      if (this.run.journal.isFull && !this.failure) {
        this.awaitCommit();
        return;
      }
      this.#emitOutput(next, next.state.phase.output);
    }
  }

  #emitOutput(delivery: Delivery, output: readonly Emission[]): void {
    this.#window.shift();
    for (const emission of output) this.emit(emission, delivery);
    if (delivery.state !== FIRST_ATTEMPT) this.notes.withdraw(String(delivery.position));
    this.head.cursor = delivery.position;
    this.touch();
  }
}
