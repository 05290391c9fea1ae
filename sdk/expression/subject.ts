import type { Json } from "./json.js";

export const MESSAGE_FIELDS = [
  "id",
  "traceId",
  "correlationId",
  "sequenceNumber",
  "sequenceSize",
  "priority",
  "timestamp",
  "payload",
  "metadata",
] as const;
export type MessageField = (typeof MESSAGE_FIELDS)[number];

/** The message that is read. A field is touched only if it is named, so `payload` may be a lazy getter. */
export type Subject = { readonly [Field in MessageField]?: Json };

export function isMessageField(name: string): name is MessageField {
  return (MESSAGE_FIELDS as readonly string[]).includes(name);
}
