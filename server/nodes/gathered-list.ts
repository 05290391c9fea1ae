import type { JsonText } from "../../sdk/format/json.js";

/** The payloads of one split's items, in the order in which they came. A million of them are a few thousand strings. */
export class GatheredList {
  readonly #places: number[] = [];
  /** Where each payload, with a comma after it, ends in the text of all. */
  readonly #ends: number[] = [];
  readonly #chunks: string[] = [];
  readonly #recent: JsonText[] = [];
  #isInOrder = true;

  /** Of the payloads, each with its comma. */
  get length(): number {
    return this.#ends.at(-1) ?? 0;
  }

  add(place: number, payload: JsonText): void {
    this.#isInOrder &&= place >= (this.#places.at(-1) ?? place);
    this.#places.push(place);
    this.#ends.push(this.length + payload.length + 1);
    this.#recent.push(payload);
  }

  /** Copies the latest payloads. One that was read back is a slice of its journal row, and keeps all of that in memory. */
  compact(): void {
    if (this.#recent.length > 0) this.#chunks.push([...this.#recent.splice(0), ""].join(","));
  }

  /** The payloads in order of place, separated by commas. */
  text(): string {
    this.compact();
    const text = this.#chunks.join("");
    if (this.#isInOrder) return text.slice(0, -1);
    const [places, ends] = [this.#places, this.#ends];
    return [...places.keys()]
      .sort((a, b) => (places[a] as number) - (places[b] as number))
      .map((index) => text.slice(ends[index - 1] ?? 0, (ends[index] as number) - 1))
      .join(",");
  }
}
