import { promisify } from "node:util";
import { brotliDecompress, gunzip, inflate, inflateRaw } from "node:zlib";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";

type Decompress = (bytes: Buffer, options: { maxOutputLength: number }) => Promise<Buffer>;

const MAX_ENCODINGS = 5;
const DECOMPRESSORS: ReadonlyMap<string, Decompress> = new Map<string, Decompress>([
  ["gzip", promisify(gunzip)],
  ["x-gzip", promisify(gunzip)],
  ["br", promisify(brotliDecompress)],
  // Servers send deflate both with and without the zlib header, which starts with the method number 8.
  [
    "deflate",
    (bytes, options) => promisify(((bytes[0] ?? 0) & 0x0f) === 8 ? inflate : inflateRaw)(bytes, options),
  ],
  ["identity", async (bytes) => bytes],
]);

export interface HttpBody {
  readonly bytes: Buffer;
  /** Whether the bytes are still in a content encoding, because it is an unknown one. */
  readonly isEncoded: boolean;
}

/** Reads a response's body and undoes its `Content-Encoding`. The limit applies before and after that. */
export async function readBody(
  stream: AsyncIterable<Buffer>,
  contentEncoding: string | undefined,
  maxBytes: number,
): Promise<HttpBody> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge(maxBytes);
    chunks.push(chunk);
  }
  let bytes: Buffer = Buffer.concat(chunks);
  // The response to HEAD names an encoding too.
  const encodings = (size > 0 && contentEncoding?.toLowerCase().match(/[^\s,]+/g)) || [];
  if (encodings.length > MAX_ENCODINGS) {
    throw new NonRetryableError(`The response has more than ${MAX_ENCODINGS} content encodings`);
  }
  for (const encoding of encodings.toReversed()) {
    const decompress = DECOMPRESSORS.get(encoding);
    if (!decompress) return { bytes, isEncoded: true };
    bytes = await decompress(bytes, { maxOutputLength: maxBytes }).catch(({ code }) => {
      if (code === "ERR_BUFFER_TOO_LARGE") throw tooLarge(maxBytes);
      throw Object.assign(new Error(`the response is not valid ${encoding}`), { code });
    });
  }
  return { bytes, isEncoded: false };
}

function tooLarge(maxBytes: number): Error {
  return new NonRetryableError(
    `The response is larger than the limit of ${maxBytes.toLocaleString("en-US")} bytes`,
  );
}
