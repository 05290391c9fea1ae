import type { Inbox, Mail } from "../../store/inbox.js";
import type { Run } from "./run.js";

const NO_MAIL: ReadonlySet<Mail> = new Set();

/** A run's end of its inbox. Mail stays in the database until the commit that records what was done with it. */
export class Mailbox {
  /** How much of the execution's mail has been read. */
  seen = 0;
  readonly #run: Run;
  #pending: Map<number, Set<Mail>> | undefined;
  #childListeners: Map<string, () => void> | undefined;
  #reading = false;
  #readAgain = false;

  constructor(run: Run) {
    this.#run = run;
  }

  check(): void {
    this.#readAgain = this.#reading;
    if (this.#reading) return;
    this.#reading = true;
    const run = this.#run;
    run.fetch(
      () => run.host.readInbox(run.id, this.seen),
      (inbox) => {
        this.#reading = false;
        this.receive(inbox);
        if (this.#readAgain) this.check();
      },
    );
  }

  /** Takes mail from its sender rather than read it back, unless other mail may lie before it. */
  takeByHand(mail: Mail): boolean {
    if (this.#reading || mail.number !== this.seen + 1) return false;
    this.receive({ mail: mail.number, cancelRequested: false, pending: [mail] });
    this.#run.schedule();
    return true;
  }

  receive({ mail, cancelRequested, pending }: Inbox): void {
    const run = this.#run;
    this.seen = mail;
    if (cancelRequested) run.cancel();
    for (const each of pending) {
      if (each.node === null) {
        this.take(each);
        this.#childListeners?.get(each.subject as string)?.();
        continue;
      }
      this.#pending ??= new Map();
      this.#pending.set(each.node, (this.#pending.get(each.node) ?? new Set<Mail>()).add(each));
      run.runners[each.node]?.wake();
    }
  }

  /** The signals and time-outs for a node, oldest first. */
  pendingFor(node: number): ReadonlySet<Mail> {
    return this.#pending?.get(node) ?? NO_MAIL;
  }

  get hasPending(): boolean {
    return [...(this.#pending?.values() ?? [])].some((mail) => mail.size > 0);
  }

  take(mail: Mail, as: "takenMail" | "droppedMail" = "takenMail"): void {
    if (mail.node !== null) this.#pending?.get(mail.node)?.delete(mail);
    this.#run.outbox.takeMail({ executionId: this.#run.id, number: mail.number }, as);
  }

  onChildEnd(childId: string, listener: () => void): () => void {
    this.#childListeners ??= new Map();
    this.#childListeners.set(childId, listener);
    return () => this.#childListeners?.delete(childId);
  }
}
