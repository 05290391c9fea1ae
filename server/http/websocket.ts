import { once, setMaxListeners } from "node:events";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { ExecutionArgs, GraphQLError } from "graphql";
import { CloseCode, handleProtocols, makeServer, type Server, type SubscribePayload } from "graphql-ws";
import { type WebSocket, WebSocketServer } from "ws";
import { MillraceError } from "../../sdk/model/errors.js";
import type { Endpoint } from "./endpoint.js";
import { lostValueError } from "./lost-values.js";
import { refuseUpgrade } from "./plain-responses.js";
import { keepAlive, paced } from "./socket-flow.js";
import { takeMessages } from "./socket-intake.js";
import type { Yoga } from "./yoga.js";

const MAX_OPERATIONS = 2_000;
const GOING_AWAY = 1001;
const CLOSE_GRACE_MS = 1_000;

interface Peer {
  readonly socket: WebSocket;
  readonly raw: IncomingMessage;
  /** The upgrade request, with the credential of `connection_init` once that has come. */
  readonly request: Request;
  readonly gone: AbortSignal;
  /** How many messages are being handled. A message that starts an operation counts until the operation ends. */
  busy: number;
  isAuthenticated: boolean;
  /** Errors found in the text of a message, by the id of the operation that has yet to be prepared. */
  readonly refusals: Map<string, GraphQLError>;
}

type Prepared = ExecutionArgs & { readonly rootValue: ReturnType<Yoga["getEnveloped"]> };

/** graphql-ws passes on only the parsed message, in which a number may be rounded or a repeated key dropped. */
function noteLostValue({ refusals }: Peer, text: string): void {
  try {
    // The operation is the message's `payload`.
    const error = lostValueError(text, (keys) => keys.slice(1));
    if (!error) return;
    const { type, id } = JSON.parse(text);
    if (type === "subscribe") refusals.set(id, error);
  } catch {
    // It is not JSON, for which graphql-ws closes the socket.
  }
}

/** The graphql-ws protocol. Operations go through Yoga's plugins, so that they meet the same rules as on HTTP. */
export class WebSocketTransport {
  readonly #endpoint: Endpoint;
  readonly #yoga: Yoga;
  readonly #sockets: WebSocketServer;
  readonly #protocol: Server<Peer>;

  constructor(endpoint: Endpoint, yoga: Yoga) {
    this.#endpoint = endpoint;
    this.#yoga = yoga;
    this.#sockets = new WebSocketServer({
      noServer: true,
      autoPong: false,
      maxPayload: endpoint.options.maxBodyBytes,
      handleProtocols,
    });
    this.#protocol = makeServer<Record<string, unknown>, Peer>({
      onConnect: ({ extra, connectionParams }) => this.#authenticate(extra, connectionParams),
      onSubscribe: ({ extra }, id, payload) => this.#prepare(extra, id, payload),
      execute: (prepared) => (prepared as Prepared).rootValue.execute(prepared),
      subscribe: (prepared) => (prepared as Prepared).rootValue.subscribe(prepared),
      onError: (_, __, ___, errors) => errors.map((error) => endpoint.present(error).toJSON()),
    });
  }

  upgrade(raw: IncomingMessage, stream: Duplex, head: Buffer): void {
    try {
      const headers = Object.entries(raw.headers).map(([name, value]): [string, string] => [
        name,
        String(value),
      ]);
      const url = URL.parse(`http://${raw.headers.host}${raw.url}`);
      if (!url || url.username || url.password)
        throw new MillraceError("BAD_INPUT", "The Host header is not valid.");
      const request = new Request(url, { headers });
      this.#endpoint.screen(request);
      this.#endpoint.unsent.watch(stream);
      this.#sockets.handleUpgrade(raw, stream, head, (socket) => this.#open(socket, raw, request));
    } catch (error) {
      const { message, extensions } = this.#endpoint.present(error);
      refuseUpgrade(stream, extensions.status as number, message);
    }
  }

  /** Closes the sockets as "going away", after which clients reconnect. */
  async close(): Promise<void> {
    const closed = once(this.#sockets, "close");
    const sockets = [...this.#sockets.clients];
    this.#sockets.close();
    for (const socket of sockets) socket.close(GOING_AWAY, "The server is shutting down");
    const timer = setTimeout(() => {
      for (const socket of sockets) socket.terminate();
    }, CLOSE_GRACE_MS);
    await closed;
    clearTimeout(timer);
  }

  #open(socket: WebSocket, raw: IncomingMessage, request: Request): void {
    const gone = new AbortController();
    setMaxListeners(0, gone.signal);
    const peer: Peer = {
      socket,
      raw,
      request,
      gone: gone.signal,
      busy: 0,
      isAuthenticated: false,
      refusals: new Map(),
    };
    const fail = (error: unknown): void =>
      socket.close(CloseCode.InternalServerError, this.#endpoint.present(error).message.slice(0, 120));
    const closed = this.#protocol.opened(
      {
        protocol: socket.protocol,
        send: (message) => paced(socket, (sent) => socket.send(message, sent)),
        close: (code, reason) => socket.close(code, reason),
        onMessage: (handle) =>
          takeMessages(socket, {
            memory: this.#endpoint.memory,
            isAuthenticated: () => peer.isAuthenticated,
            noteRefusal: (id, error) => peer.refusals.set(id, error),
            async handle(text) {
              peer.busy++;
              noteLostValue(peer, text);
              await handle(text).catch(fail);
              peer.busy--;
            },
          }),
      },
      peer,
    );
    // A broken frame or one past the limit: `ws` has told the peer and is closing the socket.
    socket.on("error", () => {});
    socket.once("close", (code, reason) => {
      closed(code, String(reason)).catch(fail);
      gone.abort();
    });
    keepAlive(socket);
  }

  async #authenticate(peer: Peer, parameters: Record<string, unknown> = {}): Promise<boolean> {
    const { socket, raw, request } = peer;
    const written = parameters.authorization ?? parameters.Authorization;
    if (typeof written === "string") {
      if (!/^[ -~]*$/.test(written)) return false;
      request.headers.set("authorization", written.includes(" ") ? written : `Bearer ${written}`);
    }
    try {
      await this.#endpoint.admit(request, raw);
      peer.isAuthenticated = true;
      return true;
    } catch (error) {
      if (!(error instanceof MillraceError)) throw error;
      if (error.code === "UNAVAILABLE") socket.close(GOING_AWAY);
      return false;
    }
  }

  async #prepare(
    peer: Peer,
    id: string,
    { query, variables, operationName }: SubscribePayload,
  ): Promise<Prepared | GraphQLError[]> {
    const refusal = peer.refusals.get(id);
    peer.refusals.delete(id);
    try {
      if (peer.busy > MAX_OPERATIONS) {
        throw new MillraceError(
          "LIMIT_REACHED",
          `A socket carries at most ${MAX_OPERATIONS} operations at once.`,
        );
      }
      const access = await this.#endpoint.admit(peer.request, peer.raw);
      if (refusal) throw refusal;
      const enveloped = this.#yoga.getEnveloped(await this.#endpoint.contextFor(access, query, peer.gone));
      const { schema, parse, validate, contextFactory } = enveloped;
      const document = parse(query);
      const errors = validate(schema, document);
      if (errors.length > 0) return errors;
      const contextValue = await contextFactory();
      return {
        schema,
        document,
        operationName,
        variableValues: variables,
        contextValue,
        rootValue: enveloped,
      };
    } catch (error) {
      return [this.#endpoint.present(error)];
    }
  }
}
