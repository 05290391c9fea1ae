import { unescape as percentDecode } from "node:querystring";
import { Agent, type Dispatcher, errors, request } from "undici";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { guardedLookup, linkLocalRefusal } from "./link-local.js";

export interface HttpCall {
  readonly url: string;
  readonly method: Dispatcher.HttpMethod;
  /** By lower-case name. */
  readonly headers: ReadonlyMap<string, string>;
  readonly body: string | undefined;
}

export interface HttpReply {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly text: string;
}

export interface ExchangeRules {
  readonly signal: AbortSignal;
  readonly maxBytes: number;
  holdsSecret(text: string): boolean;
}

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const ORIGIN_HEADERS = ["authorization", "proxy-authorization", "cookie", "host"];

// The node's own `timeout` covers the whole exchange.
const dispatcher = new Agent({ connect: { lookup: guardedLookup }, headersTimeout: 0, bodyTimeout: 0 });

/** Follows redirects. Throws a `NonRetryableError` for what it refuses; any other error is the transport's. */
export async function exchange(first: HttpCall, rules: ExchangeRules): Promise<HttpReply> {
  let call = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const { statusCode: status, headers, body } = await dispatch(call, rules.signal);
    const { location } = headers;
    if (!REDIRECT_STATUSES.includes(status) || typeof location !== "string") {
      const joined = Object.entries(headers).map(([name, value]) => [name, [value].flat().join(", ")]);
      return { status, headers: Object.fromEntries(joined), text: await readText(body, rules.maxBytes) };
    }
    await body.dump();
    call = redirected(call, status, new URL(location, call.url), rules);
  }
  throw new Error(`there were more than ${MAX_REDIRECTS} redirects`);
}

/** The URL, if a request may be sent to it. */
export function checkUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new NonRetryableError("The address is not an http or https URL");
  }
  const refusal = linkLocalRefusal(url.hostname);
  if (refusal) throw refusal;
  return url;
}

async function dispatch({ url, ...call }: HttpCall, signal: AbortSignal): Promise<Dispatcher.ResponseData> {
  try {
    const target = checkUrl(url);
    const headers = [...new Map([...credentialsIn(target), ...call.headers])].flat();
    return await request(target, { ...call, headers, dispatcher, signal });
  } catch (error) {
    if (!(error instanceof errors.InvalidArgumentError)) throw error;
    throw new NonRetryableError(`The request cannot be sent: ${error.message}`);
  }
}

/** undici leaves a URL's `user:password@` out without a word. */
function credentialsIn({ username, password }: URL): [string, string][] {
  if (username === "" && password === "") return [];
  const credentials = Buffer.from(percentDecode(`${username}:${password}`));
  return [["authorization", `Basic ${credentials.toString("base64")}`]];
}

function redirected(call: HttpCall, status: number, to: URL, { holdsSecret }: ExchangeRules): HttpCall {
  const becomesGet = status === 303 ? call.method !== "HEAD" : status < 303 && call.method === "POST";
  const body = becomesGet ? undefined : call.body;
  const leavesOrigin = to.origin !== new URL(call.url).origin;
  if (leavesOrigin && body !== undefined && holdsSecret(body)) {
    throw new NonRetryableError("A redirect would send the secret in the body to another origin");
  }
  const kept = [...call.headers].filter(([name, value]) => {
    if (becomesGet && name.startsWith("content-")) return false;
    return !leavesOrigin || !(ORIGIN_HEADERS.includes(name) || holdsSecret(value));
  });
  return { url: to.href, method: becomesGet ? "GET" : call.method, headers: new Map(kept), body };
}

async function readText(body: AsyncIterable<Buffer>, maxBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > maxBytes) {
      throw new NonRetryableError(
        `The response is larger than the limit of ${maxBytes.toLocaleString("en-US")} bytes`,
      );
    }
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
