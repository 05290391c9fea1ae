import Denque from "denque";
import type { JsonText } from "../../../sdk/format/json.js";
import { ERROR_PORT } from "../../../sdk/format/plan.js";
import type { Emission } from "../../nodes/message.js";
import { type DeliveryState, encodeDeliveryState, type StoredOutput } from "../journal/delivery-state.js";
import { readStoredOutput } from "../journal/read-rows.js";
import {
  type Delivery,
  isFinished,
  outputsOf,
  sizeOfDelivery,
  sizeOfOutput,
  unfinishedIn,
} from "./delivery.js";
import type { NodeContext } from "./run-context.js";

// Once this many deliveries or bytes wait for an earlier message, they are left to the journal.
const DONE_COUNT = 1024;
const DONE_BYTES = 8 * 1024 * 1024;
// What is read back, and emitted, at a time. It is also all that stays in memory while the server is short of it.
const RANGE_BYTES = 512 * 1024;

/** The state of a message that has no note: one that has just been taken. */
export const FIRST_ATTEMPT: DeliveryState = { attempt: 1, phase: { kind: "ready" } };

interface WindowOwner extends NodeContext {
  emit(emission: Emission): void;
  touch(): void;
  mayGoOn(): boolean;
}

/** Deliveries in a row, which one `StoredOutput` stands for. */
interface Range {
  readonly first: Delivery;
  stored: StoredOutput;
  bytes: number;
}

/** The state of a message whose output has gone out, although an earlier one is unfinished. */
export function sentAhead(position: number): DeliveryState {
  return { attempt: 1, phase: { kind: "stored", last: position, count: 0 } };
}

/**
 * A node's deliveries from its cursor on, in order. The cursor passes one when it is finished and its output has gone
 * out. Any number of them can wait for an earlier one, since only the newest of those stay in memory.
 */
export class Window {
  /** How many deliveries are not finished, and the size of their messages and states. */
  unfinished = 0;
  unfinishedBytes = 0;
  /** How many messages' output waits for an earlier one. */
  waitingOutput = 0;
  readonly #owner: WindowOwner;
  #deliveries = new Denque<Delivery>();
  /** How many have finished since some were last left to the journal. */
  #newlyDone = 0;
  #doneBytes = 0;
  #isReading = false;

  constructor(owner: WindowOwner) {
    this.#owner = owner;
  }

  get front(): Delivery | undefined {
    return this.#deliveries.peekFront();
  }

  get back(): Delivery | undefined {
    return this.#deliveries.peekBack();
  }

  toArray(): Delivery[] {
    return this.#deliveries.toArray();
  }

  add(delivery: Delivery): void {
    this.#deliveries.push(delivery);
    this.#countAdded(delivery);
  }

  /** Puts a page's deliveries in its place. Each has a note of its own again. */
  expand(page: Delivery, members: readonly Delivery[]): void {
    this.unfinished -= unfinishedIn(page.state);
    this.waitingOutput -= outputsOf(page.state);
    this.unfinishedBytes += this.#count(page, 0);
    this.#deliveries = new Denque(this.toArray().flatMap((each) => (each === page ? members : each)));
    for (const member of members) {
      this.#save(member, member.state);
      this.#countAdded(member);
    }
  }

