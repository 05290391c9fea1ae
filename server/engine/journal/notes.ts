import type { Entry } from "./entries.js";

/**
 * What a node needs if its run is restored: a delivery's progress, a partial batch. Notes are written when the
 * node's turn ends, so one that is set and withdrawn within a turn costs nothing.
 */
export class Notes<Value = unknown> {
  readonly values = new Map<string, Value>();
  /** Where each note was last written, oldest first. */
  readonly #positions = new Map<string, number>();
  readonly #changed = new Set<string>();

  /** Takes the node's entries from its head's `notesFrom` on. */
  restore(entry: Entry & { kind: "note" }): void {
    this.#positions.delete(entry.key);
    if (entry.value === undefined) {
      this.values.delete(entry.key);
      return;
    }
    this.values.set(entry.key, entry.value as Value);
    this.#positions.set(entry.key, entry.position);
  }

  /** Where a note was last written. */
  positionOf(key: string): number | undefined {
    return this.#positions.get(key);
  }

  set(key: string, value: Value): void {
    this.values.set(key, value);
    this.#changed.add(key);
  }

  withdraw(key: string): void {
    if (!this.values.delete(key)) return;
    if (this.#positions.has(key)) this.#changed.add(key);
    else this.#changed.delete(key);
  }

  /** Writes what changed, and returns the position of the oldest note that is not withdrawn. */
  flush(write: (key: string, value: unknown) => number): number | undefined {
    for (const key of this.#changed) {
      const value = this.values.get(key);
      const position = write(key, value);
      this.#positions.delete(key);
      if (value !== undefined) this.#positions.set(key, position);
    }
    this.#changed.clear();
    return this.#positions.values().next().value;
  }
}
