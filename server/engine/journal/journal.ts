import type { JournalRow } from "../../store/journal.js";
import type { ValueRow } from "../../store/shared-values.js";
import { encodeHead, type Head } from "./head.js";
import { MessageWriter } from "./message-lines.js";
import { type Refer, referenceTo, type StoredPayload } from "./references.js";
import { ValueWriter } from "./value-writer.js";

// Small enough that waking an execution reads little beyond the message it needs.
const ROW_BYTES = 32 * 1024;
// With the largest output of one message on top, this still fits the one string that a commit sends.
const UNSENT_BYTES = 32 * 1024 * 1024;

/**
 * The writing end of one execution's journal. Nodes write one at a time, and each seals its row before the next
 * begins, so a row's positions have no gaps.
 */
export class Journal {
  /** The last position given out. */
  position: number;
  /** The last position that is on disk. */
  durable: number;
  readonly messages = new MessageWriter();
  readonly #executionId: string;
  #rows: JournalRow[] = [];
  #lines: string[] = [];
  #lineBytes = 0;
  /** What the open row refers to, and the size of that. */
  readonly #references = new Set<StoredPayload>();
  #sharedBytes = 0;
  readonly #values: ValueWriter;
  #allLineBytes = 0;
  #sentBytes = 0;

  constructor(executionId: string, familyId: string, position: number) {
    this.#executionId = executionId;
    this.#values = new ValueWriter(familyId);
    this.position = position;
    this.durable = position;
  }

  /** Leaves the positions up to this one unused. For before its first entry. */
  skipTo(position: number): void {
    this.position = this.durable = Math.max(this.position, position);
  }

  get rowIsFull(): boolean {
    return this.#lineBytes + this.#sharedBytes >= ROW_BYTES;
  }

  /** The length of all that it has been given to store. */
  get bytes(): number {
    return this.#allLineBytes + this.#values.bytes;
  }

  /** Whether the next commit has all that it should take of this execution. */
  get isFull(): boolean {
    return this.bytes - this.#sentBytes >= UNSENT_BYTES;
  }

  /** For a row of another table, which goes into the same commit. */
  readonly referOutside: Refer = (payload) =>
    typeof payload === "string" ? payload : referenceTo(payload, this.#values.idOf);

  /** For the line that is appended next. */
  readonly refer: Refer = (payload) => {
    if (typeof payload === "string") return payload;
    const reference = this.referOutside(payload);
    if (!this.#references.has(reference)) this.#sharedBytes += payload.length;
    this.#references.add(reference);
    return reference;
  };

  append(line: string): number {
    this.#lines.push(line);
    this.#lineBytes += line.length;
    this.#allLineBytes += line.length;
    return ++this.position;
  }

  /** Returns the length of the head. */
  seal(node: number, head: Head): number {
    const encoded = encodeHead(head);
    this.#rows.push({
      executionId: this.#executionId,
      node,
      position: ++this.position,
      head: encoded,
      entries: this.#lines.join("\n"),
      sharedBytes: this.#references.size > 0 ? this.#sharedBytes : null,
    });
    this.#openRow();
    return encoded.length;
  }

  #openRow(): void {
    this.#lines = [];
    this.messages.beginRow();
    this.#lineBytes = this.#sharedBytes = 0;
    if (this.#references.size > 0) this.#references.clear();
  }

  /** Where to roll back to. Taken between two nodes' turns, when every row is sealed. */
  mark(): number {
    return this.#rows.length;
  }

  rollBack(mark: number): void {
    this.#rows.length = mark;
    this.#openRow();
  }

  get hasRows(): boolean {
    return this.#rows.length > 0;
  }

  /** All rows since the last call. They go into one commit, so the output for a message counts whole or not at all. */
  takeRows(): JournalRow[] {
    const rows = this.#rows;
    this.#rows = [];
    this.#sentBytes = this.bytes;
    return rows;
  }

  takeValues(): ValueRow[] {
    return this.#values.takeRows();
  }
}
