import { createParser, type EventSourceMessage } from "eventsource-parser";
import { type ErrorCode, MillraceError } from "../errors.js";
import type { ClientOptions } from "../options.js";
import { chunksOf, type Reply, ServerError, SILENCE_MS, type Transport, unreachable } from "./transport.js";

/** What a status means when a proxy, or an application's own login, answers in the server's place. */
const REFUSALS: Readonly<Record<number, ErrorCode>> = {
  401: "UNAUTHENTICATED",
  403: "FORBIDDEN",
  413: "TOO_LARGE",
  429: "LIMIT_REACHED",
  502: "UNAVAILABLE",
  503: "UNAVAILABLE",
  504: "UNAVAILABLE",
};

/** One POST an operation. The server answers a subscription with server-sent events. */
export function httpTransport({ url, headers, credentials, fetch: send = fetch }: ClientOptions): Transport {
  return async (operation, key, signal) => {
    // Whatever can be wrong with the request throws here, so that it is not mistaken for an outage.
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

    const lost = (cause: unknown): never => {
      throw unreachable(url, cause);
    };
    const response = await send(url, request).catch(lost);
    if (response.body && response.headers.get("content-type")?.startsWith("text/event-stream")) {
      return eventsOf(response.body, url);
    }
    return [replyOf(await response.text().catch(lost), response.status, url)];
  };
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

async function* eventsOf(body: NonNullable<Response["body"]>, url: string): AsyncGenerator<Reply, void> {
  const events: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  const silence = new AbortController();
  const chunks = chunksOf(body.pipeThrough(new TextDecoderStream(), { signal: silence.signal }));
  for (;;) {
    const timer = setTimeout(() => silence.abort(), SILENCE_MS);
    const chunk = await chunks
      .next()
      .catch((cause) => Promise.reject(unreachable(url, cause)))
      .finally(() => clearTimeout(timer));
    if (chunk.done) throw unreachable(url);
    parser.feed(chunk.value);
    for (const { event, data } of events.splice(0)) {
      if (event === "complete") return;
      yield JSON.parse(data);
    }
  }
}
