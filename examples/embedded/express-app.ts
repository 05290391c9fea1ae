import { createServer, type Server } from "node:http";
import express from "express";
import type { Handler } from "millrace/server";

export function expressApp(api: Handler): Server {
  const app = express();
  app.use(express.json());
  app.all("/shop/graphql", api.node);

  return createServer(app).on("upgrade", (request, socket, head) => {
    if (request.url === "/shop/graphql") api.upgrade(request, socket, head);
    else socket.destroy();
  });
}
