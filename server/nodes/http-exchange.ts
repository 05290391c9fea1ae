import { unescape as percentDecode } from "node:querystring";
import { type Dispatcher, errors, request } from "undici";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { type HttpBody, readBody } from "./http-body.js";
import { dispatcherFor } from "./http-proxy.js";
import { linkLocalRefusal } from "./link-local.js";

export interface HttpCall {
  readonly url: string;
  readonly method: Dispatcher.HttpMethod;
  /** By lower-case name. */
  readonly headers: ReadonlyMap<string, string>;
  readonly body: string | undefined;
}

export interface HttpReply extends HttpBody {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
}

export interface ExchangeRules {
  readonly signal: AbortSignal;
  readonly maxBytes: number;
  holdsSecret(text: string): boolean;
}

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const ORIGIN_HEADERS = ["authorization", "proxy-authorization", "cookie", "host"];

/** Follows redirects. Throws a `NonRetryableError` for what it refuses; any other error is the transport's. */
export function exchange(call: HttpCall, rules: ExchangeRules): Promise<HttpReply> {
  const { signal } = rules;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    // undici reports an abort only once it has a connection, which a host or a proxy may never grant.
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    follow(call, rules)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

async function follow(first: HttpCall, rules: ExchangeRules): Promise<HttpReply> {
  let call = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const { statusCode: status, headers, body } = await dispatch(call, rules.signal);
    const { location } = headers;
    // After a 301 or 302 nothing says whether a POST was carried out. A GET could lose it, and a POST repeat it.
    const isAmbiguous = call.method === "POST" && status < 303;
    if (!REDIRECT_STATUSES.includes(status) || isAmbiguous || typeof location !== "string") {
      const joined = Object.entries(headers).map(([name, value]) => [name, [value].flat().join(", ")]);
      const received: HttpReply["headers"] = Object.fromEntries(joined);
      const content = await readBody(body, received["content-encoding"], rules.maxBytes);
      return { status, headers: received, ...content };
    }
    await body.dump();
    call = redirected(call, status, new URL(location, call.url), rules);
  }
  const error = new Error(`there were more than ${MAX_REDIRECTS} redirects`);
  throw Object.assign(error, { code: "ERR_TOO_MANY_REDIRECTS" });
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
    return await request(target, { ...call, headers, dispatcher: await dispatcherFor(target), signal });
  } catch (error) {
    if (!(error instanceof errors.InvalidArgumentError)) throw error;
    throw new NonRetryableError(`The request cannot be sent: ${error.message}`);
  }
}

/** undici ignores a URL's `user:password@`. */
function credentialsIn({ username, password }: URL): [string, string][] {
  if (username === "" && password === "") return [];
  const credentials = Buffer.from(percentDecode(`${username}:${password}`));
  return [["authorization", `Basic ${credentials.toString("base64")}`]];
}

function redirected(call: HttpCall, status: number, to: URL, { holdsSecret }: ExchangeRules): HttpCall {
  const becomesGet = status === 303 && call.method !== "HEAD";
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
