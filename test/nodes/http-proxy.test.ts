import type { Duplex } from "node:stream";
import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { type Config, line } from "./support/graph.js";
import { setProxyVariables, useMockServer } from "./support/mock-server.js";
import { secretBench } from "./support/secret-bench.js";

// No name is looked up for real, and the proxy below answers by itself and forwards nothing.
vi.mock("node:dns", async (original) => ({
  ...(await original<object>()),
  lookup(name: string, _: unknown, done: (error: Error | null, found?: object[]) => void) {
    if (name === "link-local.test") done(null, [{ address: "169.254.7.7", family: 4 }]);
    else done(Object.assign(new Error("There is no such name"), { code: "ENOTFOUND" }));
  },
}));

const { bench } = secretBench({});
const direct = useMockServer((_, response) => response.end("direct"));
const proxy = useMockServer((_, response) => response.writeHead(400).end());
const tunnels: string[] = [];
const sockets: Duplex[] = [];
proxy.server.on("connect", ({ url, headers }, socket) => {
  tunnels.push([url, headers["proxy-authorization"]].join(" ").trim());
  sockets.push(socket.on("error", () => {}));
  if (url === "hang.test:80") return;
  if (url?.endsWith(":443")) return void socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  socket.write("HTTP/1.1 200 OK\r\n\r\n");
  const status = url === "redirect.test:80" ? "302 Found\r\nlocation: http://link-local.test/" : "200 OK";
  socket.once("data", () => socket.end(`HTTP/1.1 ${status}\r\nconnection: close\r\n\r\nproxied`));
});
beforeEach(() => void tunnels.splice(0));
afterAll(() => {
  for (const socket of sockets) socket.destroy();
});

const get = (url: string, config: Config = {}) => line({ node: ["HTTP_REQUEST", { url, ...config }] });

test.each(["HTTP_PROXY", "http_proxy"])("a request goes through %s, with its credentials", async (name) => {
  setProxyVariables({ [name]: proxy.origin().replace("//", "//kim:pw@") });
  expect(await bench.results(get("http://shop.test/"))).toMatchObject([{ body: "proxied" }]);
  expect(tunnels).toEqual([`shop.test:80 Basic ${btoa("kim:pw")}`]);
});

test("HTTPS_PROXY is for https alone", async () => {
  setProxyVariables({ HTTPS_PROXY: proxy.origin() });
  expect(await bench.results(get(direct.origin()))).toMatchObject([{ body: "direct" }]);
  expect(await bench.failure(get("https://shop.test/"))).toMatch(/^HttpTransportError: .*403/);
  expect(tunnels).toEqual(["shop.test:443"]);
});

test("a host in NO_PROXY is reached directly", async () => {
  setProxyVariables({ HTTP_PROXY: proxy.origin() });
  expect(await bench.results(get(direct.origin()))).toMatchObject([{ body: "proxied" }]);
  setProxyVariables({ HTTP_PROXY: proxy.origin(), NO_PROXY: "other.test,127.0.0.1" });
  expect(await bench.results(get(direct.origin()))).toMatchObject([{ body: "direct" }]);
});

test("the proxy is not asked for a name that resolves to a link-local address, even after a redirect", async () => {
  setProxyVariables({ HTTP_PROXY: proxy.origin() });
  for (const url of ["http://link-local.test/", "http://redirect.test/"]) {
    expect(await bench.failure(get(url))).toMatch("link-local address 169.254.7.7");
  }
  expect(tunnels).toEqual(["redirect.test:80"]);
});

test("the time-out holds while a proxy does not answer", async () => {
  setProxyVariables({ HTTP_PROXY: proxy.origin() });
  expect(await bench.failure(get("http://hang.test/", { timeout: 0.3 }))).toMatch(/^TimeoutError/);
});

test("a variable that is no URL is named, without its value", async () => {
  setProxyVariables({ HTTP_PROXY: "kim:pw@proxy" });
  expect(await bench.failure(get(direct.origin()))).toMatch(
    /: HTTP_PROXY must be a URL that begins with http:\/\/ or https:\/\/$/,
  );
});
