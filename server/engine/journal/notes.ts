import type { Entry } from "./entries.js";

// A restore reads all that a node has written since its oldest note. Once that is this many times as long as the notes,
// and longer than a short read, they are written again.
const RENEWAL_FACTOR = 4;
const SHORT_READ_BYTES = 64 * 1024;
// More than this would hold up other executions.
const MOST_RENEWED_BYTES = 4 * 1024 * 1024;

/** Returns the position. */
type WriteNote = (key: string, value: unknown) => number;

interface Place {
  readonly position: number;
  /** How much the node had written before it, and its own length. */
  readonly offset: number;
  readonly bytes: number;
}

/**
 * What a node needs if its run is restored: a delivery's progress, a partial batch. Notes are written when the
 * node's turn ends, so one that is set and withdrawn within a turn costs nothing.
 */
export class Notes<Value = unknown> {
  readonly values = new Map<string, Value>();
  /** The length of what the node has written, from wherever the count began. Whoever writes or reads it adds to this. */
  writtenBytes = 0;
  /** Where each note was last written, oldest first. */
  readonly #places = new Map<string, Place>();
  readonly #changed = new Set<string>();
  #bytes = 0;

  /** Takes the node's entries from its head's `notesFrom` on. */
  restore({ key, value, position, bytes }: Entry & { kind: "note" }): void {
    if (value === undefined) this.values.delete(key);
    else this.values.set(key, value as Value);
    this.#place(key, { position, offset: this.writtenBytes, bytes });
  }

  /** Where a note was last written. */
  positionOf(key: string): number | undefined {
    return this.#places.get(key)?.position;
  }

  set(key: string, value: Value): void {
    this.values.set(key, value);
    this.#changed.add(key);
  }

  withdraw(key: string): void {
    if (!this.values.delete(key)) return;
    if (this.#places.has(key)) this.#changed.add(key);
    else this.#changed.delete(key);
  }

  flush(write: WriteNote): void {
    this.#write(this.#changed, write);
    this.#changed.clear();
  }

  /** Writes all of them again, in order, if that would make a restore much shorter. */
  renew(write: WriteNote): void {
    const readBytes = this.writtenBytes - (this.#oldest?.offset ?? this.writtenBytes);
    if (readBytes > RENEWAL_FACTOR * this.#bytes + SHORT_READ_BYTES && this.#bytes <= MOST_RENEWED_BYTES)
      this.#write(this.values.keys(), write);
  }

  /** The position of the oldest note that is not withdrawn. */
  get from(): number | undefined {
    return this.#oldest?.position;
  }

  get #oldest(): Place | undefined {
    return this.#places.values().next().value;
  }

  #write(keys: Iterable<string>, write: WriteNote): void {
    for (const key of keys) {
      const offset = this.writtenBytes;
      const position = write(key, this.values.get(key));
      this.#place(key, { position, offset, bytes: this.writtenBytes - offset });
    }
  }

  #place(key: string, place: Place): void {
    this.#bytes -= this.#places.get(key)?.bytes ?? 0;
    this.#places.delete(key);
    if (!this.values.has(key)) return;
    this.#places.set(key, place);
    this.#bytes += place.bytes;
  }
}
