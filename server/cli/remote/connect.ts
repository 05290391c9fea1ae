import { type Client, createClient } from "../../../sdk/client/client.js";
import type { ClientOptions } from "../../../sdk/client/options.js";
import { MillraceError } from "../../../sdk/model/errors.js";

const BROKEN_CONNECTION_CODES = ["UND_ERR_SOCKET", "ECONNRESET", "EPIPE"];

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
    if (error instanceof MillraceError) error.message += adviceFor(error);
    throw error;
  }
}

function adviceFor(error: MillraceError): string {
  if (error.code === "UNAUTHENTICATED") return " Give a key with MILLRACE_KEY.";
  if (error.holderId) return ` See it with "millrace show ${error.holderId}".`;
  if (error.code !== "UNAVAILABLE") return "";
  return mayHaveArrived(error)
    ? " If this command changes something, it may have taken effect."
    : ' Start it with "millrace serve", or give its address with --url or MILLRACE_URL.';
}

/** Whether the server itself answered, or the connection broke or timed out after it was made. */
function mayHaveArrived({ cause }: MillraceError): boolean {
  if (!(cause instanceof Error)) return true;
  const { code = "" } = (cause.cause ?? {}) as NodeJS.ErrnoException;
  return cause.name === "AbortError" || BROKEN_CONNECTION_CODES.includes(code);
}

function endpointOf(address: string): string {
  const url = /^https?:\/\//i.test(address) && URL.canParse(address) ? new URL(address) : undefined;
  if (!url)
    throw new Error(`"${address}" is not a server's address. Give one such as http://127.0.0.1:4000.`);
  if (url.pathname === "/") url.pathname = "/graphql";
  return url.href;
}
