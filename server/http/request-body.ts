import { GraphQLError } from "graphql";
import type { GraphQLParams } from "graphql-yoga";
import { isRecord } from "../../sdk/format/json.js";
import { lostValueError, possibleRoundingError } from "./lost-values.js";
import { tooLarge } from "./operation-limits.js";
import type { Share } from "./request-memory.js";

function badRequest(status: number, message: string): GraphQLError {
  return new GraphQLError(message, { extensions: { http: { status } } });
}

function bodyTooLarge(maxBytes: number, headers?: Record<string, string>): GraphQLError {
  return tooLarge(`The request's body passes the limit of ${maxBytes} bytes.`, headers);
}

/** Leaving a `for await` early would destroy the connection before the refusal could be sent on it. */
async function readBytes(body: ReadableStream<Uint8Array>, maxBytes: number, share: Share): Promise<Buffer> {
  const reader = body.getReader();
  const chunks: Uint8Array[] = [];
  let refusal: unknown;
  for (let size = 0; size <= maxBytes; ) {
    const { done, value } = await reader.read().catch(() => {
      throw badRequest(400, "The request's body was cut off.");
    });
    if (done && refusal) throw refusal;
    if (done) return Buffer.concat(chunks);
    size += value.byteLength;
    if (refusal) continue;
    try {
      share.receive(value.byteLength);
      chunks.push(value);
    } catch (error) {
      // The rest is read and dropped, since a caller that is still sending may not see the refusal.
      refusal = error;
      chunks.length = 0;
      share.release();
    }
  }
  throw bodyTooLarge(maxBytes, { connection: "close" });
}

/** Accepts only JSON. The other body types that Yoga supports can be posted by a form on any site. */
export async function readParams(request: Request, maxBytes: number, share: Share): Promise<GraphQLParams> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "")) {
    throw badRequest(415, "Send the operation as JSON, with Content-Type: application/json.");
  }
  if (Number(request.headers.get("content-length")) > maxBytes) throw bodyTooLarge(maxBytes);

  const bytes = request.body && (await readBytes(request.body, maxBytes, share));
  const wait = bytes && share.reserve(bytes);
  if (wait) await wait;
  let text: string | null;
  let params: unknown;
  try {
    text = bytes && new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    // There is no body left to read when the application's framework has parsed it.
    params = text === null ? await request.json() : JSON.parse(text);
  } catch (error) {
    throw badRequest(400, `The request's body is not JSON: ${(error as Error).message}`);
  }
  if (!isRecord(params)) {
    throw badRequest(400, "The request's body must be one object, with the operation as `query`.");
  }
  const refusal = text === null ? possibleRoundingError(params) : lostValueError(text);
  if (refusal) throw refusal;
  return params;
}

/** Checks the variables of a GET request, which Yoga has parsed. */
export function checkUrlVariables({ url }: Request): void {
  const text = new URLSearchParams(url.slice(url.indexOf("?") + 1)).get("variables");
  const refusal = text && lostValueError(text, (keys) => ["variables", ...keys]);
  if (refusal) throw refusal;
}
