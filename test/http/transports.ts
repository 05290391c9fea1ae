import { createClient } from "graphql-ws";
import WebSocket from "ws";
import { collect } from "../support/engines.js";

export interface Answer {
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into answers of every shape
  data?: any;
  errors?: {
    message: string;
    path?: unknown[];
    extensions: { code: string; status: number; problems?: object[] };
  }[];
}

export interface Call {
  query: string;
  variables?: Record<string, unknown>;
  key?: string;
  headers?: Record<string, string>;
}

export type Transport = (url: string, call: Call) => AsyncGenerator<Answer, void>;

export function post(url: string, { query, variables, key, headers }: Call, signal?: AbortSignal) {
  return fetch(`${url}/graphql`, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      ...(key && { authorization: `Bearer ${key}` }),
      ...headers,
    },
    body: JSON.stringify({ query, variables }),
    signal,
  });
}

export async function* readEvents({ body }: Response): AsyncGenerator<Answer, void> {
  let unread = "";
  for await (const text of (body as ReadableStream).pipeThrough(new TextDecoderStream())) {
    const events = (unread + text).split("\n\n");
    unread = events.pop() ?? "";
    for (const event of events)
      if (event.startsWith("event: next")) yield JSON.parse(event.slice(event.indexOf("{")));
  }
}

const http: Transport = async function* (url, call) {
  yield (await post(url, call)).json();
};

const sse: Transport = async function* (url, call) {
  yield* readEvents(await post(url, { ...call, headers: { ...call.headers, accept: "text/event-stream" } }));
};

export function socketUrl(url: string) {
  return `${url.replace("http", "ws")}/graphql`;
}

const CLOSE_CODES: Record<number, string> = {
  4403: "UNAUTHENTICATED",
  1009: "TOO_LARGE",
  1001: "UNAVAILABLE",
};

const websocket: Transport = async function* (url, { query, variables, key, headers }) {
  const client = createClient({
    url: socketUrl(url),
    retryAttempts: 0,
    connectionParams: key ? { authorization: `Bearer ${key}` } : {},
    webSocketImpl: class extends WebSocket {
      constructor(address: string, protocol: string) {
        super(address, protocol, { headers });
      }
    },
  });
  try {
    yield* client.iterate({ query, variables }) as AsyncIterable<Answer>;
  } catch (error) {
    const { code = 0, reason, message } = error as { code?: number; reason?: string; message?: string };
    const closed = { message: reason ?? message, extensions: { code: CLOSE_CODES[code] ?? message } };
    yield { errors: Array.isArray(error) ? error : [closed] };
  } finally {
    await Promise.resolve(client.dispose()).catch(() => {});
  }
};

export const TRANSPORTS = Object.entries({ HTTP: http, SSE: sse, WebSocket: websocket });
export const STREAMING = TRANSPORTS.slice(1);

export async function ask(url: string, call: Call, transport = http) {
  return (await collect(transport(url, call), () => true))[0] as Answer;
}

/** The data of an operation that must succeed. */
export async function dataOf(url: string, call: Call) {
  const { data, errors } = await ask(url, call);
  if (errors) throw new Error(JSON.stringify(errors));
  return data;
}

export function codeOf(answer: Answer | undefined) {
  return answer?.errors?.[0]?.extensions.code;
}
