import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, vi } from "vitest";

/** A server on loopback for all the tests of a file. */
export function useMockServer(listener: RequestListener) {
  const server = createServer(listener);
  beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
  afterAll(() => server.close().closeAllConnections());
  const port = () => (server.address() as AddressInfo).port;
  return { server, port, origin: () => `http://127.0.0.1:${port()}` };
}

/** Sets these proxy variables, and clears the others that the machine may have. */
export function setProxyVariables(variables: Record<string, string>) {
  for (const name of ["http_proxy", "https_proxy", "no_proxy"].flatMap((name) => [
    name,
    name.toUpperCase(),
  ])) {
    vi.stubEnv(name, variables[name]);
  }
}
