import Denque from "denque";
import type { PlanNode } from "../../../sdk/format/plan.js";
import type { NodeHandler, Outcome, Suspend, SuspendResult } from "../../nodes/behaviour.js";
import { workOf } from "../../nodes/handler.js";
import type { Emission } from "../../nodes/message.js";
import type { Clock } from "../base/clock.js";
import {
  type DeliveryNote,
  type DeliveryState,
  decodeDeliveryState,
  encodeDeliveryState,
  type LastChild,
} from "../journal/delivery-state.js";
import type { NodeHead } from "../journal/head.js";
import { Attempt } from "./attempt.js";
import { type Arrival, type Delivery, isSuspend, newDelivery } from "./delivery.js";
import { Effects } from "./effects.js";
import { NodeRunner } from "./node-runner.js";
import { checkOutputSize } from "./output-size.js";
import type { Report } from "./progress-reports.js";
import { recordFailure } from "./record-failure.js";
import type { RunContext } from "./run-context.js";
import { dropStaleAnswers } from "./stale-answers.js";
import type { SuspendingNode, Suspension, SuspensionFactories, SuspensionKind } from "./suspension.js";
import { recordResult, recordWork } from "./undoable-work.js";
import { WaitPages, withoutMessage, writePages } from "./wait-pages.js";
import { FIRST_ATTEMPT, sentAhead, Window } from "./window.js";

// With `ordered: false`, so many messages can be suspended without a slot. They may all be in memory when it runs.
const MAX_WITHOUT_SLOT = 10_000;
// A node takes no new message while those that it has take this much of the server's memory.
const MEMORY_SHARE = 1 / 2;

const isWaitingOutside = ({ phase: { kind } }: DeliveryState): boolean =>
  kind === "timer" || kind === "wait" || kind === "child" || kind === "permit";

/** With `ordered: false`: the deliveries that have given up their slot, and of them, those that wait for one again. */
interface WithoutSlot {
  readonly all: Set<Delivery>;
  readonly due: Denque<Delivery>;
}

