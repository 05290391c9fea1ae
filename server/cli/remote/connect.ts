import { type Client, createClient } from "../../../sdk/client/client.js";
import type { ClientOptions } from "../../../sdk/client/options.js";
import { MillraceError } from "../../../sdk/model/errors.js";

export interface RemoteFlags {
  readonly url: string;
  readonly key?: string;
  readonly json?: boolean;
}

/** By default it retries no request, so that a wrong address is reported at once. */
export function clientOf({ url, key }: RemoteFlags, options?: Omit<ClientOptions, "url" | "key">): Client {
  return createClient({ url: endpointOf(url), key, retryForMs: 0, ...options });
}

/** Calls `work` with a client of the server that the flags name, and adds advice to the errors that it throws. */
export async function withServer(flags: RemoteFlags, work: (client: Client) => Promise<void>): Promise<void> {
  try {
    await work(clientOf(flags));
  } catch (error) {
    // An error without a cause came from the server itself, not from the network.
    if (error instanceof MillraceError && error.code === "UNAVAILABLE" && error.cause) {
      error.message += ' Start it with "millrace serve", or give its address with --url or MILLRACE_URL.';
    } else if (error instanceof MillraceError && error.code === "UNAUTHENTICATED") {
      error.message += " Give a key with MILLRACE_KEY or --key.";
    } else if (error instanceof MillraceError && error.holderId) {
      error.message += ` See it with "millrace show ${error.holderId}".`;
    }
    throw error;
  }
}

function endpointOf(address: string): string {
  const url = /^https?:\/\//i.test(address) && URL.canParse(address) ? new URL(address) : undefined;
  if (!url)
    throw new Error(`"${address}" is not a server's address. Give one such as http://127.0.0.1:4000.`);
  if (url.pathname === "/") url.pathname = "/graphql";
  return url.href;
}
