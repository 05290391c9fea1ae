/**
 * A map for large values that come and go quickly. A plain `Map` keeps its outgrown tables, with the values that they
 * had, until the next full garbage collection, and every quick collection before that has to copy those values.
 */
export class TransientMap<Key, Value> {
  readonly #cells = new Map<Key, { value: Value | undefined }>();

  get size(): number {
    return this.#cells.size;
  }

  has(key: Key): boolean {
    return this.#cells.has(key);
  }

  get(key: Key): Value | undefined {
    return this.#cells.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    this.#cells.set(key, { value });
  }

  delete(key: Key): void {
    const cell = this.#cells.get(key);
    if (cell) cell.value = undefined;
    this.#cells.delete(key);
  }

  values(): Value[] {
    return Array.from(this.#cells.values(), ({ value }) => value as Value);
  }
}
