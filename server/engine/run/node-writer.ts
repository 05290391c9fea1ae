import { DEFAULT_PORT, type PlanNode, SPLIT_PORT } from "../../../sdk/format/plan.js";
import type { Emission } from "../../nodes/message.js";
import { sharedIfLarge } from "../../payloads/payload.js";
import { familyOf } from "../../store/shared-values.js";
import {
  type AttemptDetails,
  attemptLine,
  eventLine,
  type NodeEvent,
  noteLine,
  startedLine,
} from "../journal/entries.js";
import type { Head, NodeHead } from "../journal/head.js";
import { Notes } from "../journal/notes.js";
import type { Refer } from "../journal/references.js";
import { hasCarried, type Input } from "./input.js";
import type { RunContext } from "./run-context.js";

// A node takes no message while this much of what it wrote is not yet on disk.
const UNCOMMITTED_BYTES = 2 * 1024 * 1024;

const NO_LINKS: readonly Input[] = [];

/** One node's part of a run's journal: its messages, which it also passes on, its events, its notes and its head. */
export class NodeWriter<Note> {
  readonly run: RunContext;
  readonly node: PlanNode;
  readonly head: Head;
  position: number;
  inputs: readonly Input[] = NO_LINKS;
  outputs: readonly Input[] = NO_LINKS;
  #notes: Notes<Note> | undefined;
  #unsealed = false;
  #uncommittedBytes = 0;
  #bytesBeforeLine = 0;

  constructor(run: RunContext, node: PlanNode, { head, position }: NodeHead) {
    this.run = run;
    this.node = node;
    this.head = head;
    this.position = position;
  }

  get notes(): Notes<Note> {
    this.#notes ??= new Notes();
    return this.#notes;
  }

  protected isAheadOfCommits(): boolean {
    if (!this.#unsealed && this.position <= this.run.journal.durable) this.#uncommittedBytes = 0;
    return this.#uncommittedBytes >= UNCOMMITTED_BYTES;
  }

  markSetAside(): void {
    this.head.setAsideFrom ??= this.run.journal.position + 1;
  }

  /** Makes sure that a changed head is written. */
  touch(): void {
    this.#unsealed = true;
  }

  /** Makes room for a line, and returns what its shared values are referred to with. */
  #beginLine(): Refer {
    const { journal } = this.run;
    if (journal.rowIsFull) this.#sealRow();
    this.#unsealed = true;
    this.#bytesBeforeLine = journal.bytes;
    return journal.refer;
  }

  #append(line: string): number {
    const { journal } = this.run;
    const position = journal.append(line);
    this.#uncommittedBytes += journal.bytes - this.#bytesBeforeLine;
    if (this.#notes) this.#notes.writtenBytes += line.length;
    return position;
  }

  #writeNote(key: string, value: unknown): number {
    return this.#append(noteLine(key, value, this.#beginLine()));
  }

  /** Writes a value that a restore leaves unread, as a note that is withdrawn at once. Returns its position. */
  storeValue(key: string, value: unknown): number {
    const position = this.#writeNote(key, value);
    this.#writeNote(key, undefined);
    return position;
  }

  record(event: NodeEvent): void {
    this.#append(eventLine(event, this.#beginLine()));
  }

  recordAttempt(details: AttemptDetails): void {
    this.#append(attemptLine(details, this.#beginLine()));
  }

  protected recordStart(node: PlanNode): void {
    this.#beginLine();
    this.#append(startedLine(node.index));
  }

  emit({ port, message: given }: Emission): void {
    const { envelope } = given;
    const payload = sharedIfLarge(given.payload);
    const message = payload === given.payload ? given : { envelope, payload };
    if (port !== DEFAULT_PORT && this.node.setAsidePorts.includes(port)) {
      this.markSetAside();
      this.head.diverted = (this.head.diverted ?? 0) + 1;
    }
    const position = this.#append(this.run.journal.messages.line(port, message, this.#beginLine()));
    if (this.node.givesResults) this.run.host.reads.values.keep(familyOf(this.run.record), payload);
    const arrival = { position, at: this.run.now, message };
    if (port !== SPLIT_PORT) this.head.emitted++;
    for (const output of this.outputs) {
      if (!output.link.carries(port)) continue;
      const isFirst = !output.hasCarried && !output.target.inputs.some(hasCarried);
      output.carry(arrival);
      if (isFirst) this.recordStart(output.link.target);
    }
  }

  /** Writes the notes that have changed, and ends the row. */
  protected seal(): void {
    if (this.#notes) {
      const write = (key: string, value: unknown): number => this.#writeNote(key, value);
      this.#notes.flush(write);
      // The marker of a failure must be alone in the node's last row.
      if (!this.head.end) this.#notes.renew(write);
      this.head.notesFrom = this.#notes.from;
    }
    if (this.#unsealed) this.#sealRow();
  }

  #sealRow(): void {
    const { journal, now } = this.run;
    this.head.at = now;
    this.head.previous = this.position || undefined;
    const headBytes = journal.seal(this.node.index, this.head);
    if (this.#notes) this.#notes.writtenBytes += headBytes;
    this.position = journal.position;
    this.#unsealed = false;
  }
}
