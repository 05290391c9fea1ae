import type { Subject } from "../../sdk/expression/index.js";
import type { Json, JsonObject } from "../../sdk/format/json.js";
import { readValue } from "../payloads/payload.js";
import { type RawMessage, readMetadata } from "./message.js";

/** A message as expressions and placeholders read it. They share one payload, parsed when it is first read. */
export class MessageView implements Subject {
  readonly id: string;
  readonly traceId: string;
  readonly correlationId: string | undefined;
  readonly sequenceNumber: number | undefined;
  readonly sequenceSize: number | undefined;
  readonly priority: number;
  readonly timestamp: number;
  #metadata: JsonObject | undefined;
  #payload: Json | undefined;

  constructor(readonly message: RawMessage) {
    const { envelope } = message;
    this.id = envelope.id;
    this.traceId = envelope.traceId;
    this.correlationId = envelope.correlationId;
    this.sequenceNumber = envelope.sequenceNumber;
    this.sequenceSize = envelope.sequenceSize;
    this.priority = envelope.priority;
    this.timestamp = envelope.timestamp;
  }

  get metadata(): JsonObject {
    this.#metadata ??= readMetadata(this.message.envelope);
    return this.#metadata;
  }

  get payload(): Json {
    this.#payload ??= readValue(this.message.payload);
    return this.#payload;
  }
}
