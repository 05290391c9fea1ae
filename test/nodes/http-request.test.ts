import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import type { Bench } from "./support/bench.js";
import { type Config, line } from "./support/graph.js";
import { setProxyVariables } from "./support/mock-server.js";
import { SECRET, secretBench } from "./support/secret-bench.js";

const { bench, logs, expectNoSecretIn } = secretBench({ maxMessageBytes: 100_000 });

const keys: unknown[] = [];
const answer: RequestListener = async (request, response) => {
  const { pathname, searchParams } = new URL(`http://test${request.url}`);
  const body = await text(request);
  keys.push(request.headers["idempotency-key"]);
  if (pathname === "/hang") return;
  if (pathname === "/reset") return request.socket.destroy();
  if (pathname === "/loop") return response.writeHead(302, { location: "/loop" }).end();
  response.statusCode = Number(searchParams.get("status") ?? 200);
  if (searchParams.has("to")) response.setHeader("location", `${searchParams.get("to")}`);
  if (pathname === "/text") return response.end("123");
  if (pathname === "/huge") return response.end("x".repeat(100_001));
  response.setHeader("content-type", "application/json");
  const { method, url, headers } = request;
  response.end(JSON.stringify({ method, url, headers, body, keyLength: headers["x-key"]?.length }));
};
const servers = [createServer(answer), createServer(answer)];
const origin = (place = 0) => `http://127.0.0.1:${(servers[place]?.address() as AddressInfo | null)?.port}`;

beforeAll(() => setProxyVariables({}));
beforeAll(() => Promise.all(servers.map((server) => once(server.listen(0, "127.0.0.1"), "listening"))));
afterAll(() => {
  for (const server of servers) server.close().closeAllConnections();
});

