import type { JsonObject, JsonText } from "../../sdk/format/json.js";

/** All of a message but its payload. Never altered, so messages share it; functions get a copy of the metadata. */
export type Envelope = {
  readonly id: string;
  readonly traceId: string;
  readonly correlationId?: string;
  readonly sequenceNumber?: number;
  readonly sequenceSize?: number;
  readonly priority: number;
  readonly timestamp: number;
  readonly metadata: JsonObject;
  /** Names the split that made this item. An id cannot, since one message may be split twice. */
  readonly split?: string;
};

/** The payload stays text between nodes: routing never parses it, and each reader parses its own copy. */
export type RawMessage = {
  readonly envelope: Envelope;
  readonly payload: JsonText;
};

export type Emission = {
  readonly port: string;
  readonly message: RawMessage;
};

export function withMetadata({ envelope, payload }: RawMessage, added: JsonObject): RawMessage {
  return { envelope: { ...envelope, metadata: { ...envelope.metadata, ...added } }, payload };
}
