import type { Memory } from "../base/memory.js";

/** One run's part of the server's `Memory`. */
export class RunMemory {
  /** The messages that its nodes have yet to deal with. */
  #pending = 0;
  #reserved = 0;
  /** What the server counts for it, once the run has begun and until it has left. */
  #counted: number | undefined;
  #unstored = 0;
  readonly #server: Memory;
  readonly #inputBytes: number;

  constructor(server: Memory, inputBytes: number) {
    this.#server = server;
    this.#inputBytes = inputBytes;
  }

  /** What to store for the next claim. Past the limit a restored run reads less ahead, so it needs no more than that. */
  get pendingBytes(): number {
    return Math.min(this.#pending, this.#server.limit);
  }

  add(bytes: number): void {
    this.#pending += bytes;
    this.#count();
  }

  get bytes(): number {
    return this.#counted ?? 0;
  }

  /** Whether it should make room for others. One that holds most of what is used goes on, so that one always does. */
  get isInTheWay(): boolean {
    const { isOverfull, smallBytes, used } = this.#server;
    return isOverfull && this.bytes > smallBytes && this.bytes <= used / 2;
  }

  /** Output has been made or, if negative, stored. */
  addUnstored(bytes: number): void {
    if (this.#counted === undefined) return;
    this.#unstored += bytes;
    this.#server.unstored += bytes;
  }

  /** It counts as at least this much. */
  reserve(bytes: number): void {
    this.#reserved = bytes;
    this.#count();
  }

  enter(): void {
    this.#counted ??= 0;
    this.#count();
  }

  leave(): void {
    this.addUnstored(-this.#unstored);
    this.#server.used -= this.#counted ?? 0;
    this.#counted = undefined;
  }

  #count(): void {
    if (this.#counted === undefined) return;
    const bytes = Math.max(this.#reserved, this.#inputBytes + this.#pending);
    this.#server.used += bytes - this.#counted;
    this.#counted = bytes;
  }
}
