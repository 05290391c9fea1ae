import type { Json } from "../../sdk/format/json.js";
import { parseKeepingDigits } from "../../sdk/format/json-numbers.js";
import { hasMoreValues } from "../../sdk/format/json-text.js";
import { tooManyValues } from "../../sdk/format/payload.js";
import type { HttpReply } from "./http-exchange.js";
import { decodeText } from "./outside-call.js";
import type { CallScope } from "./placeholder-scope.js";

/** Types that are bytes even if one body happens to be valid text. Servers also send text as `octet-stream`. */
const BINARY_TYPE = /^\s*(?:(?:image|audio|video|font)\/(?![^;]*(?:\+xml|mpegurl))|application\/pdf\b)/i;
/** Types whose charset is believed. Some servers add one to every type, and a single-byte one accepts any bytes. */
const TEXT_TYPE =
  /^\s*(?:text\/|[^;]*[/+.-](?:(?:nd)?json|jsonl|xml|yaml|csv|sql|javascript|urlencoded|mpegurl)\s*(?:[;,]|$))/i;
const JSON_TYPE = /[/+]json\b/i;

export function charsetOf(contentType: string): string | undefined {
  return /;\s*charset=["']?([^\s"';,]+)/i.exec(contentType)?.[1];
}

/**
 * The body as it is emitted, without secrets: parsed JSON, text, or base64 if it is not valid text. Throws for JSON
 * with more than `maxValues` values.
 */
export function bodyOf(
  reply: HttpReply,
  scope: CallScope,
  maxValues: number,
): { body: Json; bodyEncoding?: "base64" } {
  const type = reply.headers["content-type"] ?? "";
  const text = textOf(reply, type);
  if (text === undefined) {
    return { body: scope.redactBytes(reply.bytes).toString("base64"), bodyEncoding: "base64" };
  }
  return { body: scope.redact(JSON_TYPE.test(type) ? jsonOrText(text, maxValues) : text) };
}

function textOf({ bytes, isEncoded }: HttpReply, type: string): string | undefined {
  if (bytes.length === 0) return "";
  if (BINARY_TYPE.test(type)) return undefined;
  const asUtf8 = (): string | undefined => (bytes.includes(0) ? undefined : decodeText(bytes, {}));
  // The charset describes the decompressed bytes.
  const declared = !isEncoded && TEXT_TYPE.test(type) ? charsetOf(type) : undefined;
  if (declared === undefined) return asUtf8();
  // TextDecoder reads "utf-16" as little-endian, whatever the byte order mark says.
  const charset =
    /^utf-16$/i.test(declared) && bytes[0] === 0xfe && bytes[1] === 0xff ? "utf-16be" : declared;
  // JSON is UTF-8 by its standard, and ASCII is a part of UTF-8.
  return JSON_TYPE.test(type) || /ascii$/i.test(charset)
    ? (asUtf8() ?? decodeText(bytes, { charset }))
    : (decodeText(bytes, { charset }) ?? asUtf8());
}

function jsonOrText(text: string, maxValues: number): Json {
  if (hasMoreValues(text, maxValues)) throw tooManyValues(maxValues, "of the response ");
  try {
    return parseKeepingDigits(text) as Json;
  } catch {
    return text;
  }
}

/** The delay that `Retry-After` asks for. A date is measured against the sender's clock, if it sent that. */
export function retryAfterMs({ headers }: HttpReply): number | undefined {
  const written = headers["retry-after"]?.trim() ?? "";
  const ms = /^\d+(\.\d+)?$/.test(written)
    ? Math.ceil(Number(written) * 1000)
    : parseHttpDate(written) - (parseHttpDate(headers.date ?? "") || Date.now());
  return Number.isNaN(ms) ? undefined : Math.max(ms, 0);
}

/** All three forms of an HTTP date start with the day's name. One has no zone, and is in GMT too. */
function parseHttpDate(text: string): number {
  if (!/^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)/.test(text)) return Number.NaN;
  return Date.parse(/:\d\d \d{4}$/.test(text) ? `${text} GMT` : text);
}
