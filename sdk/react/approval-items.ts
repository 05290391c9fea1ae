import type { Approval, SignalReceipt, WaitOutcome, WorkflowTypes } from "../client/index.js";
import { type CommandStatus, sendOnce, statusAfter } from "./intents.js";

/** With this many closed items, the list takes no new ones. */
const MOST_CLOSED = 200;

/** The answer that was last sent through an item. */
export interface SentAnswer {
  readonly status: CommandStatus;
  readonly name: string;
  readonly decision: string;
  /** Why it was refused or is unconfirmed. */
  readonly error?: Error;
}

interface ItemState {
  /** Unique in the list. Unlike `executionId`, it stays the same through a resume or retry. */
  readonly key: string;
  /** How the wait closed. Undefined while it is open. */
  readonly outcome?: WaitOutcome;
  readonly sent?: SentAnswer;
}

/** An approval that keeps its place in a list after it has closed. */
export type ApprovalItem<Types extends WorkflowTypes = WorkflowTypes> = Approval<Types> & ItemState;

export interface ItemList {
  readonly items: readonly ApprovalItem[] | undefined;
  readonly isFull: boolean;
}

interface Entry extends ItemState {
  readonly approval: Approval;
}

type AnswerOptions = Parameters<Approval["answer"]>[0];

const addressOf = ({ id, executionId }: Approval): string => `${id}.${executionId}`;

/** Approvals in the order in which they were first seen, each with what has become of it. */
export class ApprovalItems {
  readonly #entries = new Map<string, Entry>();
  readonly #reading = new Set<string>();
  #subscriber: { readonly listener: () => void; readonly abortSignal: AbortSignal } | undefined;
  #open: readonly Approval[] = [];
  #list: ItemList = { items: undefined, isFull: false };

  readonly list = (): ItemList => this.#list;

  /** For the one component that shows the list. */
  readonly subscribe = (listener: () => void): (() => void) => {
    const leaving = new AbortController();
    this.#subscriber = { listener, abortSignal: leaving.signal };
    return () => leaving.abort();
  };

  readonly clearClosed = (): void => {
    for (const { key, outcome } of this.#entries.values()) if (outcome) this.#entries.delete(key);
    this.update(this.#open);
  };

  /** Takes in the waits that are open now. */
  update(open: readonly Approval[]): void {
    this.#open = open;
    const absent = new Map([...this.#entries.values()].map((entry) => [addressOf(entry.approval), entry]));
    const unseen = open.filter((approval) => {
      const entry = absent.get(addressOf(approval));
      if (entry) this.#entries.set(entry.key, { ...entry, approval });
      return !absent.delete(addressOf(approval));
    });
    const hasRoom = [...this.#entries.values()].filter(({ outcome }) => outcome).length < MOST_CLOSED;
    for (const approval of unseen) {
      // A resume or retry has its origin's waits, under the same ids.
      const before = [...absent.values()].find(
        ({ approval: { id }, outcome }) => id === approval.id && (!outcome || outcome.status === "STOPPED"),
      );
      const key = before?.key ?? addressOf(approval);
      if (before) absent.delete(addressOf(before.approval));
      if (before || hasRoom) this.#entries.set(key, { key, approval });
    }
    for (const { key, outcome } of absent.values()) if (!outcome) void this.#readOutcome(key);
    this.#publish(!hasRoom);
  }

  async #readOutcome(key: string): Promise<void> {
    const approval = this.#entries.get(key)?.approval;
    if (!approval || this.#reading.has(key)) return;
    this.#reading.add(key);
    // After a failure the item stays open. The next update, or a refused answer, reads it again.
    const outcome = await approval
      .readOutcome({ abortSignal: this.#subscriber?.abortSignal })
      .catch(() => null);
    this.#reading.delete(key);
    const isSameWait = this.#entries.get(key)?.approval.executionId === approval.executionId;
    if (outcome && isSameWait) this.#change(key, { outcome });
  }

  #answer(
    { key, approval }: Entry,
    name: string,
    options: AnswerOptions,
    send: (options: AnswerOptions) => Promise<SignalReceipt>,
  ): Promise<SignalReceipt> {
    const { decision = "approve", data, idempotencyKey: given } = options ?? {};
    const earlier = this.#entries.get(key)?.sent?.status;
    const report = (status: CommandStatus, error?: Error): void => {
      // A second click does not hide the outcome of the first.
      if (earlier === "sending" || earlier === "done") return;
      this.#change(key, { sent: { status, name, decision, error } });
      if (status !== "sending") void this.#readOutcome(key);
    };
    report("sending");
    const receipt = sendOnce(["answer", approval.id, name, decision, data], (idempotencyKey) =>
      send({ ...options, idempotencyKey: given ?? idempotencyKey }),
    );
    receipt.then(
      () => report("done"),
      (error: Error) => report(statusAfter(error), error),
    );
    return receipt;
  }

  #change(key: string, changes: Partial<ItemState>): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    this.#entries.set(key, { ...entry, ...changes });
    this.#publish(this.#list.isFull);
  }

  #publish(isFull: boolean): void {
    const items = [...this.#entries.values()].map((entry): ApprovalItem => {
      const { approval, ...state } = entry;
      return {
        ...approval,
        ...state,
        answer: (options) => this.#answer(entry, approval.name, options, approval.answer),
        answerWith: (name, options) =>
          this.#answer(entry, name, options, (keyed) => approval.answerWith(name, keyed)),
      };
    });
    this.#list = { items, isFull };
    if (!this.#subscriber?.abortSignal.aborted) this.#subscriber?.listener();
  }
}
