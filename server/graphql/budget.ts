import { DEFAULT_MAX_MESSAGE_BYTES, defaultMaxMessageBytes } from "../../sdk/format/limits.js";
import { MillraceError } from "../../sdk/model/errors.js";
import { HEAP_BYTES } from "../payloads/heap.js";

const MAX_ITEMS = 100_000;
const MESSAGE_BYTES = defaultMaxMessageBytes(HEAP_BYTES);
/** 128 MiB, or less with a heap under 2 GiB. */
const MAX_BYTES = 2 * MESSAGE_BYTES;
const MAX_MEBIBYTES = MAX_BYTES / 2 ** 20;
// Any read may return a message of the largest size, and a small heap has room for only a few of those.
const [FIRST_READS, MOST_READS] = MESSAGE_BYTES < DEFAULT_MAX_MESSAGE_BYTES ? [2, 2] : [8, 256];
/** An empty list or object is short as JSON, but not in memory. */
const CONTAINER_BYTES = 24;

function tooLarge(limit: string): MillraceError {
  return new MillraceError(
    "TOO_LARGE",
    `The answer would pass the limit of ${limit}. Ask for smaller pages or fewer nested lists.`,
  );
}

/** Estimates the value's length as JSON without serialising it, with more for each list and object. */
function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length + 3;
  if (typeof value !== "object" || value === null) return 5;
  let size = CONTAINER_BYTES;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item);
  else for (const key in value) size += sizeOf(key) + sizeOf(value[key as keyof object]);
  return size;
}

/** A total of sizes that excludes the largest, so that any value that a server could store can also be read back. */
class Tally {
  count = 0;
  largest = 0;
  room = MAX_BYTES;

  add(value: unknown): void {
    this.check();
    const size = sizeOf(value);
    this.count++;
    this.room -= Math.min(size, this.largest);
    this.largest = Math.max(size, this.largest);
    this.check();
  }

  check(): void {
    if (this.room < 0) throw tooLarge(`${MAX_MEBIBYTES} MiB`);
  }
}

/** Limits the size of one response. A depth limit is not enough, since nested lists and aliases multiply the size. */
export class Budget {
  #items = 0;
  // Reads and writes are counted separately: a page is read whole whatever is selected, and aliases write one read
  // several times.
  #read = new Tally();
  #written = new Tally();
  #reading = 0;
  readonly #waiting = new Set<() => void>();

  spend(items: number): void {
    this.#items += items;
    if (this.#items > MAX_ITEMS) throw tooLarge(`${MAX_ITEMS} items`);
  }

  take<Item>(items: readonly Item[]): readonly Item[] {
    this.spend(items.length);
    return items;
  }

  readonly write = <Value>(value: Value): Value => {
    this.#written.add(value);
    return value;
  };

  /** Runs a read that may return payloads. Reads that are still queued when the budget runs out are not started. */
  async read<Value>(load: () => Value | Promise<Value>): Promise<Value> {
    await new Promise<void>((begin) => {
      this.#waiting.add(begin);
      this.#beginReads();
    });
    try {
      this.spend(0);
      this.#read.check();
      const value = await load();
      this.#read.add(value);
      return value;
    } finally {
      this.#reading--;
      this.#beginReads();
    }
  }

  /** Resets the budget. Each result of a subscription counts as a separate response. */
  renew(): void {
    this.#items = 0;
    this.#read = new Tally();
    this.#written = new Tally();
  }

  /** A size is known only after the read, so few reads run at once at first, and more if the results are small. */
  #beginReads(): void {
    const { count, largest, room } = this.#read;
    const width = Math.max(1, Math.min(FIRST_READS + 3 * count, MOST_READS, room / (largest + 1)));
    for (const begin of this.#waiting) {
      if (this.#reading >= width) return;
      this.#waiting.delete(begin);
      this.#reading++;
      begin();
    }
  }
}
