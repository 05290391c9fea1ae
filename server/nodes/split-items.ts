import type { Json } from "../../sdk/format/json.js";
import { MAX_OUTPUT_BYTES } from "../../sdk/format/limits.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import type { StoredFailure } from "../../sdk/model/failure.js";
import { type Payload, payloadOf } from "../payloads/payload.js";
import type { PartMaker, SuspendResult } from "./behaviour.js";
import { describeFailure } from "./failure.js";

interface Size {
  readonly items: number;
  readonly bytes: number;
}

// A longer list would hold up other executions if it were written in one turn and one commit.
const AT_ONCE: Size = { items: 10_000, bytes: 8 * 2 ** 20 };
const PART: Size = { items: 2000, bytes: 512 * 1024 };

/** Consecutive items, from the index `first` on. */
export type Part = { readonly first: number; readonly payloads: readonly Payload[] };

/** Why a long list was refused. Without a `failure`, for its size. */
export type Refusal = { readonly failure?: StoredFailure; readonly retryable?: boolean };

/** The list that a message is split into. */
export class SplitItems {
  readonly #items: readonly unknown[];
  readonly #maxMessageBytes: number;
  /** What each item's envelope adds. */
  readonly #envelopeBytes: number;
  /** The payload that is split. What an item has in common with that, or with the last large item, is stored once. */
  readonly #source: Payload;
  #lastLarge: Payload | undefined;

  constructor(items: readonly unknown[], source: Payload, maxMessageBytes: number, envelopeBytes: number) {
    this.#items = items;
    this.#source = source;
    this.#maxMessageBytes = maxMessageBytes;
    this.#envelopeBytes = envelopeBytes;
  }

  /** All of it, unless it is long. */
  whole(): Part | undefined {
    if (this.#items.length > AT_ONCE.items) return undefined;
    const { part } = this.#encode(0, AT_ONCE);
    return part.payloads.length === this.#items.length ? part : undefined;
  }

  /** Checks every item before it gives the first part, so that nothing is stored of a list that is refused. */
  *parts(nodeId: string): PartMaker {
    const refuse = (refusal: Refusal): SuspendResult => ({ kind: "partsRefused", refusal: refusal as Json });
    try {
      let total = 0;
      for (const { bytes } of this.#encodeParts()) {
        total += bytes;
        if (total > MAX_OUTPUT_BYTES) return refuse({});
        yield;
      }
      for (const { part } of this.#encodeParts()) yield part;
      return undefined;
    } catch (error) {
      return refuse({
        failure: describeFailure(error, nodeId),
        retryable: !(error instanceof NonRetryableError),
      });
    }
  }

  *#encodeParts(): Generator<{ part: Part; bytes: number }, void> {
    // An item of an earlier pass is not stored, so none of this pass may be a change to it.
    this.#lastLarge = undefined;
    for (let first = 0; first < this.#items.length; ) {
      const encoded = this.#encode(first, PART);
      first += encoded.part.payloads.length;
      yield encoded;
    }
  }

  #encode(first: number, most: Size): { part: Part; bytes: number } {
    const end = Math.min(this.#items.length, first + most.items);
    const payloads: Payload[] = [];
    let bytes = 0;
    for (let index = first; index < end && bytes < most.bytes; index++) {
      const payload = payloadOf(this.#items[index], this.#lastLarge, this.#maxMessageBytes, this.#source);
      if (typeof payload === "object") this.#lastLarge = payload;
      payloads.push(payload);
      bytes += payload.length + this.#envelopeBytes;
    }
    return { part: { first, payloads }, bytes };
  }
}
