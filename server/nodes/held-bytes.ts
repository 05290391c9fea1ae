import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { HEAP_BYTES } from "../payloads/heap.js";
import { type RawMessage, sharedMetadataOf, sizeOf } from "./message.js";

/** About what a message takes in memory besides its payload and metadata. */
const ENVELOPE_BYTES = 200;

/** The size of all that one collector keeps in memory until it can combine it. */
export class HeldBytes {
  readonly #limit: number;
  #bytes = 0;
  /** How many of the messages have each shared metadata, which counts once. */
  readonly #holders = new Map<string | undefined, number>();

  /** `restored` are the messages that it holds already. */
  constructor(maxMessageBytes: number, restored: Iterable<RawMessage> = []) {
    this.#limit = Math.max(Math.floor(HEAP_BYTES / 8), 2 * maxMessageBytes);
    for (const message of restored) this.#bytes += this.#count(message, 1);
  }

  add(message: RawMessage): void {
    this.addBytes(this.#count(message, 1));
  }

  /** Throws past the limit, which fails the node whatever its `onError`, since no single message is the cause. */
  addBytes(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes <= this.#limit) return;
    throw new NonRetryableError(
      `The messages that wait here to be combined are larger than the limit of ${this.#limit.toLocaleString("en-US")} bytes. Pass on less data, or give the server a larger heap.`,
    );
  }

  remove(message: RawMessage): void {
    this.#bytes -= this.#count(message, -1);
  }

  #count(message: RawMessage, change: 1 | -1): number {
    const shared = sharedMetadataOf(message);
    if (!shared) return sizeOf(message) + ENVELOPE_BYTES;
    const before = this.#holders.get(shared.id) ?? 0;
    if (before + change === 0) this.#holders.delete(shared.id);
    else this.#holders.set(shared.id, before + change);
    const isOnly = Math.min(before, before + change) === 0;
    return message.payload.length + ENVELOPE_BYTES + (isOnly ? shared.length : 0);
  }
}
