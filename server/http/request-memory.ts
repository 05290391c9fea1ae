import type { GraphQLError } from "graphql";
import { countValues } from "../../sdk/format/json-text.js";
import { maxRequestValues } from "../../sdk/format/limits.js";
import { limitReached, tooLarge } from "./operation-limits.js";

/** A request up to this size is not counted, and never waits. */
const SMALL_BYTES = 4 * 2 ** 10;
/** About how many copies of a request's text exist while it is handled, and what each parsed value takes. */
const COPIES = 4;
const BYTES_PER_VALUE = 200;
const MAX_WAIT_MS = 10_000;

/** One request's part of a `RequestMemory`. */
export interface Share {
  /** Counts bytes that have arrived. Throws if the server has too many such. */
  receive(bytes: number): void;
  /**
   * Checks the number of values in the request, which is then `bytes`. Returns a promise if it must wait for memory
   * before it is parsed. That rejects if the wait is too long.
   */
  reserve(bytes: Buffer): Promise<void> | undefined;
  /** It may be called more than once. */
  release(): void;
}

interface Waiter {
  readonly cost: number;
  begin(): void;
}

function busy(limit: number): GraphQLError {
  return limitReached(`Large requests have filled the limit of ${limit} bytes of memory. Try again.`);
}

/**
 * Limits the memory of all the requests that are under way. A request is first received, into buffers outside the
 * heap, and then waits until the heap has room for it to be parsed and handled.
 */
export class RequestMemory {
  readonly #maxValues: number;
  readonly #maxReceived: number;
  readonly #maxReserved: number;
  readonly #waiting = new Set<Waiter>();
  #received = 0;
  #reserved = 0;

  constructor(maxBodyBytes: number, heapBytes: number) {
    this.#maxValues = maxRequestValues(maxBodyBytes, heapBytes);
    this.#maxReceived = Math.max(Math.floor(heapBytes / 2), maxBodyBytes);
    this.#maxReserved = Math.floor(heapBytes / 4);
  }

  open(): Share {
    let size = 0;
    let received = 0;
    let reserved = 0;
    let cancelWait: (() => void) | undefined;
    const take = (cost: number): void => {
      this.#received -= received;
      received = 0;
      this.#reserved += cost;
      reserved = cost;
    };
    return {
      receive: (bytes) => {
        size += bytes;
        if (size <= SMALL_BYTES) return;
        if (this.#received + size - received > this.#maxReceived) throw busy(this.#maxReceived);
        this.#received += size - received;
        received = size;
      },
      reserve: (bytes) => {
        if (bytes.length <= SMALL_BYTES) return undefined;
        const cost = this.#costOf(bytes);
        if (this.#fits(cost)) return void take(cost);
        return new Promise((resolve, reject) => {
          const endWait = (): void => {
            this.#waiting.delete(waiter);
            clearTimeout(timer);
            cancelWait = undefined;
          };
          const waiter: Waiter = {
            cost,
            begin() {
              endWait();
              take(cost);
              resolve();
            },
          };
          cancelWait = () => {
            endWait();
            reject(busy(this.#maxReserved));
          };
          const timer = setTimeout(cancelWait, MAX_WAIT_MS);
          this.#waiting.add(waiter);
        });
      },
      release: () => {
        cancelWait?.();
        this.#received -= received;
        this.#reserved -= reserved;
        // In a later turn of the event loop, so that other work is done between two large requests.
        if (reserved > 0 && this.#waiting.size > 0) setImmediate(() => this.#beginWaiting());
        received = reserved = 0;
      },
    };
  }

  #costOf(bytes: Buffer): number {
    // JSON's punctuation is the same in Latin-1, which is the quickest to decode.
    const values = countValues(bytes.toString("latin1"), this.#maxValues);
    if (values > this.#maxValues)
      throw tooLarge(`The request passes the limit of ${this.#maxValues} JSON values.`);
    // With this cap any request fits by itself, and leaves room for smaller ones.
    return Math.min(bytes.length * COPIES + values * BYTES_PER_VALUE, Math.floor(this.#maxReserved * 0.75));
  }

  #fits(cost: number): boolean {
    return this.#reserved + cost <= this.#maxReserved;
  }

  #beginWaiting(): void {
    for (const waiter of this.#waiting) if (this.#fits(waiter.cost)) waiter.begin();
  }
}
