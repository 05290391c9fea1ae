import { DEFAULT_PORT } from "../../../sdk/format/plan.js";
import { answerIn, type InboxRow } from "../../store/inbox.js";
import { toDateTime } from "../base/date-time.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { mayTakeSignal, nameOfSignal, type SignalNode } from "../catalog/compiled-workflow.js";
import type { DeliveryProgress } from "../journal/delivery-state.js";
import { hasFailed } from "../journal/head.js";
import { MessageWriter } from "../journal/message-lines.js";
import type { Delivery } from "../run/delivery.js";
import { asksAgainAfterTimeout } from "../run/stale-answers.js";
import type { PhaseOf, RequestOf, SuspendingNode, Suspension } from "../run/suspension.js";
import { isForFirstWait, pairEarlySignals } from "./early-signals.js";
import { type ExpireWaitsDeps, expireWaits } from "./expire-waits.js";
import { parseLate } from "./signal-data.js";
import { answerFromKept } from "./tree-signals.js";

interface Deps extends ExpireWaitsDeps, Pick<Services, "newId" | "wakeups"> {
  readonly catalog: Catalog;
}

const TIMEOUTS_AT_ONCE = 1000;

/** The signals that were stored unchecked, and that the schema has refused since. */
const refused = new WeakSet<InboxRow>();

interface OpenWait extends PhaseOf<"wait"> {
  readonly delivery: Delivery;
  readonly cancelExpiry: (() => void) | undefined;
}

/**
 * Waits for a signal. Senders decide on the database which signal or time-out answers a wait; this takes their
 * answers from the inbox into the journal.
 */
export class WaitSuspension implements Suspension<"wait"> {
  readonly #deps: Deps;
  readonly #runner: SuspendingNode;
  readonly #signal: SignalNode["signal"];
  readonly #open = new Map<string, OpenWait>();
  /** The waits whose time-out has yet to be stored. */
  readonly #overdue: string[] = [];
  #cancelEarlyExpiry: (() => void) | undefined;
  #isParsing = false;
  /** The waits for which it has yet to look among the signals that are kept for `takeSignals`. */
  #unchecked: string[] = [];

  constructor(deps: Deps, runner: SuspendingNode) {
    this.#deps = deps;
    this.#runner = runner;
    this.#signal = runner.handler.signal as SignalNode["signal"];
  }