/** Runs a node that takes each message by itself, with ordering, concurrency, retries and suspensions. */
export class HandlerRunner extends NodeRunner<DeliveryNote> implements SuspendingNode {
  readonly handler: NodeHandler;
  readonly #window = new Window(this);
  /** Those whose handler is due to be called. */
  readonly #ready: Delivery[] = [];
  #withoutSlot: WithoutSlot | undefined;
  /** With `ordered: false`: the position of the last message that has a child, until that is restored. Otherwise 0. */
  #lastChildAt = 0;
  /** Exists only from its first attempt until it ends, because each run would otherwise keep one for every step. */
  #effects: Effects | undefined;
  readonly #factories: SuspensionFactories;
  #suspensions: Map<SuspensionKind, Suspension<SuspensionKind>> | undefined;
  #pages: WaitPages | undefined;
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
    return !this.#window.front && this.#start === undefined && this.isDrained;
  }

  override get attempts(): number {
    if (this.isBroken) return 0;
    // The output of the messages before the one that failed it goes out before it ends.
    const kind = this.failure && this.#window.front?.state.phase.kind;
    const isReadingBack = kind === "stored" || kind === "page";
    return (this.#effects?.count ?? 0) + (isReadingBack ? 1 : 0);
  }

  override runningAttempts(): Attempt[] {
    return this.#effects?.running() ?? [];
  }

  override abortAttempts(): void {
    this.#effects?.abort();
  }

  override timeOutAttempts(): void {
    this.#effects?.timeOutAttempts();
  }

  override windDown(clock: Clock, graceMs: number): void {
    this.#effects?.windDown(clock, graceMs);
  }

  reportProgress(report: Report): void {
    this.#effects?.reportProgress(report);
  }

  override restored(): void {
    dropStaleAnswers(this, this.notes);
    if (!this.node.policy.unordered || !this.handler.startsChildren) return;
    for (const [key, note] of this.notes.values)
      if (decodeDeliveryState(note).phase.kind === "child")
        this.#lastChildAt = Math.max(this.#lastChildAt, Number(key));
  }

  protected override beforeParking(): void {
    if (this.handler.signal) writePages(this, this.#window.toArray());
  }

  override leave(goesOn: boolean): void {
    for (const suspension of this.#suspensions?.values() ?? []) suspension.leave?.(goesOn);
  }

  protected override beginTurn(): void {
    this.#window.compact();
  }

  protected work(): void {
    this.#effects?.recordProgress();
    do {
      this.#callReady();
      this.#window.release();
    } while (this.#giveSlotBack() || this.#takePage() || this.#take() || this.#checkSuspensions());
    if (!this.isReading) this.#showWaiting();
  }

  #showWaiting(): void {
    const { unfinished, front, waitingOutput } = this.#window;
    const isWaiting =
      unfinished > 0 &&
      this.attempts === 0 &&
      this.#ready.length === 0 &&
      ![...(this.#suspensions?.values() ?? [])].some((suspension) => suspension.isWorking);
    const behind = waitingOutput > 0 && front && isWaitingOutside(front.state) ? waitingOutput : undefined;
    if (isWaiting === (this.head.waiting === true) && (behind === this.head.waitingOutput || this.awake))
      return;
    this.head.waiting = isWaiting || undefined;
    this.head.waitingOutput = behind;
    this.touch();
  }

  protected override close(): void {
    this.#effects = undefined;
    this.head.waitingOutput = undefined;
    this.#pages?.close();
    for (const suspension of this.#suspensions?.values() ?? []) suspension.close();
  }

  #suspension(kind: SuspensionKind): Suspension<SuspensionKind> {
    this.#suspensions ??= new Map();
    const suspension =
      this.#suspensions.get(kind) ?? (this.#factories[kind](this) as Suspension<SuspensionKind>);
    this.#suspensions.set(kind, suspension);
    return suspension;
  }

  #checkSuspensions(): boolean {
    if (!this.#suspensions || this.#pages?.loadWanted(this.#window.front)) return false;
    for (const suspension of this.#suspensions.values()) if (suspension.check?.()) return true;
    return false;
  }

  get #slotsTaken(): number {
    const { unfinished } = this.#window;
    if (!this.node.policy.unordered) return unfinished;
    return unfinished - (this.#withoutSlot?.all.size ?? 0) - (this.#pages?.waits ?? 0);
  }

  /** A slot is free only once what its last message did is on disk. If that is all that is missing, the node is woken. */
  #isFreeSlotRecorded(): boolean {
    if (!this.#effects || this.#slotsTaken + this.#effects.unrecorded() < this.handler.concurrency)
      return true;
    this.awaitCommit();
    return false;
  }

  /** With `ordered: false`, a delivery gives up its slot for a timer, a signal or a permit. A child at work keeps it. */
  #freeSlot(delivery: Delivery): void {
    const { kind } = delivery.state.phase;
    if (!this.node.policy.unordered || (kind !== "timer" && kind !== "wait" && kind !== "permit")) return;
    this.#slotless.all.add(delivery);
    this.#effects?.holdSlot(delivery.recordedAt);
  }

  get #slotless(): WithoutSlot {
    this.#withoutSlot ??= { all: new Set(), due: new Denque() };
    return this.#withoutSlot;
  }

  get #mayTakeMore(): boolean {
    const { concurrency } = this.handler;
    return this.#slotsTaken < concurrency && this.#window.unfinished < concurrency + MAX_WITHOUT_SLOT;
  }

  /** A message that has yet to be restored has a child at work, and so a slot that is not counted yet. */
  get #hasUncountedChild(): boolean {
    return this.#lastChildAt > 0 && !this.isHalted && this.#mayTakeMore && !this.isDrained;
  }

  /** A delivery whose suspension has ended gets a slot before any new message does. */
  #giveSlotBack(): boolean {
    const delivery = this.#withoutSlot?.due.peekFront();
    if (!delivery || this.#slotsTaken >= this.handler.concurrency) return false;
    if (this.#hasUncountedChild || !this.#isFreeSlotRecorded()) return false;
    this.#withoutSlot?.due.shift();
    this.#withoutSlot?.all.delete(delivery);
    this.#ready.push(delivery);
    return true;
  }

  /** Takes the next message, if it has one and room for it. */
  #take(): boolean {
    if (!this.#mayTakeMore) return false;
    const input = this.isHalted ? undefined : this.nextInput();
    const arrival = this.#start ?? input?.peek();
    if (!arrival) return false;
    const { position } = arrival;
    const state = this.#stateAt(position);
    const isFull = this.#window.unfinishedBytes >= this.run.host.memory.limit * MEMORY_SHARE;
    if ((isFull && state === FIRST_ATTEMPT) || !this.#isFreeSlotRecorded() || !this.mayGoOn()) return false;
    if (input) input.take();
    else {
      this.#start = undefined;
      this.recordStart(this.node);
    }
    this.begin();
    this.#add(newDelivery(arrival, state, input ? position : 0));
    return true;
  }

  /** Takes a page that follows another, which needs no message to be read. */
  #takePage(): boolean {
    const phase = this.#pages && this.#window.back?.state.phase;
    if (phase?.kind !== "page" || phase.next === undefined) return false;
    const state = this.#stateAt(phase.next);
    if (state.phase.kind !== "page") return false;
    this.#add(newDelivery(withoutMessage(phase.next), state));
    return true;
  }

  #add(delivery: Delivery): void {
    this.#window.add(delivery);
    if (delivery.position >= this.#lastChildAt) this.#lastChildAt = 0;
    // It may have been waiting for the slot that a later message's child has.
    if (this.#lastChildAt > 0 && delivery.state.phase.kind === "ready") {
      this.#slotless.all.add(delivery);
      this.#slotless.due.push(delivery);
    } else this.#enterPhase(delivery);
  }

  /** The state of the message at a position, from its note if an earlier run left one. */
  #stateAt(position: number): DeliveryState {
    const note = this.head.notesFrom === undefined ? undefined : this.notes.values.get(String(position));
    // Its output may have gone out before a retry moved the cursor back.
    if (!note) return position <= (this.head.rerun?.doneThrough ?? 0) ? sentAhead(position) : FIRST_ATTEMPT;
    return decodeDeliveryState(note);
  }

  /** Does what the delivery's phase calls for, whether it was saved just now or restored. */
  #enterPhase(delivery: Delivery): void {
    const { phase } = delivery.state;
    if ("last" in phase) for (const input of this.inputs) input.skipThrough(phase.last);
    if (phase.kind === "ready") this.#ready.push(delivery);
    else if (phase.kind === "page") {
      this.#pages ??= new WaitPages(this, (page, members) => {
        this.#window.expand(page, members);
        for (const member of members) this.#enterPhase(member);
      });
      this.#pages.watch(delivery, phase);
    } else if (phase.kind !== "done" && phase.kind !== "stored")
      this.#suspension(phase.kind).watch(delivery, phase);
    this.#freeSlot(delivery);
  }

  save(delivery: Delivery, state: DeliveryState): void {
    delivery.state = state;
    this.#window.recount(delivery);
    // The note is written in this turn, and a turn's rows are committed together.
    delivery.recordedAt = this.run.journal.position + 1;
    this.notes.set(String(delivery.position), encodeDeliveryState(state));
  }

  suspend(delivery: Delivery, state: DeliveryState): void {
    this.save(delivery, state);
    if (!this.#withoutSlot?.all.has(delivery)) this.#freeSlot(delivery);
  }

  callAgain(delivery: Delivery): void {
    this.#ready.push(delivery);
  }

  endSuspension(delivery: Delivery, answer?: SuspendResult, lastChild?: LastChild): void {
    const { attempt, state } = delivery.state;
    this.save(delivery, { attempt, state, lastChild, phase: { kind: "ready", answer } });
    (this.#withoutSlot?.all.has(delivery) ? this.#withoutSlot.due : this.#ready).push(delivery);
  }

  #callReady(): void {
    if (this.#ready.length === 0) return;
    if (this.mustAwaitCommit) {
      this.awaitCommit();
      return;
    }
    for (const delivery of this.#ready.splice(0)) {
      if (this.isHalted) this.#ready.push(delivery);
      else if (!this.handler.effects) this.#callPure(new Attempt(this, delivery));
      else if (!this.#hasPermit(delivery)) continue;
      else if (this.#mayAct(delivery)) {
        this.#effects ??= new Effects(this);
        this.#effects.start(new Attempt(this, delivery));
      } else this.#ready.push(delivery);
    }
    // A pure handler that suspended without a `waitFor` continues in its next turn.
    if (!this.handler.effects && !this.isHalted && this.#ready.length > 0) this.wake();
  }

  /** If it needs a permit and has none, it asks for one, and is made ready again later. */
  #hasPermit(delivery: Delivery): boolean {
    const { limit } = this.handler;
    if (!limit || delivery.permit) return true;
    if (!this.run.commits.mayAct(this, delivery.recordedAt)) {
      this.#ready.push(delivery);
      return false;
    }
    const attempt = new Attempt(this, delivery);
    const work = workOf(this.handler, attempt.message, attempt);
    let key: string;
    if (!work) return true;
    try {
      key = limit.keyOf(work.message, attempt);
    } catch (error) {
      this.threw(attempt, error);
      this.wake();
      return false;
    }
    this.#suspension("permit").begin(delivery, delivery.state, { kind: "permit", key });
    return delivery.permit !== undefined;
  }

  /** Work that can be undone is recorded before it begins. */
  #mayAct(delivery: Delivery): boolean {
    const attempt = this.node.undo && new Attempt(this, delivery);
    const work = attempt && workOf(this.handler, attempt.message, attempt);
    if (work && work.key !== delivery.workKey) {
      recordWork(this, work);
      delivery.workKey = work.key;
      delivery.recordedAt = this.run.journal.position + 1;
      this.touch();
    }
    return this.run.commits.mayAct(this, delivery.recordedAt);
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
    this.#recordResult(attempt);
    const tooLarge = checkOutputSize(
      isSuspend(outcome) ? (outcome.emit ?? []) : outcome,
      this.run.host.memory,
    );
    if (tooLarge) {
      this.#failAttempt(attempt, tooLarge);
      return;
    }
    if (iteration !== undefined) {
      this.record({ type: "IterationEnded", messageId: delivery.message.envelope.id, iteration });
    }
    if (isSuspend(outcome)) this.#suspendAsAsked(delivery, outcome);
    else this.#finish(delivery, outcome);
  }

  threw(attempt: Attempt, error: unknown): void {
    let outcome: Outcome | undefined;
    let cause = error;
    this.#recordResult(attempt);
    try {
      outcome = this.handler.recover?.(error, attempt.message, attempt);
    } catch (rethrown) {
      cause = rethrown;
    }
    if (outcome) this.returned(attempt, outcome);
    else this.#failAttempt(attempt, cause);
  }

  #recordResult(attempt: Attempt): void {
    const { result, delivery } = attempt;
    if (result === undefined) return;
    attempt.result = undefined;
    recordResult(this, delivery.workKey as string, result);
  }

  #suspendAsAsked(delivery: Delivery, { waitFor, state, emit, resetsAttempts, keepsChild }: Suspend): void {
    for (const emission of emit ?? []) this.emit(emission);
    const { attempt, phase, lastChild } = delivery.state;
    // Once the handler has moved on from a child's outcome, it wants a new child if it asks for one.
    const hasMovedOn = phase.kind === "ready" && phase.answer && phase.answer.kind !== "time" && !keepsChild;
    const progress = {
      attempt: resetsAttempts ? 1 : attempt,
      state,
      lastChild: hasMovedOn ? undefined : lastChild,
    };
    if (waitFor) {
      this.#suspension(waitFor.kind).begin(delivery, progress, waitFor);
      this.#freeSlot(delivery);
    } else {
      this.save(delivery, { ...progress, phase: { kind: "ready", answer: { kind: "time" } } });
      this.#enterPhase(delivery);
    }
  }

  #failAttempt(attempt: Attempt, error: unknown): void {
    const { delivery } = attempt;
    const { state, lastChild } = delivery.state;
    const { retryAt, output } = recordFailure(this, attempt, error);
    if (retryAt !== undefined) {
      const phase = { kind: "timer", until: retryAt, backoff: true } as const;
      this.save(delivery, { attempt: attempt.attempt + 1, state, lastChild, phase });
      this.#enterPhase(delivery);
    } else if (output) this.#finish(delivery, output);
    // It stays unfinished, with its attempts restored, for `retryNode`.
    else this.save(delivery, { ...FIRST_ATTEMPT, state, lastChild });
  }

  #finish(delivery: Delivery, output: readonly Emission[]): void {
    this.#effects?.holdSlot(this.run.journal.position + 1);
    this.#window.finish(delivery, output);
  }
}
