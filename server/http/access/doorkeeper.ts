import type { IncomingMessage } from "node:http";
import { MillraceError } from "../../../sdk/client/errors.js";
import type { Caller, ServeOptions } from "../options.js";
import { keyring } from "./keys.js";
import { isLoopback, listedOrigins, type OriginRule } from "./origins.js";

/** Who gets in to a server of our own, which has either keys or nobody but this machine's users to answer. */
export interface Doorkeeper {
  readonly allowsOrigin: OriginRule;
  checkHost(request: IncomingMessage): void;
  callerOf(authorization?: string | null): Caller | undefined;
}

const LOCAL_USER: Caller = { name: null, role: "ADMIN" };

/** Throws if the options would leave the server open to a network. */
export function doorkeeperFor({ apiKeys = [], allowOrigins = [] }: ServeOptions, url: string): Doorkeeper {
  if (apiKeys.length > 0) {
    // A browser never sends a key or token by itself, so here, and only here, any origin can safely be let in.
    const listed = listedOrigins(allowOrigins.filter((origin) => origin !== "*"));
    const any = allowOrigins.includes("*");
    return {
      allowsOrigin: (origin) => any || listed(origin) || isLoopback(origin),
      checkHost() {},
      callerOf: keyring(apiKeys),
    };
  }
  if (!isLoopback(url)) {
    throw new Error(
      `Without an API key, anyone who can reach ${URL.parse(url)?.hostname ?? "that address"} could run workflows here. ` +
        "Add a key, or listen on 127.0.0.1.",
    );
  }
  const listed = listedOrigins(allowOrigins);
  return {
    allowsOrigin: (origin) => listed(origin) || isLoopback(origin),
    // Any site can point a name of its own at 127.0.0.1, and its pages are then of the server's origin.
    checkHost({ headers: { host = "" } }) {
      if (isLoopback(`http://${host}`)) return;
      throw new MillraceError(
        "FORBIDDEN",
        "Without an API key, this server answers only to localhost and 127.0.0.1.",
      );
    },
    callerOf: () => LOCAL_USER,
  };
}
