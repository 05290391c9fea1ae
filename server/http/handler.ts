import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { loginIdentifier } from "./access/login.js";
import { listedOrigins } from "./access/origins.js";
import { bodyLimit } from "./body-limit.js";
import type { Caller, HandlerOptions } from "./options.js";

/** The GraphQL API, to mount at any path. Each function can be passed on by itself. */
export interface Handler {
  /** For Express, Fastify and `node:http`. */
  readonly node: (request: IncomingMessage, response: ServerResponse) => Promise<void>;
  /** For a route that takes a `Request` and returns a `Response`. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** For a Node.js server's `upgrade` event. Without it, subscriptions use server-sent events. */
  readonly upgrade: (request: IncomingMessage, stream: Duplex, head: Buffer) => Promise<void>;
  /** Ends subscriptions and sockets, and refuses further requests. The engine stays open. */
  readonly close: () => Promise<void>;
}

export function createHandler<Known extends Caller>(options: HandlerOptions<Known>): Handler {
  if (typeof options.authenticate !== "function") {
    throw new Error(
      "createHandler needs `authenticate`, which says who sent a request. Nothing is open by default.",
    );
  }
  const checked = {
    identify: loginIdentifier(options),
    allowsOrigin: listedOrigins(options.allowOrigins),
    maxBodyBytes: bodyLimit(options.maxBodyBytes),
  };
  const ready = import("./transports.js").then(({ openTransports }) =>
    openTransports({ ...options, ...checked }),
  );
  return {
    node: async (request, response) => (await ready).node(request, response),
    fetch: async (request) => (await ready).fetch(request),
    async upgrade(request, stream, head) {
      // Node.js no longer listens on the socket, and an error on it with no listener would end the process.
      stream.on("error", () => stream.destroy());
      await (await ready).upgrade(request, stream, head);
    },
    close: async () => (await ready).close(),
  };
}
