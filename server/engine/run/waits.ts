import { v7 as orderedId } from "uuid";
import { DEFAULT_PORT } from "../../../sdk/format/plan.js";
import type { NodeHandler, SignalPause } from "../../nodes/behaviour.js";
import type { Mail } from "../../store/inbox.js";
import { encodeEnvelope, messageLine } from "../journal/entries.js";
import { isForFirstWait, pairKeptSignals } from "../kept-signals.js";
import { toDateTime } from "../time.js";
import type { Delivery, Memo } from "./delivery.js";
import type { HandlerRunner } from "./handler-runner.js";

type WaitMemo = NonNullable<Memo["wait"]>;

interface OpenWait extends WaitMemo {
  readonly delivery: Delivery;
  readonly cancelExpiry: (() => void) | undefined;
}

/**
 * A node's waits for a signal. Senders decide which signal or time-out wins a wait, on the database; this takes
 * their answers from the inbox into the journal.
 */
export class Waits {
  readonly #runner: HandlerRunner;
  readonly #signal: NonNullable<NodeHandler["signal"]>;
  readonly #open = new Map<string, OpenWait>();
  #cancelKeptExpiry: (() => void) | undefined;

  constructor(runner: HandlerRunner, signal: NonNullable<NodeHandler["signal"]>) {
    this.#runner = runner;
    this.#signal = signal;
  }

  open(delivery: Delivery, memo: Memo, { name, message, expiresAt }: SignalPause): void {
    const { run, node } = this.#runner;
    const wait = { id: orderedId(), since: run.now, expiresAt };
    run.outbox.openWait({
      ...wait,
      executionId: run.id,
      namespace: run.record.namespace,
      workflowId: run.record.workflowId,
      node: node.index,
      nodeId: node.id,
      name,
      decisions: this.#signal.decisions,
      open: true,
      message: messageLine(DEFAULT_PORT, encodeEnvelope(message.envelope), message.payload),
    });
    this.#runner.record({ type: "WaitOpened", waitId: wait.id, name, expiresAt: toDateTime(expiresAt) });
    this.#runner.note(delivery, { ...memo, wait });
    this.watch(delivery, wait);
  }

  watch(delivery: Delivery, wait: WaitMemo): void {
    const runner = this.#runner;
    const { run, node } = runner;
    const expire = (): void => {
      if (!this.#open.has(wait.id)) return;
      // The time-out races signals for the wait's row, so the row has to be there.
      run.checkpoints.onceDurable(delivery.gate, () =>
        run.fetch(
          () => run.host.expireWait(run.id, node.index, wait.id),
          () => run.mailbox.check(),
        ),
      );
    };
    const cancelExpiry = wait.expiresAt === null ? undefined : runner.alarm(wait.expiresAt, expire);
    this.#open.set(wait.id, { ...wait, delivery, cancelExpiry });
  }

  /** Gives whether any wait was answered. */
  readMail(): boolean {
    const { run, node, isHalted } = this.#runner;
    const pending = run.mailbox.pendingFor(node.index);
    if (pending.size === 0 || isHalted) return false;
    const openBefore = this.#open.size;
    const kept: Mail[] = [];
    for (const mail of pending) {
      const wait = mail.subject === null ? undefined : this.#open.get(mail.subject);
      if (wait) this.#answer(wait, mail);
      else if (mail.subject === null) kept.push(mail);
    }
    for (const [wait, mail] of pairKeptSignals(kept, this.#open.values())) {
      run.outbox.answerWait({ executionId: run.id, node: node.index, id: wait.id });
      this.#answer(wait, mail);
    }
    this.#expireKept(kept.filter((mail) => pending.has(mail)));
    return this.#open.size < openBefore;
  }

  close(): void {
    const { run, node, failure } = this.#runner;
    this.#cancelKeptExpiry?.();
    for (const wait of this.#open.values()) wait.cancelExpiry?.();
    if (this.#open.size > 0) run.outbox.closeWaits({ executionId: run.id, node: node.index });
    // After a failure they are kept for the retry.
    if (!failure) for (const mail of run.mailbox.pendingFor(node.index)) this.#drop(mail);
  }

  #answer({ id: waitId, delivery, cancelExpiry }: OpenWait, mail: Mail): void {
    const runner = this.#runner;
    const { name } = this.#signal;
    cancelExpiry?.();
    this.#open.delete(waitId);
    runner.run.mailbox.take(mail);
    const { content } = mail;
    runner.record(
      content ? { type: "SignalTaken", waitId, name, ...content } : { type: "WaitTimedOut", waitId, name },
    );
    runner.resume(delivery, content ? { kind: "signal", ...content } : { kind: "expired" });
  }

  #expireKept(kept: readonly Mail[]): void {
    const runner = this.#runner;
    this.#cancelKeptExpiry?.();
    // A wait that is still being read back from an earlier life may have a claim on one.
    if (runner.isReading) return;
    let next = Number.POSITIVE_INFINITY;
    for (const mail of kept) {
      if (mail.keepMs !== null) this.#startTimer(mail, mail.keepMs);
      if (mail.expiresAt === null) continue;
      if (mail.expiresAt <= runner.run.now) this.#drop(mail);
      else next = Math.min(next, mail.expiresAt);
    }
    if (next < Number.POSITIVE_INFINITY) this.#cancelKeptExpiry = runner.alarm(next, () => {});
  }

  /** The execution is running now, so a kept signal's time begins, unless that waits for the node's first wait. */
  #startTimer(mail: Mail, keepMs: number): void {
    const { run, node, notes } = this.#runner;
    const target = { node, signal: this.#signal };
    const isFirst = isForFirstWait(
      target,
      run.program.signalNodes,
      (each) => run.runnerOf(each).head,
      mail.sentAt,
    );
    if (this.#signal.keepsExpected && isFirst && notes.values.size === 0) return;
    mail.keepMs = null;
    mail.expiresAt = run.now + keepMs;
    run.outbox.startSignalTimer({ executionId: run.id, number: mail.number, expiresAt: mail.expiresAt });
  }

  #drop(mail: Mail): void {
    const { run, node } = this.#runner;
    const { name } = this.#signal;
    run.mailbox.take(mail, "droppedMail");
    this.#runner.record({ type: "SignalExpired", name });
    run.host.telemetry.signalExpired(run.record, node.id, name);
  }
}
