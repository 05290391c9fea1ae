import type { IncomingMessage } from "node:http";
import type { Engine } from "../engine/create-engine.js";
import type { EngineOptions } from "../engine/options.js";
import type { Permission, Role } from "../graphql/access.js";

/** Someone whom the application has recognised. */
export interface Caller {
  /** Goes into the record of commands, `startedBy` and `signal.by`. */
  readonly name: string | null;
  readonly role: Role;
  /** Confines the caller to these namespaces. */
  readonly namespaces?: readonly string[];
  /** With `false`, hides inputs and what passes between nodes. */
  readonly outputs?: boolean;
  /** With `false`, hides stack traces. */
  readonly stacks?: boolean;
  /** When the caller's subscriptions and the tokens that it makes end at the latest. */
  readonly expiresAt?: Date;
}

export interface TransportOptions {
  /** Other sites whose pages may call the API, such as `https://app.example.com`. */
  readonly allowOrigins?: readonly string[];
  /** The largest request body or WebSocket message: 16 MiB unless given. */
  readonly maxBodyBytes?: number;
  /** With `false`, a browser that opens the endpoint does not get GraphiQL. */
  readonly graphiql?: boolean;
}

export interface HandlerOptions<Known extends Caller = Caller> extends TransportOptions {
  readonly engine: Engine;
  /**
   * Says who sent a request, or null for nobody. It is called before the body is read, on a WebSocket for
   * each operation, and again while a subscription lasts. `raw` is Node.js's request, where there is one.
   * Access tokens do not come here.
   */
  authenticate(
    request: Request,
    raw?: IncomingMessage,
  ): Known | null | undefined | Promise<Known | null | undefined>;
  /** Narrows what a caller's role and namespaces allow; it cannot widen that. Only `true` allows. */
  authorize?(request: Permission & { readonly caller: Known }): boolean | Promise<boolean>;
}

export interface ApiKey {
  readonly key: string;
  readonly role: Role;
  /** Confines the key to these namespaces. */
  readonly namespaces?: readonly string[];
  /** What the record of commands calls it: its role and place in the list, such as `admin-1`, unless given. */
  readonly name?: string;
}

export interface ServeOptions extends EngineOptions, TransportOptions {
  /** 4000 unless given; 0 takes any that is free. */
  readonly port?: number;
  /** 127.0.0.1 unless given. Any address but a loopback one needs `apiKeys`. */
  readonly host?: string;
  /** Without any, everyone on this machine is an `ADMIN`. */
  readonly apiKeys?: readonly ApiKey[];
  /** The folder of static files to serve at `/`: the package's console unless given. */
  readonly consoleDir?: string;
}
