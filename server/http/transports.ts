import { setImmediate } from "node:timers/promises";
import { Endpoint, type EndpointOptions } from "./endpoint.js";
import type { Handler } from "./handler.js";
import { WebSocketTransport } from "./websocket.js";
import { createHttpTransport } from "./yoga.js";

/** The API on all its transports. This module brings in GraphQL and Yoga, so it is imported only when needed. */
export function openTransports(options: EndpointOptions): Handler {
  const endpoint = new Endpoint(options);
  const yoga = createHttpTransport(endpoint);
  const sockets = new WebSocketTransport(endpoint, yoga);
  let closing: Promise<void> | undefined;
  return {
    async node(request, response) {
      // A subscriber that keeps retrying on one connection would keep the application's server from closing.
      if (closing) response.setHeader("connection", "close");
      endpoint.unsent.watch(response);
      await yoga.requestListener(request, response);
    },
    async fetch(request) {
      // Yoga's responses are its own lighter kind, which frameworks that test for `Response` refuse.
      const { body, status, headers } = await yoga.fetch(request);
      if (closing) headers.set("connection", "close");
      return new Response(body, { status, headers: [...headers] });
    },
    upgrade: async (request, stream, head) => sockets.upgrade(request, stream, head),
    close() {
      endpoint.close();
      // Waits one turn of the event loop, so that each subscription can tell its caller why it ends.
      closing ??= setImmediate().then(() => sockets.close());
      return closing;
    },
  };
}
