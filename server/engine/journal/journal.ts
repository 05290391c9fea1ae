import type { JournalRow } from "../../store/journal.js";
import type { Head } from "./head.js";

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
  readonly #executionId: string;
  #rows: JournalRow[] = [];
  #lines: string[] = [];
  #lineBytes = 0;
  #unsentBytes = 0;

  constructor(executionId: string, position: number) {
    this.#executionId = executionId;
    this.position = position;
    this.durable = position;
  }

  get rowIsFull(): boolean {
    return this.#lineBytes >= ROW_BYTES;
  }

  /** Whether the next commit has all that it should take of this execution. */
  get isFull(): boolean {
    return this.#unsentBytes >= UNSENT_BYTES;
  }

  append(line: string): number {
    this.#lines.push(line);
    this.#lineBytes += line.length;
    return ++this.position;
  }

  seal(node: number, head: Head): void {
    this.#rows.push({
      executionId: this.#executionId,
      node,
      position: ++this.position,
      head: JSON.stringify(head),
      entries: this.#lines.join("\n"),
    });
    this.#unsentBytes += this.#lineBytes;
    this.#lines = [];
    this.#lineBytes = 0;
  }

  /** Where to roll back to. Taken between two nodes' turns, when every row is sealed. */
  mark(): number {
    return this.#rows.length;
  }

  rollBack(mark: number): void {
    this.#rows.length = mark;
    this.#lines = [];
    this.#lineBytes = 0;
  }

  get hasRows(): boolean {
    return this.#rows.length > 0;
  }

  /** All rows since the last call. They go into one commit, so the output for a message counts whole or not at all. */
  takeRows(): JournalRow[] {
    const rows = this.#rows;
    this.#rows = [];
    this.#unsentBytes = 0;
    return rows;
  }
}
