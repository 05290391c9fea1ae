import { DEFAULT_PORT, type PlanNode } from "../../../sdk/format/plan.js";
import type { Collector, State } from "../../nodes/behaviour.js";
import { describeFailure } from "../../nodes/failure.js";
import { type Emission, type RawMessage, sharedMetadataOf, sizeOf } from "../../nodes/message.js";
import { hasFailed, type NodeHead } from "../journal/head.js";
import { Notes } from "../journal/notes.js";
import type { Arrival } from "./delivery.js";
import { applyOnError } from "./failure-policy.js";
import type { Input } from "./input.js";
import { failureBehind } from "./node-failures.js";
import { comesFromFailure, NodeRunner } from "./node-runner.js";
import { writeFailure } from "./record-failure.js";
import type { RunContext } from "./run-context.js";
import { nodesThatSetAside, readSetAsideIds } from "./set-aside-ids.js";

const NO_IDS: ReadonlySet<string> = new Set();

/** Runs a node that combines messages. */
export class CollectorRunner extends NodeRunner<State> {
  readonly #collector: Collector;
  #calls: ReturnType<Collector["open"]> | undefined;
  #scratch: Notes<State> | undefined;
  #output: Emission[] = [];
  #endedInputs = 0;
  /** How many messages it counts as being in memory, and their size. */
  #taken = 0;
  #takenBytes = 0;
  #lastMetadataId: string | undefined;
  /** By input, once it has ended. Null while they are being read. */
  readonly #setAsideIds: (ReadonlySet<string> | null)[] = [];
  #alarm: { readonly time: number; cancel(): void } | undefined;

  constructor(run: RunContext, node: PlanNode, last: NodeHead, collector: Collector) {
    super(run, node, last);
    this.#collector = collector;
  }

  /** One that waits for the end starts over in each run, so what it holds is not written. */
  get #store(): Notes<State> {
    if (!this.#collector.waitsForEnd) return this.notes;
    this.#scratch ??= new Notes();
    return this.#scratch;
  }

  #hasEnded(index: number): boolean {
    const input = this.inputs[index] as Input;
    if (!input.isDrained || !this.#knowsSetAside(index)) return false;
    if (!comesFromFailure(input)) return true;
    // Whether this node survives that failure may depend on parents that have not ended.
    if (this.node.policy.trigger === "ONE_SUCCESS" && !this.inputs.some(endedWell)) return false;
    return !this.failsUpstream;
  }

  /** Whether it has read which messages were set aside on the way to an input that has ended. If not, it begins to. */
  #knowsSetAside(index: number): boolean {
    if (!this.#collector.needsSetAside || this.#setAsideIds[index]) return true;
    if (this.#setAsideIds[index] === null) return false;
    const runners = nodesThatSetAside((this.inputs[index] as Input).source);
    if (runners.length === 0) {
      this.#setAsideIds[index] = NO_IDS;
      return true;
    }
    if (runners.some(({ position }) => position > this.run.journal.durable)) this.awaitCommit();
    else {
      this.#setAsideIds[index] = null;
      this.fetch(
        () => readSetAsideIds(runners),
        (ids) => {
          this.#setAsideIds[index] = ids;
        },
      );
    }
    return false;
  }

  protected get isFinished(): boolean {
    if (this.isDrained) return this.inputs.every((_, index) => this.#knowsSetAside(index));
    return this.#collector.waitsForEnd && this.#parentsHaveEnded && this.failsUpstream;
  }

  protected override get hasNoOutput(): boolean {
    return this.head.emitted === 0;
  }

  get #parentsHaveEnded(): boolean {
    return this.inputs.every((input) => input.source.head.end !== undefined);
  }

  protected work(): void {
    if (this.isHalted) return;
    if (this.#collector.waitsForEnd && (!this.#parentsHaveEnded || this.failsUpstream)) return;
    this.#calls ??= this.#collector.open({
      held: this.#store.values,
      hold: (key, value) => this.#store.set(key, value),
      release: (key) => this.#store.withdraw(key),
      emit: (message) => void this.#output.push({ port: DEFAULT_PORT, message }),
      fail: (message, error) => this.#failMessage(message, error),
      hasEnded: (index) => this.#hasEnded(index),
      wasSetAside: (index, id) => this.#setAsideIds[index]?.has(id) === true,
      failureOf: (index) => failureBehind(this.run, (this.inputs[index] as Input).link.source)?.error,
      now: () => this.run.now,
    });
    const calls = this.#calls;
    try {
      if ((calls.alarm?.() ?? Number.POSITIVE_INFINITY) <= this.run.now) calls.onAlarm?.();
      for (let input = this.nextInput(); input && this.mayGoOn(); input = this.nextInput())
        this.#take(input, calls);
      this.#noticeEnds(calls);
    } catch (error) {
      this.fail("FAILURE", describeFailure(error, this.node.id));
      // It will start over on a retry, and must not emit anything twice.
      if (this.#collector.waitsForEnd) this.#output = [];
    }
    this.#send();
    if (!this.#collector.waitsForEnd) this.#countHeld(this.notes.values.size);
    this.#setAlarm(this.failure ? undefined : calls.alarm?.());
  }

  protected override close(): void {
    this.#setAlarm(undefined);
    this.#countHeld(0);
  }

  /** It does not know which messages the collector holds, and counts each as one of the average size. */
  #countHeld(count: number): void {
    const bytes = this.#taken === 0 ? 0 : Math.round((this.#takenBytes / this.#taken) * count);
    this.run.memory.add(bytes - this.#takenBytes);
    this.#takenBytes = bytes;
    this.#taken = bytes === 0 ? 0 : count;
  }

  #take(input: Input, calls: ReturnType<Collector["open"]>): void {
    const { message, position } = input.peek() as Arrival;
    input.take();
    this.begin();
    this.#taken++;
    const shared = sharedMetadataOf(message);
    const bytes = shared && shared.id === this.#lastMetadataId ? message.payload.length : sizeOf(message);
    this.#lastMetadataId = shared?.id;
    this.#takenBytes += bytes;
    this.run.memory.add(bytes);
    calls.take(message, this.inputs.indexOf(input), position);
    if (this.#collector.waitsForEnd) return;
    this.#send();
    this.head.cursor = position;
    this.touch();
  }

  #noticeEnds(calls: ReturnType<Collector["open"]>): void {
    const ended = this.inputs.filter((_, index) => this.#hasEnded(index));
    if (ended.length === this.#endedInputs) return;
    this.#endedInputs = ended.length;
    if (ended.some(comesFromFailure)) {
      this.head.pastFailure = true;
      this.touch();
    }
    calls.inputEnded();
  }

  #failMessage(message: RawMessage, error: Error): void {
    const failure = describeFailure(error, this.node.id);
    const output = applyOnError(this, message, { failure, attempts: 1, escalates: false });
    writeFailure(
      this,
      { messageId: message.envelope.id, input: message, attempt: 1, failure, setAside: {} },
      { output },
    );
    if (!output) throw error;
    this.#output.push(...output);
  }

  #send(): void {
    for (const emission of this.#output) this.emit(emission);
    this.#output.length = 0;
  }

  #setAlarm(time: number | undefined): void {
    if (time === this.#alarm?.time) return;
    this.#alarm?.cancel();
    const onDue = (): void => {
      this.#alarm = undefined;
    };
    this.#alarm = time === undefined ? undefined : { time, cancel: this.alarm(time, onDue) };
  }
}

const endedWell = ({ link, source }: Input): boolean =>
  !link.pairing && source.head.end !== undefined && !hasFailed(source.head);
