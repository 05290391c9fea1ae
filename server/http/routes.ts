import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { MillraceError } from "../../sdk/model/errors.js";
import type { Engine } from "../engine/create-engine.js";
import { presentError } from "../graphql/errors.js";
import type { AccessPolicy } from "./access/access-policy.js";
import { keyIdentifier } from "./access/key-access.js";
import { consoleFiles } from "./console-files.js";
import type { Handler } from "./handler.js";
import type { ServeOptions } from "./options.js";
import { answer, refuseUpgrade } from "./plain-responses.js";
import { openTransports } from "./transports.js";

export type RouteOptions = ServeOptions & {
  readonly maxBodyBytes: number;
  readonly accessPolicy: AccessPolicy;
};
export type Routes = Omit<Handler, "fetch">;

function pathOf({ url = "" }: IncomingMessage): string {
  return url.replace(/\/?(\?.*)?$/, "");
}

/** Creates all the routes of `serve`. */
export async function openRoutes(engine: Engine, options: RouteOptions): Promise<Routes> {
  const { accessPolicy } = options;
  const identify = await keyIdentifier(engine, accessPolicy);
  const api = openTransports({ ...options, engine, identify, allowsOrigin: accessPolicy.allowsOrigin });
  const files = consoleFiles(options.consoleDir);

  async function health(response: ServerResponse): Promise<void> {
    const healthy = await engine.health();
    answer(
      response,
      healthy ? 200 : 503,
      JSON.stringify({ status: healthy ? "ok" : "unavailable" }),
      "application/json",
    );
  }

  async function metrics(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const caller = accessPolicy.callerOf(request.headers.authorization);
    if (!caller)
      throw new MillraceError("UNAUTHENTICATED", 'Metrics need a key, in "Authorization: Bearer ...".');
    if (caller.namespaces)
      throw new MillraceError("FORBIDDEN", "Metrics cover every namespace, and this key does not.");
    answer(response, 200, await engine.metrics(), "text/plain; version=0.0.4");
  }

  function route(request: IncomingMessage, response: ServerResponse): unknown {
    accessPolicy.checkHost(request);
    const path = pathOf(request);
    if (path === "/graphql") return api.node(request, response);
    if (request.method !== "GET" && request.method !== "HEAD") throw notFound();
    if (path === "/health") return health(response);
    return path === "/metrics" ? metrics(request, response) : files(request, response);
  }

  return {
    async node(request, response) {
      try {
        await route(request, response);
      } catch (error) {
        const refusal = presentError(error, engine.logger);
        const body = JSON.stringify({ errors: [refusal] });
        if (response.headersSent) response.destroy();
        else answer(response, refusal.extensions.status as number, body, "application/json");
      }
    },
    async upgrade(request: IncomingMessage, stream: Duplex, head: Buffer) {
      try {
        accessPolicy.checkHost(request);
        if (pathOf(request) !== "/graphql") throw notFound();
      } catch (error) {
        const { status, message } = error as MillraceError;
        return refuseUpgrade(stream, status, message);
      }
      await api.upgrade(request, stream, head);
    },
    close: api.close,
  };
}

function notFound(): MillraceError {
  return new MillraceError("NOT_FOUND", "There is nothing here. The API is at /graphql.");
}
