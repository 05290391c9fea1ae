import { isIPv4 } from "node:net";
import { quote } from "../../../sdk/format/problem.js";
import { MillraceError } from "../../../sdk/model/errors.js";

/** Whether pages of an origin other than the server's own may call the API. */
export type OriginRule = (origin: string) => boolean;

/** Whether a URL's host can only be this machine. */
export function isLoopback(url: string): boolean {
  const hostname = URL.parse(url)?.hostname ?? "";
  return /^(\[::1\]|(.+\.)?localhost)$/.test(hostname) || (isIPv4(hostname) && hostname.startsWith("127."));
}

export function listedOrigins(origins: readonly string[] = []): OriginRule {
  const listed = new Set(
    origins.map((written) => {
      const origin = URL.parse(written)?.origin ?? "null";
      if (origin !== "null" && !origin.includes("*")) return origin;
      throw new Error(
        `${quote(written)} cannot be an allowed origin. Name each one, as in https://app.example.com.`,
      );
    }),
  );
  return (origin) => listed.has(origin);
}

/**
 * A browser sends a form post or a WebSocket upgrade to any site, with its cookies and without asking first, so
 * withholding CORS headers is not enough: the request itself is refused.
 */
export function checkOrigin({ headers, url }: Request, allows: OriginRule): void {
  const origin = headers.get("origin");
  if (origin === null || allows(origin) || headers.get("sec-fetch-site") === "same-origin") return;
  if (URL.parse(origin)?.host === (headers.get("host") ?? URL.parse(url)?.host)) return;
  throw new MillraceError(
    "FORBIDDEN",
    `The origin ${quote(origin)} is not among this server's allowed origins.`,
  );
}
