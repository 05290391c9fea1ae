import { lookup } from "node:dns";
import { BlockList, isIP, type LookupFunction } from "node:net";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";

const LOOKUP_LIMIT_MS = 2_000;

/** Where clouds serve a machine's credentials. An IPv4 rule also covers that address written as IPv6. */
const LINK_LOCAL = new BlockList();
LINK_LOCAL.addSubnet("169.254.0.0", 16, "ipv4");
LINK_LOCAL.addSubnet("fe80::", 10, "ipv6");
// The IPv4 range as NAT64 carries it, and the address that stands in for it on IPv6-only machines at AWS.
LINK_LOCAL.addSubnet("64:ff9b::169.254.0.0", 112, "ipv6");
LINK_LOCAL.addAddress("fd00:ec2::254", "ipv6");

/** Takes an address, or the host name of a URL. A name is not refused here, but when it is resolved. */
export function linkLocalRefusal(host: string): Error | undefined {
  const address = host.replace(/^\[|\]$|%.*/g, "");
  const family = isIP(address);
  if (family === 0 || !LINK_LOCAL.check(address, family === 4 ? "ipv4" : "ipv6")) return undefined;
  return new NonRetryableError(`Requests to the link-local address ${address} are refused`);
}

/** Checks the very addresses that the socket will use, so a name cannot change between check and use. */
export const guardedLookup: LookupFunction = (hostname, options, callback) => {
  lookup(hostname, options, (error, found, family) => {
    const addresses = typeof found === "string" ? [found] : (found ?? []).map(({ address }) => address);
    callback(error ?? addresses.map(linkLocalRefusal).find(Boolean) ?? null, found, family);
  });
};

/**
 * For a request that a proxy will send: throws if the name resolves to a link-local address here. Behind a proxy
 * many names do not resolve, or not in time, and those are left to the proxy.
 */
export function checkResolvedName(hostname: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, LOOKUP_LIMIT_MS);
    guardedLookup(hostname, { all: true }, (error) => {
      clearTimeout(timer);
      if (error instanceof NonRetryableError) reject(error);
      else resolve();
    });
  });
}
