import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { HEAP_BYTES } from "./heap.js";
import type { RawMessage } from "./message.js";

/** About what a message takes in memory besides its payload. */
const ENVELOPE_BYTES = 200;

export function bytesOf({ payload }: RawMessage): number {
  return payload.length + ENVELOPE_BYTES;
}

/** The size of all that one collector keeps in memory until it can combine it. */
export class HeldBytes {
  readonly #limit: number;
  #bytes: number;

  /** `restored` is the size of what it holds already. */
  constructor(maxMessageBytes: number, restored = 0) {
    this.#limit = Math.max(Math.floor(HEAP_BYTES / 8), 2 * maxMessageBytes);
    this.#bytes = restored;
  }

  /** Throws past the limit, which fails the node whatever its `onError`, since no single message is the cause. */
  add(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes <= this.#limit) return;
    throw new NonRetryableError(
      `The messages that wait here to be combined are larger than the limit of ${this.#limit.toLocaleString("en-US")} bytes. Pass on less data, or give the server a larger heap.`,
    );
  }

  remove(bytes: number): void {
    this.#bytes -= bytes;
  }
}
