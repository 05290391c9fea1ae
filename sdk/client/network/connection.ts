import { MillraceError } from "../../model/errors.js";
import { notify } from "../listener.js";
import type { ClientOptions } from "../options.js";
import { httpTransport } from "./http.js";
import { Outage } from "./outage.js";
import { socketTransport } from "./socket.js";
import { dataOf, type Operation, ServerError, SILENCE_MS, type Transport } from "./transport.js";

const RETRY_FOR_MS = 10_000;
/** A subscription that stays open this long counts as accepted, even if it has sent no data. */
const ACCEPTED_AFTER_MS = 500;

/** How an operation is retried while the server is unavailable: never, for `retryForMs`, or without a limit. */
type RetryMode = "never" | "limited" | "unlimited";

/** Sends operations to one server, and retries them while it is unavailable. */
export class ServerConnection {
  readonly #options: ClientOptions;
  readonly #retryForMs: number;
  readonly #http: Transport;
  readonly #streaming: Transport;
  #hasConnected = false;
  #connected = true;

  constructor(options: ClientOptions) {
    const page: Location | undefined = globalThis.location;
    // A page that is rendered on a server creates its client there too, but sends nothing.
    const isUnusable = !page && options.url?.startsWith("/");
    const url = isUnusable ? options.url : absoluteUrl(options.url, page?.href);
    const webSocket = options.webSocket ?? (page && !options.headers && globalThis.WebSocket);
    this.#options = options;
    this.#retryForMs = options.retryForMs ?? RETRY_FOR_MS;
    this.#http = isUnusable ? () => Promise.reject(notAnAddress(url)) : httpTransport({ ...options, url });
    this.#streaming = webSocket ? socketTransport(url, webSocket, this.#http) : this.#http;
  }

  /** Sends an operation that is safe to retry. */
  request<Data>(operation: Operation): Promise<Data> {
    return only(this.#send(() => operation, "limited"));
  }

  /** Sends an operation that must not be retried. If it fails as `UNAVAILABLE`, it may still have taken effect. */
  requestOnce<Data>(operation: Operation): Promise<Data> {
    return only(this.#send(() => operation, "never"));
  }

  /** Sends a query that the server may take long to answer. It is retried like a subscription. */
  longPoll<Data>(operation: Operation, signal?: AbortSignal): Promise<Data> {
    const replies = this.stream<Data>(() => operation, signal);
    return only(replies, signal);
  }

  /** Opens a subscription. `operation` is called again for each reconnection. */
  stream<Data>(operation: () => Operation, signal?: AbortSignal): AsyncGenerator<Data, void> {
    return this.#send(operation, "unlimited", signal);
  }

  async *#send<Data>(
    operation: () => Operation,
    retryMode: RetryMode,
    signal?: AbortSignal,
  ): AsyncGenerator<Data, void> {
    const transport = retryMode === "unlimited" ? this.#streaming : this.#http;
    // Retries use the same key until it is refused, because idempotency keys are scoped to a token's holder.
    const keySource = this.#options.key;
    const currentKey = async (): Promise<string | undefined> =>
      sendableKey(typeof keySource === "function" ? await keySource() : keySource);
    let key = await currentKey();
    let outage: Outage | undefined;
    let wasRefused = false;
    let wasAccepted = false;

    while (!signal?.aborted) {
      const attempt = new AbortController();
      const abort = (): void => attempt.abort();
      const silence = setTimeout(abort, SILENCE_MS);
      signal?.addEventListener("abort", abort);
      let openedAt = Number.POSITIVE_INFINITY;
      let completed = false;
      let hasRun = false;
      try {
        const replies = await transport(withFiniteNumbers(operation()), key, attempt.signal);
        clearTimeout(silence);
        openedAt = Date.now();
        this.#setConnected(true);
        for await (const reply of replies) {
          if (signal?.aborted) return;
          hasRun = reply.errors?.[0]?.path !== undefined;
          yield dataOf(reply) as Data;
          [outage, wasRefused, wasAccepted] = [undefined, false, true];
        }
        completed = true;
        return;
      } catch (error) {
        if (signal?.aborted) return;
        if (retryMode === "unlimited" && Date.now() - openedAt > ACCEPTED_AFTER_MS) {
          [outage, wasRefused, wasAccepted] = [undefined, false, true];
        }
        const code = error instanceof MillraceError && error.code;
        // If a subscription's session has ended, retry once with the caller's current cookies or key.
        const mayRenew = (typeof keySource === "function" || wasAccepted) && !wasRefused;
        // A session may also end after a mutation has taken effect, while its `awaitEnd` waits.
        if (code === "UNAUTHENTICATED" && mayRenew && !(hasRun && retryMode === "never")) {
          [key, wasRefused] = [await currentKey(), true];
          continue;
        }
        if (code !== "UNAVAILABLE") throw error;
        this.#setConnected(false);
        outage ??= new Outage();
        if (outage.durationMs >= this.#retryLimitMs(retryMode)) throw error;
      } finally {
        clearTimeout(silence);
        signal?.removeEventListener("abort", abort);
        if (!completed) abort();
      }
      await outage.pause(signal);
    }
  }

  #retryLimitMs(retryMode: RetryMode): number {
    if (retryMode === "never") return 0;
    // If the server has never responded, the address is probably wrong, so the retries are limited.
    return retryMode === "unlimited" && this.#hasConnected ? Number.POSITIVE_INFINITY : this.#retryForMs;
  }

  #setConnected(connected: boolean): void {
    this.#hasConnected ||= connected;
    if (connected === this.#connected) return;
    this.#connected = connected;
    void notify("onConnectionChange", this.#options.onConnectionChange, connected);
  }
}

async function only<Data>(replies: AsyncIterable<Data>, signal?: AbortSignal): Promise<Data> {
  let last: Data | undefined;
  for await (const data of replies) last = data;
  signal?.throwIfAborted();
  if (last === undefined) throw new ServerError("The server completed the request without an answer.");
  return last;
}

/** A key travels in a header. The message gives the position and not the character, which is part of a secret. */
function sendableKey(key: string | undefined): string | undefined {
  const stray = key?.replace(/[ \t\r\n]+$/, "").search(/[^ -~]/) ?? -1;
  if (stray === -1) return key;
  const message = `Character ${stray + 1} of the key is not printable ASCII, and may be invisible. Copy the key again.`;
  throw new MillraceError("BAD_INPUT", message);
}

/** JSON would turn `NaN` and `Infinity` into null, which the server takes for an option that was left out. */
function withFiniteNumbers(operation: Operation): Operation {
  for (const [name, value] of Object.entries(operation.variables ?? {})) {
    if (typeof value === "number" && !Number.isFinite(value))
      throw new MillraceError("BAD_INPUT", `${name} must be a finite number, not ${value}.`);
  }
  return operation;
}

function absoluteUrl(url: string, base: string | undefined): string {
  try {
    const { href, protocol } = new URL(url, base);
    if (protocol === "http:" || protocol === "https:") return href;
  } catch {}
  throw notAnAddress(url);
}

function notAnAddress(url: string): MillraceError {
  return new MillraceError("BAD_INPUT", `"${url}" is not an address such as http://localhost:4000/graphql.`);
}
