import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Client, fetchExchange } from "@urql/core";
import { auditServer } from "graphql-http";
import { type ServeOptions, serve } from "millrace/server";
import { describe, expect, test, vi } from "vitest";
import { workflows } from "../graphql/workflows.js";
import { embedded, scratchPath } from "../support/databases.js";
import { collect, eventually } from "../support/engines.js";
import { useServer } from "./test-server.js";
import { ask, codeOf, dataOf, post, STREAMING, TRANSPORTS } from "./transports.js";

const site = scratchPath();
const consoleDir = join(site, "console");
const server = useServer({ workflows, consoleDir, allowOrigins: ["https://app.test/"] });

/** Unlike `fetch`, this sends any Host and path. */
async function get(path: string, headers: Record<string, string> = {}) {
  const [response] = (await once(request(server.url, { path, headers }).end(), "response")) as [
    IncomingMessage,
  ];
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

describe("a server without keys", () => {
  const query = "{ viewer { role } }";

  test.each(TRANSPORTS)("takes loopback and listed origins, and no other, over %s", async (_, transport) => {
    for (const origin of [
      "http://localhost:5173",
      "http://127.0.0.1",
      "http://[::1]:3000",
      "https://app.test",
    ]) {
      expect((await ask(server.url, { query, headers: { origin } }, transport)).data).toEqual({
        viewer: { role: "ADMIN" },
      });
    }
    for (const origin of [
      "https://elsewhere.test",
      "null",
      "http://localhost.elsewhere.test",
      "http://127.0.0.1.test",
      "http://app.test",
    ]) {
      expect(codeOf(await ask(server.url, { query, headers: { origin } }, transport)), origin).toMatch(
        /FORBIDDEN|403/,
      );
    }
  });

  test("answers only to a loopback Host, on every path and on the upgrade", async () => {
    const upgrade = { connection: "upgrade", upgrade: "websocket" };
    for (const path of ["/graphql?query={__typename}", "/health", "/metrics", "/"]) {
      expect((await get(path, { host: "rebound.test" })).status).toBe(403);
    }
    expect((await get("/graphql", { host: "rebound.test", ...upgrade })).status).toBe(403);
    expect((await get("/health", { host: "localhost:4000" })).status).toBe(200);
  });

  test("sends CORS headers only to the origins that it takes", async () => {
    const allowed = async (origin: string) => {
      const headers = {
        origin,
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization",
      };
      return (await fetch(`${server.url}/graphql`, { method: "OPTIONS", headers })).headers.get(
        "access-control-allow-origin",
      );
    };
    expect([await allowed("https://app.test"), await allowed("https://elsewhere.test")]).toEqual([
      "https://app.test",
      null,
    ]);
  });

  test("runs no mutation that a form or a link could send", async () => {
    const query = 'mutation { start(workflowId: "flaky") { id } }';
    const form = new FormData();
    form.set("operations", JSON.stringify({ query }));
    for (const body of [new URLSearchParams({ query }), form, JSON.stringify({ query })]) {
      expect((await fetch(`${server.url}/graphql`, { method: "POST", body })).status).toBe(415);
    }
    expect((await get(`/graphql?${new URLSearchParams({ query })}`)).status).toBe(405);
    expect(await server.engine.operations.countExecutions({ workflowId: "flaky" })).toBe(0);
  });
});

describe("other tools", () => {
  test("graphql-http's audit finds nothing", async () => {
    const results = await auditServer({ url: `${server.url}/graphql` });
    expect(results.length).toBeGreaterThan(50);
    expect(
      results.flatMap((result) => (result.status === "ok" ? [] : [`${result.name}: ${result.reason}`])),
    ).toEqual([]);
  });

  test("urql starts, reads and subscribes", async () => {
    const client = new Client({
      url: `${server.url}/graphql`,
      exchanges: [fetchExchange],
      fetchSubscriptions: true,
    });
    const { id } = (await client.mutation('mutation { start(workflowId: "echo", input: 5) { id } }', {})).data
      .start;
    const statuses: string[] = [];
    client
      .subscription("subscription ($id: ID!) { execution(id: $id) { status } }", { id })
      .subscribe(({ data }) => statuses.push(data.execution.status));
    await eventually(() => expect(statuses.at(-1)).toBe("SUCCESS"));
    expect((await client.query("query ($id: ID!) { execution(id: $id) { result } }", { id })).data).toEqual({
      execution: { result: 5 },
    });
  });

  test("a client that offers an upgrade to HTTP/2, as Java's does, gets an ordinary answer", async () => {
    const headers = { connection: "Upgrade", upgrade: "h2c", "content-type": "application/json" };
    const sent = request(`${server.url}/graphql`, { method: "POST", headers }).end(
      '{"query":"{ __typename }"}',
    );
    expect(await text((await once(sent, "response"))[0])).toBe('{"data":{"__typename":"Query"}}');
  });

  test("a probe gets the health and Prometheus the metrics", async () => {
    expect(await get("/health")).toMatchObject({ status: 200, body: '{"status":"ok"}' });
    expect((await get("/metrics")).body).toContain("# TYPE millrace_");
  });
});

test("the console is served under a strict policy once it is built, and nothing beside it is", async () => {
  expect(await get("/")).toMatchObject({ status: 404, body: expect.stringContaining("not built") });
  mkdirSync(consoleDir, { recursive: true });
  writeFileSync(join(consoleDir, "index.html"), "<h1>Console</h1>");
  writeFileSync(join(consoleDir, "app.js"), "export {};");
  writeFileSync(join(site, "console-notes.txt"), "private");
  expect(await get("/")).toMatchObject({
    body: "<h1>Console</h1>",
    headers: { "content-security-policy": expect.stringContaining("script-src 'self';") },
  });
  expect((await get("/app.js")).headers["content-type"]).toContain("javascript");
  for (const path of ["/../console-notes.txt", "/%2e%2e/console-notes.txt", "/%00", "/%zz", "/missing.js"]) {
    expect((await get(path)).status, path).toBe(404);
  }
});

describe("a server that cannot start says why, before it touches the database", () => {
  const key = { key: "hunter2", role: "ADMIN" } as const;
  test.each<[string, () => ServeOptions]>([
    ["the port is already in use", () => ({ port: Number(new URL(server.url).port) })],
    ["Cannot listen on 127.0.0.1:70000", () => ({ port: 70_000 })],
    ["Add a key, or listen on 127.0.0.1", () => ({ host: "0.0.0.0" })],
    ["Add a key, or listen on 127.0.0.1", () => ({ host: "::" })],
    ["Add a key, or listen on 127.0.0.1", () => ({ host: "" })],
    ['"*" cannot be an allowed origin', () => ({ allowOrigins: ["*"] })],
    ['"app.test" cannot be an allowed origin', () => ({ allowOrigins: ["app.test"] })],
    ["API key 2 is the same as an earlier one.", () => ({ apiKeys: [key, key] })],
    ["API key 1 must be printable", () => ({ apiKeys: [{ ...key, key: "" }] })],
    ["API key 1 must have one of the roles", () => ({ apiKeys: [{ ...key, role: "ROOT" as never }] })],
    ["maxBodyBytes must be a positive whole number", () => ({ maxBodyBytes: Number.NaN })],
  ])("%s", async (message, options) => {
    const dataDir = scratchPath();
    await expect(serve({ port: 0, dataDir, ...options() })).rejects.toThrow(message);
    expect(existsSync(dataDir)).toBe(false);
  });
});

test("closing tells subscribers, answers long polls, and leaves the port and the work to the next server", async () => {
  const options = { workflows, ...(await embedded.create()) };
  const first = await serve({ port: 0, ...options });
  const { id } = (await dataOf(first.url, { query: 'mutation { startReview(input: { title: "" }) { id } }' }))
    .startReview;
  const polls = vi.spyOn(first.engine.operations, "awaitEnd");
  const polling = post(first.url, { query: `{ execution(id: "${id}") { awaitEnd { id endedAt } } }` });
  const watching = STREAMING.map(([, transport]) =>
    transport(first.url, { query: `subscription { execution(id: "${id}") { id } }` }),
  );
  await Promise.all(watching.map((answers) => answers.next()));
  await eventually(() => expect(polls).toHaveBeenCalled());
  const endings = Promise.all(watching.map((answers) => collect(answers)));

  await first.close();
  expect((await endings).map((answers) => codeOf(answers.at(-1)))).toEqual(["UNAVAILABLE", "UNAVAILABLE"]);
  expect((await (await polling).json()).data.execution.awaitEnd).toEqual({ id, endedAt: null });

  const second = await serve({ port: Number(new URL(first.url).port), ...options });
  const query = `mutation { signal(executionId: "${id}", name: "verdict", data: { note: "" }) { execution { awaitEnd { id status } } } }`;
  expect((await dataOf(second.url, { query })).signal.execution.awaitEnd).toEqual({ id, status: "SUCCESS" });
  await second.close();
});
