import { isLargerThan, type JsonObject, parseJson, stringifyJson } from "../../sdk/format/json.js";
import { asChange, LARGE_CHARS, type Payload } from "../payloads/payload.js";
import { SharedValue } from "../payloads/shared-value.js";
import { Size } from "../payloads/size.js";

/** Large metadata is stored once, like a large payload. */
export type Metadata = JsonObject | SharedValue;

/** All of a message but its payload. Never altered, so messages share it; functions get a copy of the metadata. */
export type Envelope = {
  readonly id: string;
  readonly traceId: string;
  readonly correlationId?: string;
  readonly sequenceNumber?: number;
  readonly sequenceSize?: number;
  readonly priority: number;
  readonly timestamp: number;
  readonly metadata: Metadata;
  /** Names the split that made this item. An id cannot, since one message may be split twice. */
  readonly split?: string;
};

/** Routing never parses the payload, and each function gets its own copy. */
export type RawMessage = {
  readonly envelope: Envelope;
  readonly payload: Payload;
};

export type Emission = {
  readonly port: string;
  readonly message: RawMessage;
};

/** It must not be changed. */
export function readMetadata({ metadata }: Envelope): JsonObject {
  return metadata instanceof SharedValue ? (metadata.value() as JsonObject) : metadata;
}

export function copyMetadata({ metadata }: Envelope): JsonObject {
  return (
    metadata instanceof SharedValue ? metadata.copy() : parseJson(stringifyJson(metadata))
  ) as JsonObject;
}

/** What it has in common with `earlier` is not stored again. */
export function metadataOf(fields: JsonObject, earlier?: Metadata): Metadata {
  if (!isLargerThan(fields, LARGE_CHARS)) return fields;
  const text = (): SharedValue => SharedValue.ofText(stringifyJson(fields));
  if (!(earlier instanceof SharedValue)) return text();
  return asChange(fields, earlier, Number.POSITIVE_INFINITY) ?? text();
}

export function replaceMetadata({ envelope, payload }: RawMessage, fields: JsonObject): RawMessage {
  return { envelope: { ...envelope, metadata: metadataOf(fields, envelope.metadata) }, payload };
}

export function withMetadata(message: RawMessage, added: JsonObject): RawMessage {
  return replaceMetadata(message, { ...readMetadata(message.envelope), ...added });
}

/** About the length of its payload and metadata as text. */
export function sizeOf({ envelope: { metadata }, payload }: RawMessage): number {
  if (metadata instanceof SharedValue) return payload.length + metadata.length;
  // Most metadata is empty.
  for (const _ in metadata) return payload.length + new Size().add(metadata).chars;
  return payload.length;
}

/** The stored value that its metadata is, or is a short change to. Many messages have the same one in memory. */
export function sharedMetadataOf({ envelope: { metadata } }: RawMessage): SharedValue | undefined {
  return metadata instanceof SharedValue ? metadata.stored : undefined;
}