  begin(delivery: Delivery, progress: DeliveryProgress, { message, expiresAt }: RequestOf<"wait">): void {
    const { run, node } = this.#runner;
    const [name = "", ...others] = this.#signal.names;
    const names = others.length > 0 ? this.#signal.names : undefined;
    const wait = { id: this.#deps.newId(), since: run.now, expiresAt };
    run.outbox.openWait({
      ...wait,
      executionId: run.id,
      namespace: run.record.namespace,
      workflowId: run.record.workflowId,
      node: node.index,
      nodeId: node.id,
      name,
      names: names ?? null,
      decisions: this.#signal.decisions,
      open: true,
      message: new MessageWriter().line(DEFAULT_PORT, message, run.journal.referOutside),
    });
    this.#runner.record({
      type: "WaitOpened",
      waitId: wait.id,
      name,
      names,
      expiresAt: toDateTime(expiresAt),
    });
    const phase = { kind: "wait" as const, ...wait };
    this.#runner.save(delivery, { ...progress, phase });
    this.watch(delivery, phase);
  }

  watch(delivery: Delivery, wait: PhaseOf<"wait">): void {
    const runner = this.#runner;
    // The time-out races signals for the wait's row, so the row has to be there.
    const expire = (): void =>
      runner.run.commits.onceDurable(delivery.recordedAt, () => this.#addOverdue(wait.id));
    const cancelExpiry = wait.expiresAt === null ? undefined : runner.alarm(wait.expiresAt, expire);
    this.#open.set(wait.id, { ...wait, delivery, cancelExpiry });
    if (this.#deps.catalog.stored.anyTakesSignals)
      runner.run.commits.onceDurable(delivery.recordedAt, () => {
        if (this.#unchecked.push(wait.id) === 1) runner.later(() => this.#checkKept());
      });
  }

  #checkKept(): void {
    const { run, node } = this.#runner;
    const { names } = this.#signal;
    const waits = this.#unchecked.map((id) => ({
      executionId: run.id,
      node: node.index,
      id,
      name: "",
      names,
    }));
    this.#unchecked = [];
    run.fetch(
      () => answerFromKept(this.#deps, waits),
      () => {},
    );
  }

  check(): boolean {
    const { run, node, isHalted } = this.#runner;
    const pending = run.inbox.pendingFor(node.index);
    if (pending.size === 0 || isHalted || !this.#areParsed(pending)) return false;
    const openBefore = this.#open.size;
    const early: InboxRow[] = [];
    for (const row of pending) {
      const wait = row.subjectId === null ? undefined : this.#open.get(row.subjectId);
      if (wait) this.#answer(wait, row);
      else if (row.subjectId !== null) continue;
      else if (refused.has(row)) this.#drop(row);
      else early.push(row);
    }
    const oldestFirst =
      early.length > 0 ? [...this.#open.values()].sort((a, b) => (a.id < b.id ? -1 : 1)) : [];
    for (const [wait, row] of pairEarlySignals(early, oldestFirst)) {
      run.outbox.answerWait({ executionId: run.id, node: node.index, id: wait.id, answer: answerIn(row) });
      this.#answer(wait, row);
    }
    this.#expireEarly(early.filter((row) => pending.has(row)));
    return this.#open.size < openBefore;
  }

  close(): void {
    const { run, node, failure } = this.#runner;
    this.#cancelEarlyExpiry?.();
    for (const wait of this.#open.values()) wait.cancelExpiry?.();
    // Only a node that has failed leaves waits open, and it keeps its signals for the retry.
    if (failure) run.outbox.closeWaits({ executionId: run.id, node: node.index });
    else for (const row of run.inbox.pendingFor(node.index)) if (!this.#isOfUseLater(row)) this.#drop(row);
  }

  /** Whether another node may yet take an early signal, or the execution that continues this one. */
  #isOfUseLater(row: InboxRow): boolean {
    const { run, node } = this.#runner;
    const { signalNodes, continuingNodes } = run.workflow;
    const mayTake = (other: SignalNode): boolean => {
      const head = run.headOf(other.node);
      return other.node !== node && mayTakeSignal(other, row) && (!head.end || hasFailed(head));
    };
    return row.subjectId === null && (continuingNodes.length > 0 || signalNodes.some(mayTake));
  }

  #addOverdue(waitId: string): void {
    if (this.#overdue.push(waitId) === 1) this.#runner.later(() => this.#expireOverdue());
  }

  #expireOverdue(): void {
    const runner = this.#runner;
    const { run, node } = runner;
    const batch = this.#overdue.slice(0, TIMEOUTS_AT_ONCE);
    runner.fetch(
      () => expireWaits(this.#deps, run.id, { node, signal: this.#signal }, batch),
      (left) => {
        this.#overdue.splice(0, batch.length);
        run.inbox.check();
        if (this.#overdue.length > 0) this.#expireOverdue();
        runner.unlessHalted(() => {
          for (const id of left) if (this.#open.has(id)) this.#addOverdue(id);
        });
      },
    );
  }

  /** Whether the data of all these signals has been parsed. If not, it begins to parse the rest. */
  #areParsed(rows: ReadonlySet<InboxRow>): boolean {
    const { run } = this.#runner;
    for (const row of this.#isParsing ? [] : rows) {
      const { content } = row;
      if (!content?.isUnparsed) continue;
      this.#isParsing = true;
      const schema = run.workflow.code?.signalSchemas.get(nameOfSignal(row, this.#signal));
      this.#runner.fetch(
        () => parseLate(schema, content, run.host.settings.maxMessageBytes),
        (parsed) => {
          row.content = parsed ?? { ...content, isUnparsed: undefined };
          if (!parsed) refused.add(row);
          this.#isParsing = false;
        },
      );
      break;
    }
    return !this.#isParsing;
  }

  #answer({ id: waitId, since, expiresAt, delivery, cancelExpiry }: OpenWait, row: InboxRow): void {
    const runner = this.#runner;
    const name = nameOfSignal(row, this.#signal);
    cancelExpiry?.();
    this.#open.delete(waitId);
    if (refused.has(row)) {
      this.#drop(row);
      // Without an answer, the handler waits again.
      runner.endSuspension(delivery);
      return;
    }
    runner.run.inbox.take(row);
    const { head } = runner;
    const missed = head.missed ?? (head.cursor > 0 ? [] : this.#signal.names);
    head.missed = row.content ? missed.filter((each) => each !== name) : missed;
    if (!row.content) {
      runner.record({ type: "WaitTimedOut", waitId, name });
      const ranOutEarlier = since < Number(expiresAt) && Number(expiresAt) <= runner.run.record.createdAt;
      const isStale = ranOutEarlier && asksAgainAfterTimeout(runner);
      runner.endSuspension(delivery, isStale ? undefined : { kind: "expired" });
      return;
    }
    const { decision, data, by, sent } = row.content;
    runner.record({ type: "SignalTaken", waitId, name, decision, data, by, sent });
    runner.endSuspension(delivery, { kind: "signal", name, decision, data, by });
  }

  #expireEarly(early: readonly InboxRow[]): void {
    const runner = this.#runner;
    this.#cancelEarlyExpiry?.();
    // A wait that is still being restored may be paired with one.
    if (runner.isReading) return;
    let next = Number.POSITIVE_INFINITY;
    for (const row of early) {
      if (row.keepMs !== null) this.#startTimer(row, row.keepMs);
      if (row.expiresAt === null) continue;
      if (row.expiresAt <= runner.run.now) this.#drop(row);
      else next = Math.min(next, row.expiresAt);
    }
    if (next < Number.POSITIVE_INFINITY) this.#cancelEarlyExpiry = runner.alarm(next, () => {});
  }

  /** The execution is running now, so an early signal's time begins, unless that waits for the node's first wait. */
  #startTimer(row: InboxRow, keepMs: number): void {
    const { run, node, notes, head } = this.#runner;
    const name = nameOfSignal(row, this.#signal);
    const isFirst = isForFirstWait(
      node,
      name,
      run.workflow.signalNodes,
      (each) => run.headOf(each),
      row.sentAt,
    );
    // A signal that has lost a race is still expected, by the next wait for its name.
    const hasLost = this.#signal.names.length > 1 && head.missed?.includes(name);
    if (this.#signal.keepsExpected && (hasLost || (isFirst && notes.values.size === 0))) return;
    row.keepMs = null;
    row.expiresAt = run.now + keepMs;
    run.outbox.startSignalTimer({ executionId: run.id, number: row.number, expiresAt: row.expiresAt });
  }

  #drop(row: InboxRow): void {
    const { run, node } = this.#runner;
    const name = nameOfSignal(row, this.#signal);
    run.inbox.take(row, "droppedSignals");
    this.#runner.record({ type: "SignalExpired", name });
    run.host.telemetry.signalExpired(run.record, node.id, name);
  }
}
