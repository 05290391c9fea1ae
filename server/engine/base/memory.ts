import type { Settings } from "./settings.js";

// A message that is being worked on exists as text, as a parsed value several times that size, and in a commit.
const HEAP_SHARE = 1 / 16;
// More than one collector may hold.
const OVERFULL_FACTOR = 3;

/** Counts the characters of the inputs and messages that this server's runs have in memory. */
export class Memory {
  used = 0;
  /** The output that is on its way to the database. */
  unstored = 0;
  /** From here on, it takes no more large executions and reads ahead no further. */
  readonly limit: number;
  /** Executions up to this size are bounded by `maxInMemory` alone, so large ones never keep them waiting. */
  readonly smallBytes: number;
  /** An execution past this size is left to a server with a larger heap. */
  readonly largestBytes: number;

  constructor({ heapBytes, maxInMemory, maxMessageBytes }: Settings) {
    this.limit = Math.floor(heapBytes * HEAP_SHARE);
    this.smallBytes = Math.floor(this.limit / maxInMemory);
    // Room for what this server itself can store: an input, parsed too, pending messages, and signals of two kinds.
    this.largestBytes = Math.max(4 * this.limit, this.limit + 4 * maxMessageBytes);
  }

  get isFull(): boolean {
    return this.used >= this.limit;
  }

  /** Running executions can grow past `limit`. From here on, those that do are given back. */
  get isOverfull(): boolean {
    return this.used >= OVERFULL_FACTOR * this.limit;
  }

  get isBehindCommits(): boolean {
    return this.unstored >= this.limit;
  }

  /** The size of the largest execution that it takes now. */
  get fitsBytes(): number {
    return this.isFull ? this.smallBytes : this.largestBytes;
  }
}
