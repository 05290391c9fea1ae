import { once } from "node:events";
import { createServer, IncomingMessage, type Server } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { createEngine, type Engine } from "../engine/create-engine.js";
import { accessPolicyFor } from "./access/access-policy.js";
import { bodyLimit } from "./body-limit.js";
import type { ServeOptions } from "./options.js";
import type { RouteOptions, Routes } from "./routes.js";

const DRAIN_MS = 2_000;
// Longer than load balancers keep an idle connection, so that they never send a request on one just closed.
const KEEP_ALIVE_MS = 75_000;

const LISTEN_FAULTS: Readonly<Record<string, string>> = {
  EADDRINUSE: "the port is already in use. Stop what is using it, or choose another port",
  EACCES: "this user may not use that port. Choose one above 1023",
  EADDRNOTAVAIL: "this machine has no such address",
  ENOTFOUND: "there is no host of that name",
};

/**
 * Node.js hands every offer of an upgrade to the `upgrade` listener. Java's HTTP client offers HTTP/2 with each
 * request, and expects an ordinary answer from a server that declines.
 */
class ServedRequest extends IncomingMessage {
  declare private offered: boolean;

  get upgrade(): boolean {
    return this.offered && this.headers.upgrade?.toLowerCase() === "websocket";
  }

  set upgrade(offered: boolean) {
    this.offered = offered;
  }
}

export interface RunningServer {
  /** Such as `http://127.0.0.1:4000`. The API is at `/graphql` under it. */
  readonly url: string;
  readonly engine: Engine;
  /** Stops listening, ends subscriptions, lets requests under way finish, and then closes the engine. */
  close(): Promise<void>;
}

/** Starts an engine and serves its API. The port is bound first, so that no data is touched if that fails. */
export async function serve(options: ServeOptions = {}): Promise<RunningServer> {
  const { host = "127.0.0.1", port = 4000 } = options;
  const base = `http://${isIPv6(host) ? `[${host}]` : host}`;
  const checked = {
    accessPolicy: accessPolicyFor(options, base),
    maxBodyBytes: bodyLimit(options.maxBodyBytes),
  };
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS, IncomingMessage: ServedRequest });
  try {
    await once(server.listen(port, host), "listening");
  } catch (cause) {
    const { code = "", message } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot listen on ${host}:${port}: ${LISTEN_FAULTS[code] ?? message}.`, { cause });
  }

  // Requests that come while the database opens wait for it.
  const opening = open({ ...options, ...checked });
  server.on("request", (request, response) => {
    opening.then(({ routes }) => routes.node(request, response)).catch(() => response.destroy());
  });
  server.on("upgrade", (request, stream, head) => {
    stream.on("error", () => stream.destroy());
    opening.then(({ routes }) => routes.upgrade(request, stream, head)).catch(() => stream.destroy());
  });
  const { engine, routes } = await opening.catch(async (error) => {
    await drain(server);
    throw error;
  });

  let closing: Promise<void> | undefined;
  return {
    url: `${base}:${(server.address() as AddressInfo).port}`,
    engine,
    close() {
      closing ??= Promise.all([drain(server), routes.close()]).then(() => engine.close());
      return closing;
    },
  };
}

async function open(options: RouteOptions): Promise<{ engine: Engine; routes: Routes }> {
  // GraphQL loads while the database opens.
  const [engine, { openRoutes }] = await Promise.all([createEngine(options), import("./routes.js")]);
  try {
    return { engine, routes: await openRoutes(engine, options) };
  } catch (error) {
    await engine.close();
    throw error;
  }
}

/** Stops listening, and closes each connection once its request is answered or has timed out. */
async function drain(server: Server): Promise<void> {
  const sweep = setInterval(() => server.closeIdleConnections(), 10);
  const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
  await once(server.close(), "close");
  clearInterval(sweep);
  clearTimeout(deadline);
}
