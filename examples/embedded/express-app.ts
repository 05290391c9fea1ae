import { createServer, type Server } from "node:http";
import express from "express";
import type { Handler } from "millrace/server";

export function expressApp(api: Handler): Server {
  const app = express();
  // Before any body parser, so that the handler's own size limit is the one that holds.
  app.all("/shop/graphql", api.node);
  app.use(express.json());

  return createServer(app).on("upgrade", (request, socket, head) => {
    if (request.url === "/shop/graphql") api.upgrade(request, socket, head);
    else socket.destroy();
  });
}
