import type { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";

// An answer that waits for its caller is in memory several times: as it was read, as it was resolved, and as text.
const HEAP_SHARE = 1 / 16;
// A connection that has no more than this to send is keeping up.
const SMALL_BYTES = 256 * 1024;
const LONGEST_SEND_MS = 5000;
const CHECK_MS = 10;

/** Limits the memory of the answers that callers have yet to read. */
export class UnsentAnswers {
  readonly #limit: number;
  /** With the time at which each was first seen to be behind, if it still is. */
  readonly #connections = new Map<Writable, number | undefined>();

  constructor(heapBytes: number) {
    this.#limit = heapBytes * HEAP_SHARE;
  }

  /** For a response or a socket, until it closes. */
  watch(connection: Writable): void {
    if (connection.destroyed) return;
    this.#connections.set(connection, undefined);
    connection.once("close", () => this.#connections.delete(connection));
  }

  /** Resolves when another large answer fits. Meanwhile it closes the connections that stay behind for too long. */
  readonly awaitRoom = async (): Promise<void> => {
    while (this.#measure() > this.#limit) {
      for (const [connection, since] of this.#connections)
        if (since !== undefined && performance.now() - since > LONGEST_SEND_MS) connection.destroy();
      await sleep(CHECK_MS);
    }
  };

  #measure(): number {
    let total = 0;
    for (const [connection, since] of this.#connections) {
      const isBehind = connection.writableLength > SMALL_BYTES;
      if (isBehind) total += connection.writableLength;
      this.#connections.set(connection, isBehind ? (since ?? performance.now()) : undefined);
    }
    return total;
  }
}
