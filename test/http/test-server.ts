import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import {
  type Caller,
  createHandler,
  type HandlerOptions,
  type RunningServer,
  type ServeOptions,
  serve,
} from "millrace/server";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { anyDatabase } from "../support/databases.js";

/** One server on a free port, for all the tests of a file. It can be used once they have begun. */
export function useServer(options: ServeOptions) {
  const log: string[] = [];
  const note = (fields: object, message: string) => void log.push(JSON.stringify({ ...fields, message }));
  const server = { log } as RunningServer & { log: string[] };
  beforeAll(async () => {
    const logger = { debug: note, info: note, warn: note, error: note };
    Object.assign(server, await serve({ port: 0, logger, ...(await anyDatabase.create()), ...options }));
  });
  afterAll(() => server.close());
  return server;
}

/** Serves a handler on a free port until the test ends, and returns its address. */
export async function mount<Known extends Caller>(options: HandlerOptions<Known>) {
  const api = createHandler(options);
  const server = createServer(api.node).on("upgrade", api.upgrade);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(async () => {
    await api.close();
    server.close().closeAllConnections();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
