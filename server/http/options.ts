import type { IncomingMessage } from "node:http";
import type { Engine } from "../engine/create-engine.js";
import type { EngineOptions } from "../engine/options.js";
import type { Permission, Role } from "../graphql/access.js";

/** A user whom the application has authenticated. */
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
  /** The latest time at which the caller's subscriptions, and the tokens that it creates, expire. */
  readonly expiresAt?: Date;
}

export interface TransportOptions {
  /** Other sites whose pages may call the API, such as `https://app.example.com`. */
  readonly allowOrigins?: readonly string[];
  /** The largest request body or WebSocket message. The default is 16 MiB. */
  readonly maxBodyBytes?: number;
  /** With `false`, a browser that opens the endpoint does not get GraphiQL. */
  readonly graphiql?: boolean;
}

export interface HandlerOptions<Known extends Caller = Caller> extends TransportOptions {
  readonly engine: Engine;
  /**
   * Returns who sent a request, or null if it is not authenticated. It is called before the body is read, on a
   * WebSocket for each operation, and again while a subscription lasts. `raw` is Node.js's request, if there is one.
   * It is not called for access tokens.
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
  /** Its name in the record of commands. The default is its role and position in the list, such as `admin-1`. */
  readonly name?: string;
}

export interface ServeOptions extends EngineOptions, TransportOptions {
  /** The default is 4000; 0 uses any free port. */
  readonly port?: number;
  /** The default is 127.0.0.1. An address that is not a loopback address requires `apiKeys`. */
  readonly host?: string;
  /** Without any, everyone on this machine is an `ADMIN`. */
  readonly apiKeys?: readonly ApiKey[];
  /** The folder of static files to serve at `/`. The default is the package's console. */
  readonly consoleDir?: string;
}
