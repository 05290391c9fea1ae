import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import express from "express";
import { createAccessToken, createEngine, createHandler, type Engine, type Handler } from "millrace/server";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { createApi } from "../../examples/embedded/api.js";
import { expressApp } from "../../examples/embedded/express-app.js";
import { fastifyApp } from "../../examples/embedded/fastify-app.js";
import { signIn } from "../../examples/embedded/login.js";
import { route } from "../../examples/embedded/route.js";
import { order } from "../../examples/workflows/order.js";
import { echo } from "../graphql/workflows.js";
import { anyDatabase, withPostgres } from "../support/databases.js";
import { collect, eventually } from "../support/engines.js";
import { ask, codeOf, dataOf, readEvents, STREAMING, TRANSPORTS } from "./transports.js";

const PLACE = 'mutation { startOrder(input: { sku: "A1", quantity: 9 }) { id } }';
const signedIn = (name: string, department: "customer" | "support" = "customer") => ({
  cookie: signIn(name, department),
});

const log: object[] = [];
let engine: Engine;
beforeAll(async () => {
  const logger = { debug() {}, info() {}, warn() {}, error: (fields: object) => void log.push(fields) };
  engine = await createEngine({ workflows: [order, echo], logger, ...(await anyDatabase.create()) });
});
afterAll(() => engine.close());

function request(query: string, headers: Record<string, string> = {}, signal?: AbortSignal) {
  return new Request("https://shop.test/api/workflows", {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify({ query }),
    signal,
  });
}

const answerOf = async (api: Handler, ...sent: Parameters<typeof request>) =>
  (await api.fetch(request(...sent))).json();

