import { createParser, type EventSourceMessage } from "eventsource-parser";
import { type ErrorCode, MillraceError } from "../../model/errors.js";
import type { ClientOptions } from "../options.js";
import { type Reply, ServerError, SILENCE_MS, type Transport, unreachable } from "./transport.js";

/** The error code for each HTTP status, for responses that come from a proxy or an application's login. */
const REFUSALS: Readonly<Record<number, ErrorCode>> = {
  401: "UNAUTHENTICATED",
  403: "FORBIDDEN",
  413: "TOO_LARGE",
  429: "LIMIT_REACHED",
  502: "UNAVAILABLE",
  503: "UNAVAILABLE",
  504: "UNAVAILABLE",
};

/** Sends each operation as one POST request. The server responds to a subscription with server-sent events. */
export function httpTransport({ url, headers, credentials, fetch: send = fetch }: ClientOptions): Transport {
  return async (operation, key, signal) => {
    // An invalid request throws here, so that it is not mistaken for an outage.
    const request = {
      method: "POST",
      credentials,
      signal,
      body: JSON.stringify(operation),
      headers: new Headers(headers),
    };
    request.headers.set("content-type", "application/json");
    request.headers.set("accept", "application/graphql-response+json, text/event-stream");
    if (key) request.headers.set("authorization", `Bearer ${key}`);

    const response = await send(url, request).catch((cause) => Promise.reject(unreachable(url, cause)));
    const text = textOf(response, url);
    if (response.headers.get("content-type")?.startsWith("text/event-stream")) return eventsIn(text, url);
    const replies = replyIn(text, response.status, url);
    // A failure may come from a proxy, so it does not count as reaching the server until it has been read.
    return response.ok ? replies : [(await replies.next()).value as Reply];
  };
}

/** Yields the body's text as it arrives. The timeout applies between chunks, not to the whole body. */
async function* textOf({ body }: Response, url: string): AsyncGenerator<string, void> {
  if (!body) return;
  const reader = body.getReader();
  const decoder = new TextDecoder();
  for (;;) {
    let silence: ReturnType<typeof setTimeout> | undefined;
    const { done, value } = await new Promise<ReadableStreamReadResult<Uint8Array>>((resolve, reject) => {
      const lost = (cause?: unknown): void => reject(unreachable(url, cause));
      silence = setTimeout(lost, SILENCE_MS);
      reader.read().then(resolve, lost);
    }).finally(() => clearTimeout(silence));
    if (done) return;
    yield decoder.decode(value, { stream: true });
  }
}

async function* replyIn(
  text: AsyncIterable<string>,
  status: number,
  url: string,
): AsyncGenerator<Reply, void> {
  let body = "";
  for await (const chunk of text) body += chunk;
  yield replyOf(body, status, url);
}

function replyOf(body: string, status: number, url: string): Reply {
  try {
    const reply: Reply = JSON.parse(body);
    if (reply.data || reply.errors?.[0]?.message) return reply;
  } catch {}
  const code = REFUSALS[status];
  const message = `${url} answered with HTTP status ${status}`;
  throw code
    ? new MillraceError(code, `${message}.`)
    : new ServerError(`${message} and no GraphQL. Is it the address of a Millrace server's /graphql?`);
}

async function* eventsIn(text: AsyncIterable<string>, url: string): AsyncGenerator<Reply, void> {
  const events: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  for await (const chunk of text) {
    parser.feed(chunk);
    for (const { event, data } of events.splice(0)) {
      if (event === "complete") return;
      yield JSON.parse(data);
    }
  }
  throw unreachable(url);
}
