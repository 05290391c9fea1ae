import type { IncomingMessage } from "node:http";
import { isIPv6 } from "node:net";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ServeOptions } from "../options.js";
import { type KeyHolder, type Keyring, keyring } from "./keys.js";
import { isLoopback, listedOrigins, type OriginRule } from "./origins.js";

/** Which callers, origins and hosts `serve` accepts. It requires an API key or, with no keys, a local caller. */
export interface AccessPolicy extends Keyring {
  readonly allowsOrigin: OriginRule;
  checkHost(request: IncomingMessage): void;
}

const LOCAL_USER: KeyHolder = { name: null, role: "ADMIN", digest: "no key", isNamed: false };

/** Whether a proxy says that it forwarded the request from another machine. */
function isForwarded({ headers }: IncomingMessage): boolean {
  const listed = String(headers["x-forwarded-for"] ?? "").match(/[^\s,]+/g) ?? [];
  const standard = headers.forwarded?.match(/(?<=\bfor="?)[^\s",;]+/gi) ?? [];
  return [...listed, ...standard].some((written) => {
    const address = written.replace(/^::ffff:/i, "");
    return !isLoopback(`http://${isIPv6(address) ? `[${address}]` : address}`);
  });
}

/** Throws if the options would leave the server open to a network. */
export function accessPolicyFor(
  { apiKeys = [], allowOrigins = [] }: ServeOptions,
  url: string,
): AccessPolicy {
  if (apiKeys.length > 0) {
    // A browser never sends a key or token automatically, so any origin can safely be allowed, but only with keys.
    const listed = listedOrigins(allowOrigins.filter((origin) => origin !== "*"));
    const any = allowOrigins.includes("*");
    return {
      allowsOrigin: (origin) => any || listed(origin) || isLoopback(origin),
      checkHost() {},
      ...keyring(apiKeys),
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
    // Prevents DNS rebinding: any site can point its own name at 127.0.0.1, which gives its pages the server's
    // origin.
    checkHost(request) {
      if (isLoopback(`http://${request.headers.host ?? ""}`) && !isForwarded(request)) return;
      throw new MillraceError(
        "FORBIDDEN",
        "Without an API key, this server answers only to localhost and 127.0.0.1.",
      );
    },
    holders: [LOCAL_USER],
    callerOf: () => LOCAL_USER,
  };
}