describe.each<[string, (api: Handler) => Promise<Server>]>([
  ["Express", async (api) => expressApp(api)],
  [
    "Express, behind its JSON parser",
    async (api) => createServer(express().use(express.json(), api.node)).on("upgrade", api.upgrade),
  ],
  [
    "Fastify",
    async (api) => {
      const app = fastifyApp(api);
      await app.ready();
      return app.server;
    },
  ],
])("in %s", (framework, mount) => {
  let url: string;
  beforeAll(async () => {
    const api = createApi(engine);
    const server = await mount(api);
    await once(server.listen(0, "127.0.0.1"), "listening");
    url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/shop`;
    return async () => {
      await api.close();
      server.close().closeAllConnections();
    };
  });

  test.each(TRANSPORTS)(
    "the application's cookie is the login, and no other site can use it, over %s",
    async (_, transport) => {
      const viewer = (headers: Record<string, string>) =>
        ask(url, { query: "{ viewer { name } }", headers }, transport);
      const kim = signedIn("kim");
      expect((await viewer({ ...kim, origin: new URL(url).origin })).data).toEqual({
        viewer: { name: "kim" },
      });
      expect(codeOf(await viewer({ cookie: "session=guess" }))).toBe("UNAUTHENTICATED");
      for (const origin of ["https://elsewhere.test", "http://localhost:1"]) {
        expect(codeOf(await viewer({ ...kim, origin }))).toMatch(/FORBIDDEN|403/);
      }
    },
  );

  test.each(STREAMING)(
    "a customer follows an order over %s until support approves it",
    async (_, transport) => {
      const headers = signedIn("kim");
      const { id } = (await dataOf(url, { query: PLACE, headers })).startOrder;
      const watching = transport(url, {
        query: `subscription { execution(id: "${id}") { status result } }`,
        headers,
      });
      await watching.next();
      const query = `mutation { signalOrderApproval(executionId: "${id}", data: { by: "Lee" }) { outcome } }`;
      expect(codeOf(await ask(url, { query, headers }))).toBe("FORBIDDEN");
      await dataOf(url, { query, headers: signedIn("lee", "support") });
      expect((await collect(watching)).at(-1)?.data.execution).toMatchObject({
        status: "SUCCESS",
        result: { approvedBy: "Lee" },
      });
    },
  );

  test("a customer finds nobody else's order, by id, in a list or by its idempotency key", async () => {
    const [own, other] = [signedIn(`own-${framework}`), signedIn(`other-${framework}`)];
    const keyed = PLACE.replace("input:", `idempotencyKey: "${framework}", input:`);
    const { id } = (await dataOf(url, { query: keyed, headers: own })).startOrder;
    const query = "{ executions { nodes { id } } approvals { nodes { id } } commands { nodes { by } } }";
    expect((await dataOf(url, { query, headers: own })).executions.nodes).toEqual([{ id }]);
    expect(Object.values(await dataOf(url, { query, headers: other }))).toEqual(Array(3).fill({ nodes: [] }));
    for (const query of [
      `{ execution(id: "${id}") { id } }`,
      `mutation { cancel(executionId: "${id}") { id } }`,
      keyed,
    ]) {
      const answer = await ask(url, { query, headers: other });
      expect(codeOf(answer)).toBe("FORBIDDEN");
      if (query === keyed) expect(JSON.stringify(answer)).not.toContain(id);
    }
  });

  test("a payload comes back exactly", async () => {
    const sent = '{"z":"\\u0000","__proto__":{"a":1}}';
    const query = 'mutation ($input: JSON) { start(workflowId: "echo", input: $input) { input } }';
    const { start } = await dataOf(url, {
      query,
      variables: { input: JSON.parse(sent) },
      headers: signedIn("lee", "support"),
    });
    expect(JSON.stringify(start.input)).toBe(sent);
  });
});

test("a closed handler ends each connection, so that callers who retry do not keep the server open", async () => {
  const api = createApi(engine);
  const server = createServer(api.node);
  await once(server.listen(0, "127.0.0.1"), "listening");
  await api.close();
  const { port } = server.address() as AddressInfo;
  const { status, headers } = await fetch(`http://127.0.0.1:${port}/?query={__typename}`);
  server.close();
  expect([status, headers.get("connection")]).toEqual([503, "close"]);
});

describe("in a fetch-style route", () => {
  test("it gives real responses, streams subscriptions, takes tokens, and ends streams when closed", async () => {
    const api = createApi(engine);
    const { POST } = route(api);
    const placed = await POST(request(PLACE, signedIn("kim")));
    expect(placed).toBeInstanceOf(Response);
    const { id } = (await placed.json()).data.startOrder;
    const { token } = await createAccessToken(engine, { executionId: id });
    const headers = { authorization: `Bearer ${token}`, accept: "text/event-stream" };
    const watching = readEvents(
      await POST(request(`subscription { execution(id: "${id}") { id } }`, headers)),
    );
    expect((await watching.next()).value).toEqual({ data: { execution: { id } } });
    await api.close();
    expect(codeOf((await collect(watching)).at(-1))).toBe("UNAVAILABLE");
    const refused = await POST(request("{ __typename }", signedIn("kim")));
    expect([refused.status, refused.headers.get("connection")]).toEqual([503, "close"]);
  });

  test("a subscription is let go when the framework cancels its body", async () => {
    const watch = vi.spyOn(engine.operations, "watchExecutions");
    const headers = { ...signedIn("kim"), accept: "text/event-stream" };
    const { body } = await createApi(engine).fetch(request("subscription { executions { id } }", headers));
    const reader = (body as ReadableStream).getReader();
    await reader.read();
    await eventually(() => expect(watch).toHaveBeenCalled());
    await reader.cancel();
    await eventually(() => expect(watch.mock.lastCall?.[1]?.aborted).toBe(true));
  });

  test("authorize cannot widen a role, and a token cannot carry more than its maker has", async () => {
    const viewer = createHandler({
      engine,
      authenticate: () => ({ name: "kim", role: "VIEWER" }),
      authorize: () => true,
    });
    expect(codeOf(await answerOf(viewer, PLACE))).toBe("FORBIDDEN");
    const operator = createHandler({
      engine,
      authenticate: () => ({ name: "kim", role: "OPERATOR", stacks: false }),
      authorize: ({ signal }) => signal !== "approval",
    });
    const issue = async (extra: string) =>
      codeOf(
        await answerOf(operator, `mutation { createAccessToken(workflowId: "order", ${extra}) { token } }`),
      );
    expect(await Promise.all(["outputs: true", "stacks: true", 'signals: ["approval"]'].map(issue))).toEqual([
      undefined,
      "FORBIDDEN",
      "FORBIDDEN",
    ]);
  });

  test.each(["authenticate", "authorize"])(
    "an error in %s lets nobody in, and its text reaches neither client nor log",
    async (hook) => {
      const fail = () => {
        throw new Error("postgres://app:hunter2@db\n    at hunter2", { cause: new Error("hunter2") });
      };
      const api = createHandler({
        engine,
        authenticate: () => ({ name: "kim", role: "ADMIN" }),
        [hook]: fail,
      });
      const answer = await answerOf(api, "{ limits { onLimit } }");
      expect(answer.errors[0].extensions).toEqual({ code: "INTERNAL_SERVER_ERROR", status: 500 });
      const entry = log.at(-1) as { reference: string };
      expect(answer.errors[0].message).toContain(entry.reference);
      expect(JSON.stringify(entry)).toContain("embedding.test.ts");
      expect(JSON.stringify([answer, log])).not.toContain("hunter2");
    },
  );

  test("it cannot be made without a login, or with every origin allowed", () => {
    expect(() => createHandler({ engine } as never)).toThrow("needs `authenticate`");
    expect(() => createHandler({ engine, authenticate: () => null, allowOrigins: ["*"] })).toThrow(
      "cannot be an allowed origin",
    );
  });
});

withPostgres((database) => {
  test("an engine that is no worker serves the API while another runs the work and takes its tokens", async () => {
    const options = { workflows: [echo], ...(await database.create()) };
    const web = await createEngine({ ...options, worker: false });
    const api = createHandler({ engine: web, authenticate: () => ({ name: "kim", role: "OPERATOR" }) });
    const started = await answerOf(
      api,
      'mutation { start(workflowId: "echo", input: 7) { id awaitEnd(timeoutMs: 200) { status } } }',
    );
    const { id, awaitEnd } = started.data.start;
    expect(awaitEnd.status).toBe("QUEUED");
    const worker = await createEngine(options);
    const { token } = await createAccessToken(worker, { executionId: id });
    const { data } = await answerOf(
      api,
      `{ viewer { role } execution(id: "${id}") { awaitEnd { result } } }`,
      { authorization: `Bearer ${token}` },
    );
    expect(data).toEqual({ viewer: { role: null }, execution: { awaitEnd: { result: 7 } } });
    await Promise.all([api.close(), web.close(), worker.close()]);
  });
});