  #countAdded(delivery: Delivery): void {
    if (isFinished(delivery.state)) this.#countFinished(delivery);
    else {
      this.unfinished += unfinishedIn(delivery.state);
      this.waitingOutput += outputsOf(delivery.state);
      this.recount(delivery);
    }
  }

  /** For an unfinished delivery whose state has changed. */
  recount(delivery: Delivery): void {
    this.unfinishedBytes += this.#count(delivery, sizeOfDelivery(delivery));
  }

  /** With `ordered: false`, or if no earlier message is unfinished, its output goes out now. */
  finish(delivery: Delivery, output: readonly Emission[]): void {
    const owner = this.#owner;
    this.unfinished--;
    this.unfinishedBytes += this.#count(delivery, 0);
    const isFront = delivery === this.front;
    const mayGoOut = isFront || owner.node.policy.unordered === true;
    if (mayGoOut) for (const emission of output) owner.emit(emission);
    if (isFront) {
      this.#pass(delivery, delivery.position);
      this.release();
      return;
    }
    const done = {
      attempt: delivery.state.attempt,
      phase: { kind: "done" as const, output: mayGoOut ? [] : output },
    };
    this.#save(delivery, mayGoOut && !this.#mayRunAgain(output) ? sentAhead(delivery.position) : done);
    this.#countFinished(delivery);
  }

  /** Emits the output that no longer waits for an earlier message. */
  release(): void {
    const owner = this.#owner;
    for (let next = this.front; next && isFinished(next.state); next = this.front) {
      const { phase } = next.state;
      // A node that has failed is about to end, and has no later turn for the rest.
      if (owner.run.journal.isFull && !owner.failure) {
        owner.awaitCommit();
        return;
      }
      if (phase.kind === "stored" && phase.notes) {
        this.#readBack(next, phase.last, phase.notes);
        return;
      }
      this.#emitFinished(next, phase.kind === "done" ? phase.output : []);
    }
  }

  /** Leaves finished deliveries to the journal, if there are many. Called at the start of a turn, when all notes are written. */
  compact(): void {
    const isLarge = this.#doneBytes >= (this.#owner.run.host.memory.isFull ? RANGE_BYTES : DONE_BYTES);
    if (this.#newlyDone === 0 || (this.#newlyDone < DONE_COUNT && !isLarge)) return;
    const all = this.toArray();
    const changed = new Set<Range>();
    let range: Range | undefined;
    this.#deliveries = new Denque();
    for (const delivery of all) {
      const own = this.#isReading && delivery === all[0] ? undefined : this.#rangeOf(delivery);
      if (own && range && extend(range, own)) {
        this.#countDoneBytes(delivery, 0);
        this.#owner.notes.withdraw(String(delivery.position));
        changed.add(range);
        continue;
      }
      range = own;
      this.#deliveries.push(delivery);
      if (own && delivery.state.phase.kind === "done") changed.add(own);
    }
    for (const { first, stored } of changed) {
      this.#countDoneBytes(first, 0);
      first.message = { envelope: { ...first.message.envelope, metadata: {} }, payload: "" as JsonText };
      this.#save(first, { attempt: 1, phase: { kind: "stored", ...stored } });
    }
    this.#newlyDone = 0;
  }

  /** A retry past the failure budget gives such a message a note of its own, which a range would hide. */
  #mayRunAgain(output: readonly Emission[]): boolean {
    return (
      this.#owner.node.policy.failureBudget !== undefined && (output[0]?.port ?? ERROR_PORT) === ERROR_PORT
    );
  }

  /** The range of this delivery alone, if it can be part of one. */
  #rangeOf(first: Delivery): Range | undefined {
    const { phase } = first.state;
    if (phase.kind === "stored") return { first, stored: phase, bytes: phase.notes ? RANGE_BYTES : 0 };
    if (phase.kind !== "done" || this.#mayRunAgain(phase.output)) return undefined;
    if (phase.output.length === 0) return { first, stored: { last: first.position, count: 0 }, bytes: 0 };
    const noted = this.#owner.notes.positionOf(String(first.position)) as number;
    return {
      first,
      stored: { last: first.position, count: 1, notes: [noted, noted] },
      bytes: sizeOfOutput(phase.output),
    };
  }

  #readBack(first: Delivery, last: number, notes: readonly [number, number]): void {
    const owner = this.#owner;
    const { run, node } = owner;
    if (this.#isReading) return;
    if (notes[1] > run.journal.durable || run.journal.isFull) {
      owner.awaitCommit();
      return;
    }
    if (!owner.failure && !owner.mayGoOn()) return;
    this.#isReading = true;
    owner.fetch(
      () => readStoredOutput(run.host.reads, run.id, node.index, [first.position, last], notes),
      (output) => {
        this.#isReading = false;
        this.#emitFinished(first, output);
      },
    );
  }

  #emitFinished(delivery: Delivery, output: readonly Emission[]): void {
    const { phase } = delivery.state;
    for (const emission of output) this.#owner.emit(emission);
    this.waitingOutput -= outputsOf(delivery.state);
    this.#countDoneBytes(delivery, 0);
    this.#newlyDone = Math.max(0, this.#newlyDone - 1);
    this.#pass(delivery, phase.kind === "stored" ? phase.last : delivery.position);
  }

  #pass(delivery: Delivery, cursor: number): void {
    const owner = this.#owner;
    this.#deliveries.shift();
    if (delivery.state !== FIRST_ATTEMPT) owner.notes.withdraw(String(delivery.position));
    owner.head.cursor = cursor;
    owner.touch();
  }

  #save(delivery: Delivery, state: DeliveryState): void {
    delivery.state = state;
    this.#owner.notes.set(String(delivery.position), encodeDeliveryState(state));
  }

  /** Returns how much more it counts for than before. */
  #count(delivery: Delivery, bytes: number): number {
    const added = bytes - delivery.bytes;
    delivery.bytes = bytes;
    this.#owner.run.memory.add(added);
    return added;
  }

  #countFinished(delivery: Delivery): void {
    this.#newlyDone++;
    this.waitingOutput += outputsOf(delivery.state);
    this.#countDoneBytes(delivery, sizeOfDelivery(delivery));
  }

  #countDoneBytes(delivery: Delivery, bytes: number): void {
    this.#doneBytes += this.#count(delivery, bytes);
  }
}

/** Adds the next delivery to a range, unless that would be too much to read back at once. */
function extend(range: Range, next: Range): boolean {
  const [own, other] = [range.stored.notes, next.stored.notes];
  const count = range.stored.count + next.stored.count;
  if (own && other && (range.bytes + next.bytes > RANGE_BYTES || count > DONE_COUNT)) return false;
  const notes =
    own && other ? ([Math.min(own[0], other[0]), Math.max(own[1], other[1])] as const) : (own ?? other);
  range.stored = { last: next.stored.last, count, notes };
  range.bytes += next.bytes;
  return true;
}
