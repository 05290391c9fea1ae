import { type Client, CloseCode, createClient } from "graphql-ws/client";
import { MillraceError } from "../../model/errors.js";
import { type Reply, SILENCE_MS, type Transport, unreachable } from "./transport.js";

const PING_MS = SILENCE_MS / 3;
/** Keeps the socket through the gap between one subscription and the next, as when a page changes. */
const LINGER_MS = 1000;

interface Socket {
  readonly key: string | undefined;
  readonly client: Client;
  /** Settles when the server has accepted the connection, or it has failed. */
  readonly accepted: Promise<void>;
}

/**
 * Sends all operations over one WebSocket, because over HTTP/1.1 each would use one of a browser's six connections.
 * If no socket has ever opened, it uses `fallback`, since some hosts do not support WebSocket.
 */
export function socketTransport(url: string, webSocketImpl: unknown, fallback: Transport): Transport {
  let current: Socket | undefined;
  let hasOpened = false;

  function failureOf(event: unknown): MillraceError {
    const { code, reason } = event as Partial<CloseEvent>;
    return code === CloseCode.Unauthorized || code === CloseCode.Forbidden
      ? new MillraceError("UNAUTHENTICATED", `The server refused the connection: ${reason}`)
      : unreachable(url, event);
  }

  function open(key: string | undefined): Socket {
    let pongTimer: ReturnType<typeof setTimeout> | undefined;
    const client = createClient({
      url: url.replace(/^http/, "ws"),
      webSocketImpl,
      connectionParams: key ? { authorization: `Bearer ${key}` } : undefined,
      // The caller reconnects, because only it knows the cursor to continue from.
      retryAttempts: 0,
      lazyCloseTimeout: LINGER_MS,
      keepAlive: PING_MS,
      connectionAckWaitTimeout: SILENCE_MS,
      on: {
        opened: () => {
          hasOpened = true;
        },
        ping: (received) => {
          if (!received) pongTimer = setTimeout(client.terminate, SILENCE_MS - PING_MS);
        },
        pong: (received) => received && clearTimeout(pongTimer),
      },
    });
    const accepted = new Promise<void>((resolve, reject) => {
      const end = (event: unknown): void => {
        clearTimeout(pongTimer);
        if (current?.client === client) current = undefined;
        reject(failureOf(event));
      };
      client.on("connected", () => resolve());
      client.on("closed", end);
      client.on("error", end);
    });
    return { key, client, accepted };
  }

  return async (operation, key, signal) => {
    // A socket keeps the key that it opened with, and closes by itself when its last operation ends.
    if (!current || current.key !== key) current = open(key);
    const { client, accepted } = current;
    const replies = new ReadableStream<Reply>({
      start(queue) {
        const receive = (reply: Reply): void => {
          // A socket keeps the cookies that it opened with, so the next operation needs a new one.
          const isRefused = reply.errors?.[0]?.extensions?.code === "UNAUTHENTICATED";
          if (isRefused && current?.client === client) current = undefined;
          queue.enqueue(reply);
        };
        const unsubscribe = client.subscribe(operation as { query: string }, {
          next: (reply) => receive(reply as Reply),
          complete: () => signal.aborted || queue.close(),
          error: (error) => {
            if (Array.isArray(error)) receive({ errors: error });
            else queue.error(failureOf(error));
          },
        });
        signal.addEventListener("abort", () => {
          unsubscribe();
          queue.error(signal.reason);
        });
      },
    });
    try {
      await new Promise((resolve, reject) => {
        accepted.then(resolve, reject);
        signal.addEventListener("abort", () => reject(unreachable(url)));
      });
    } catch (error) {
      if (hasOpened || signal.aborted) throw error;
      return fallback(operation, key, signal);
    }
    return chunksOf(replies);
  };
}

/** Safari cannot iterate a stream with `for await`. */
async function* chunksOf<Chunk>(stream: ReadableStream<Chunk>): AsyncGenerator<Chunk, void> {
  const reader = stream.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
}