describe("HTTP_REQUEST", () => {
  const request = (path: string, config: Config = {}) =>
    line({ node: ["HTTP_REQUEST", { url: origin() + path, ...config }] });
  const replyTo = async (...[shape, input]: Parameters<Bench["run"]>) =>
    (await bench.results(shape, input))[0] as Config;

  test("it emits the response, with a JSON body parsed, and the status as metadata", async () => {
    const [message] = await (await bench.run(request("/?status=201"))).sent("out");
    const payload = {
      status: 201,
      success: true,
      headers: { "content-type": "application/json" },
      body: { method: "GET" },
    };
    expect(message).toMatchObject({ payload, metadata: { status: 201 } });
    expect((await replyTo(request("/text"))).body).toBe("123");
  });

  test("an object goes as JSON and text as it is, with placeholders filled", async () => {
    const config = { method: "POST", headers: { "X-N": "${payload.n}" }, body: { n: "${payload.n}" } };
    expect((await replyTo(request("/", config), { n: 1 })).body).toMatchObject({
      method: "POST",
      headers: { "x-n": "1", "content-type": "application/json" },
      body: '{"n":1}',
    });
    expect(
      (await replyTo(request("/", { method: "PUT", body: "n=${payload.n}" }), { n: "é" })).body.body,
    ).toBe("n=é");
  });

  test("each attempt sends the same Idempotency-Key", async () => {
    keys.length = 0;
    await bench.run(request("/?status=503", { engine: { retry: { maxAttempts: 2, backoffMs: 0 } } }));
    expect(keys).toEqual([expect.stringMatching(/^[\w-]{10,}/), keys[0]]);
  });

  test("message text stays text in a URL or a header", async () => {
    const { body } = await replyTo(request("/a/${payload}?q=${payload}"), "../é?x=1#&");
    expect(body.url).toBe("/a/..%2F%C3%A9%3Fx%3D1%23%26?q=..%2F%C3%A9%3Fx%3D1%23%26");
    expect(await bench.failure(request("/a/${payload}/b"), "..")).toMatch("cannot stand in the path");
    expect(await bench.failure(request("/", { headers: { a: "${payload}" } }), "x\r\nb: y")).toMatch(
      "cannot be sent",
    );
  });

  test("a placeholder at the start gives the URL's base, which must be http or https", async () => {
    expect((await replyTo(request("", { url: "${payload}/b" }), `${origin()}/a`)).body.url).toBe("/a/b");
    expect(await bench.failure(request("", { url: "${payload}" }), "not a URL")).toMatch(
      "not an http or https URL",
    );
  });

  test("a variable that is not set does not let the message choose the host", async () => {
    const shape = request("", { url: "${env.MILLRACE_VAR_UNSET}${payload}" });
    expect(await bench.failure(shape, `${origin()}/a`)).toMatch("is missing");
    const optional = request("", { url: "${env.MILLRACE_VAR_UNSET:-}${payload}" });
    expect(await bench.failure(optional, `${origin()}/a`)).toMatch("not an http or https URL");
  });

  test.each([{}, { id: null }, { id: "" }])("a DELETE of one order is not sent for %j", async (input) => {
    const shape = request("/orders/${payload.id}", { method: "DELETE" });
    expect(await bench.failure(shape, input)).toMatch(/^EvaluationError: \$\{payload.id\} is/);
  });

  test.each([
    ["/?status=404", /^HttpStatusError: GET .* answered 404/, 404],
    ["/reset", /^HttpTransportError/, 0],
    ["/loop", /more than 10 redirects/, 0],
    ["/hang", /^TimeoutError: .* longer than 0.3 s/, 0],
  ])("%s fails under ERROR, and is emitted under CONTINUE", async (path, failure, status) => {
    const timeout = path === "/hang" ? 0.3 : 30;
    expect(await bench.failure(request(path, { timeout }))).toMatch(failure);
    expect(await replyTo(request(path, { timeout, failureMode: "CONTINUE" }))).toMatchObject({
      status,
      success: false,
    });
  });

  test("routeByStatus uses the ports success and failure", async () => {
    const shape = request("/?status=${payload}", {
      failureMode: "CONTINUE",
      routeByStatus: true,
      timeout: 3e7,
    });
    expect([(await bench.routes(shape, 204))[0]?.[0], (await bench.routes(shape, 500))[0]?.[0]]).toEqual([
      "success",
      "failure",
    ]);
  });

  test("a response past the size limit fails", async () => {
    expect(await bench.failure(request("/huge"))).toMatch("larger than the limit");
  });

  test("redirects are followed, but no secret goes to another origin", async () => {
    const config = {
      method: "POST",
      body: "b",
      headers: { "x-key": "decrypted:key", authorization: "a", plain: "p" },
    };
    const near = await replyTo(request("/?status=307&to=/next", config));
    expect(near.body).toMatchObject({ method: "POST", url: "/next", body: "b", keyLength: SECRET.length });
    const far = await replyTo(request(`/?status=303&to=${origin(1)}/`, config));
    expect(far.body).toMatchObject({ method: "GET", body: "", headers: { plain: "p" } });
    expect(
      Object.keys(far.body.headers).filter((name) => /x-key|authorization|content-type/.test(name)),
    ).toEqual([]);
    const inBody = request(`/?status=307&to=${origin(1)}/`, {
      method: "POST",
      body: { key: "decrypted:key" },
    });
    expect(await bench.failure(inBody)).toMatch("another origin");
  });

  test.each([200, 500])("a secret that comes back in a %i response is recorded nowhere", async (status) => {
    const config = { method: "POST", headers: { "x-key": "decrypted:key" }, body: { key: "decrypted:key" } };
    await expectNoSecretIn(await bench.run(request(`/?status=${status}`, config)));
  });

  test("the token inside a secret URL is hidden too, when it comes back without the rest", async () => {
    vi.stubEnv("MILLRACE_SECRET_HOOK", `${origin()}/hooks/s3cret-webhook-token?status=404`);
    await expectNoSecretIn(await bench.run(request("", { url: "decrypted:hook" })));
  });

  test.each([301, 302])("a POST that is answered with %i does not become a GET", async (status) => {
    const path = `/?status=${status}&to=/next`;
    const post = { method: "POST", body: { a: 1 } };
    expect(await bench.failure(request(path, post))).toMatch(
      `answered ${status}, a redirect that is not followed for a POST`,
    );
    expect(await replyTo(request(path, { ...post, failureMode: "CONTINUE" }))).toMatchObject({
      status,
      success: false,
      headers: { location: "/next" },
    });
    expect((await replyTo(request(path, { ...post, method: "PUT" }))).body).toMatchObject({
      method: "PUT",
      url: "/next",
      body: '{"a":1}',
    });
  });

  test("a redirect's address is checked like the first", async () => {
    const to = origin(1).replace("http", "ftp");
    expect(await bench.failure(request(`/?status=302&to=${to}`))).toMatch("not an http or https URL");
  });

  test("a user and password in the URL go as basic authentication", async () => {
    const { body } = await replyTo(request("", { url: origin().replace("//", "//kim:p%40ss@") }));
    expect(body.headers.authorization).toBe(`Basic ${btoa("kim:p@ss")}`);
  });

  test("the response to a failed request is only in the error's stack", async () => {
    const config = {
      method: "POST",
      body: "${payload}",
      url: `${origin().replace("//", "//kim:pw-1234@")}/?status=422`,
    };
    const run = await bench.run(request("", config), "4111-1111");
    expect(await run.failure()).toBe(
      `HttpStatusError: POST ${origin()}/?status=422 answered 422. Its body is in the error's stack`,
    );
    const { error } = await run.summary();
    expect(error?.stack).toContain("4111-1111");
    expect(error?.stack).not.toContain("pw-1234");
    expect(JSON.stringify([{ ...error, stack: null }, logs])).not.toMatch(/4111-1111|pw-1234/);
  });

  test("a transport error does not quote a host that came from the payload", async () => {
    const closed = createServer();
    await once(closed.listen(0, "127.0.0.1"), "listening");
    const host = `127.0.0.1:${(closed.address() as AddressInfo).port}`;
    await once(closed.close(), "close");
    expect(await bench.failure(request("", { url: "${payload}/a" }), `http://${host}`)).toBe(
      "HttpTransportError: GET ${payload}/a failed: ECONNREFUSED",
    );
    expect(await bench.failure(request("", { url: `http://${host}/\${payload}` }), "a")).toMatch(
      `failed: connect ECONNREFUSED ${host}`,
    );
  });

  test("a missing secret fails the message", async () => {
    expect(await bench.failure(request("/", { headers: { a: "decrypted:other" } }))).toMatch(
      "MILLRACE_SECRET_OTHER",
    );
  });
});
