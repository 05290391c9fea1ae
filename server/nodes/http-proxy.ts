import { Agent, type Dispatcher, EnvHttpProxyAgent } from "undici";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { checkResolvedName, guardedLookup } from "./link-local.js";

// The node's own `timeout` covers the whole exchange.
const OPTIONS = { connect: { lookup: guardedLookup }, headersTimeout: 0, bodyTimeout: 0 };

/** By the values of the proxy variables. */
const dispatchers = new Map<string, Dispatcher>();

/** The dispatcher for a request to `target`, which follows `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. */
export async function dispatcherFor(target: URL): Promise<Dispatcher> {
  const [httpProxy, httpsProxy] = [proxyIn("HTTP_PROXY"), proxyIn("HTTPS_PROXY")];
  const hasProxy = httpProxy !== "" || httpsProxy !== "";
  // A proxy resolves the name itself, so `guardedLookup` never sees it.
  if (hasProxy) await checkResolvedName(target.hostname);
  const key = `${httpProxy} ${httpsProxy}`;
  const dispatcher =
    dispatchers.get(key) ??
    (hasProxy ? new EnvHttpProxyAgent({ ...OPTIONS, httpProxy, httpsProxy }) : new Agent(OPTIONS));
  dispatchers.set(key, dispatcher);
  return dispatcher;
}

function proxyIn(variable: string): string {
  const url = process.env[variable.toLowerCase()] ?? process.env[variable] ?? "";
  if (url === "" || (/^https?:\/\//i.test(url) && URL.canParse(url))) return url;
  // The value may hold a password, so it is not shown.
  throw new NonRetryableError(`${variable} must be a URL that begins with http:// or https://`);
}
