import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { setTimeout as pause } from "node:timers/promises";
import { getIntrospectionQuery } from "graphql";
import { afterEach, describe, expect, test, vi } from "vitest";
import WebSocket from "ws";
import { parseWithinLimit } from "../../server/http/operation-limits.js";
import { RequestMemory } from "../../server/http/request-memory.js";
import { workflows } from "../graphql/workflows.js";
import { eventually } from "../support/engines.js";
import { useServer } from "./test-server.js";
import { ask, codeOf, dataOf, post, STREAMING, socketUrl, TRANSPORTS } from "./transports.js";

const maxBodyBytes = 100_000;
const server = useServer({ workflows, maxBodyBytes });
afterEach(() => void vi.restoreAllMocks());

const start = async (workflowId: string, input: unknown) =>
  (await server.engine.operations.start({ workflowId, input })).id;

async function openSocket() {
  const socket = new WebSocket(socketUrl(server.url), "graphql-transport-ws");
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "connection_init" }));
  await once(socket, "message");
  let operations = 0;
  const subscribe = (query: string) =>
    socket.send(JSON.stringify({ type: "subscribe", id: String(++operations), payload: { query } }));
  return { socket, subscribe };
}

/** The count, once it has begun to rise and then stopped. */
async function plateau(count: () => number) {
  for (let last = 0; ; last = count()) {
    await pause(300);
    if (last > 0 && count() === last) return last;
  }
}

describe.each(TRANSPORTS)("over %s", (name, transport) => {
  const outcome = async (query: string, variables?: Record<string, unknown>) => {
    const answer = await ask(server.url, { query, variables }, transport);
    return answer.errors ? `${codeOf(answer)}: ${answer.errors[0]?.message}` : "answered";
  };

  test("depth is limited, through fragments too", async () => {
    const nested = (depth: number) => `${"parent { ".repeat(depth - 2)} id ${"}".repeat(depth - 2)}`;
    const query = (depth: number) =>
      `{ execution(id: "none") { ...Deep } } fragment Deep on Execution { ${nested(depth)} }`;
    expect(await outcome(query(15))).toBe("answered");
    expect(await outcome(query(16))).toMatch(/^TOO_LARGE.*15 levels/);
    expect(await outcome(getIntrospectionQuery())).toBe("answered");
  });

  test("aliases are limited", async () => {
    const query = (count: number) =>
      `{ ${Array.from({ length: count }, (_, index) => `a${index}: __typename`).join(" ")} }`;
    expect(await outcome(query(100))).toBe("answered");
    expect(await outcome(query(101))).toMatch(/^TOO_LARGE.*100 aliases/);
    expect(await outcome(`{ ${"a".repeat(64)}: __typename }`)).toBe("answered");
    expect(await outcome(`{ ${"a".repeat(65)}: __typename }`)).toMatch(/^TOO_LARGE.*64 characters/);
  });

  test("tokens are limited", async () => {
    const query = (tokens: number) =>
      `{ validateWorkflow(definition: [${"1 ".repeat(tokens - 12)}]) { message } }`;
    expect(await outcome(query(2_000))).toBe("answered");
    expect(await outcome(query(2_001))).toMatch(/^TOO_LARGE.*2000 tokens/);
  });

  test("lines are limited", async () => {
    const query = (lines: number) => `${"#\n".repeat(lines - 1)}{ __typename }`;
    expect(await outcome(query(10_000))).toBe("answered");
    expect(await outcome(query(10_001))).toMatch(/^TOO_LARGE.*10000 lines/);
  });

  test("a large part of a variable that does not fit its type is not quoted", async () => {
    const query = "query ($filter: ExecutionFilter) { executions(filter: $filter) { totalCount } }";
    const long = "x".repeat(20_000);
    for (const filter of [{ [long]: 1 }, { status: [long] }, { namespace: { long } }])
      expect(await outcome(query, { filter })).toMatch(/^BAD_INPUT.*"\$filter".*limit of 1000 characters/);
    expect(await outcome(query, { filter: { namespace: long } })).toBe("answered");
  });

  test("a request's memory is given back, however it ends", async () => {
    const { open } = RequestMemory.prototype;
    const unreleased = new Set<object>();
    const opened = vi.spyOn(RequestMemory.prototype, "open").mockImplementation(function (
      this: RequestMemory,
    ) {
      const share = open.call(this);
      unreleased.add(share);
      const release = () => {
        unreleased.delete(share);
        share.release();
      };
      return { ...share, release };
    });
    const id = await start("review", { title: "" });
    // A subscription that is answered as plain HTTP has no first result to wait for.
    const followed = name === "HTTP" ? ["none"] : [id, "none"];
    const subscriptions = followed.map((each) => `subscription { execution(id: "${each}") { id } }`);
    for (const query of ["{ __typename }", "{", ...subscriptions]) await outcome(query).catch(() => {});
    expect(opened).toHaveBeenCalled();
    await eventually(() => expect(unreleased.size).toBe(0));
  });

  test("size is limited", async () => {
    const query = "query ($id: ID!) { execution(id: $id) { id } }";
    expect(await outcome(query, { id: "x".repeat(maxBodyBytes - 200) })).toBe("answered");
    expect(await outcome(query, { id: "x".repeat(maxBodyBytes) })).toMatch(/^TOO_LARGE/);
  });
});

test("an operation's length is limited, whatever the limit on a request", () => {
  const query = (length: number) => "{ __typename }".padEnd(length);
  expect(parseWithinLimit(query(2 ** 20)).definitions).toHaveLength(1);
  expect(() => parseWithinLimit(query(2 ** 20 + 1))).toThrow("1048576 characters");
});

test("a socket takes only a small message before it is authenticated", async () => {
  const socket = new WebSocket(socketUrl(server.url), "graphql-transport-ws");
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "connection_init", payload: { padding: "x".repeat(2 ** 16) } }));
  const [code, reason] = await Promise.race([once(socket, "close"), once(socket, "message")]);
  expect([code, String(reason)]).toEqual([1009, expect.stringContaining("65536 bytes")]);
});

test("a body of no stated length is refused once it passes the limit, though it never ends", async () => {
  const sending = request(`${server.url}/graphql`, {
    method: "POST",
    headers: { "content-type": "application/json" },
  });
  sending.on("error", () => {}).write(" ".repeat(maxBodyBytes + 1));
  const [response] = (await once(sending, "response")) as [IncomingMessage];
  expect(response.statusCode).toBe(413);
  sending.destroy();
});

test("nested lists cannot multiply into an answer of any size", async () => {
  const id = await start("spread", { count: 1_100 });
  await server.engine.operations.awaitEnd(id);
  const pages = Array.from({ length: 99 }, (_, index) => `a${index}: results(first: 1000) { ...End }`).join(
    " ",
  );
  const query = (more: string) =>
    `{ execution(id: "${id}") { ${pages} ${more} } } fragment End on MessageConnection { pageInfo { hasNextPage } }`;
  expect(codeOf(await ask(server.url, { query: query("") }))).toBeUndefined();
  const more = "results(first: 1000) { ...End } events { pageInfo { hasNextPage } }";
  expect((await ask(server.url, { query: query(more) })).errors?.[0]?.message).toContain("100000 items");
});

describe("large payloads cannot multiply into an answer of any size", () => {
  const aliased = (count: number, field: string) =>
    Array.from({ length: count }, (_, index) => `a${index}: ${field}`).join(" ");
  const refusalOf = async (query: string) => (await ask(server.url, { query })).errors?.[0]?.message;

  test("by being read, even if they are not selected, and the reads stop at the limit", async () => {
    const id = await start("review", { title: "x".repeat(8 * 2 ** 20) });
    await eventually(async () => expect(await server.engine.operations.waits(id)).toHaveLength(1));
    const query = (count: number) =>
      `{ execution(id: "${id}") { waits { ${aliased(count, "message { id }")} } } }`;
    expect(await refusalOf(query(16))).toBeUndefined();
    const reads = vi.spyOn(server.engine.operations, "heldMessage");
    expect(await refusalOf(query(100))).toContain("128 MiB");
    expect(reads.mock.calls.length).toBeLessThan(25);
  });

  test("by being written under many names", async () => {
    const id = await start("review", { title: "x".repeat(2 ** 21) });
    await eventually(async () => expect(await server.engine.operations.waits(id)).toHaveLength(1));
    const message = `message { ${aliased(70, "payload")} }`;
    expect(await refusalOf(`{ execution(id: "${id}") { waits { ${message} } } }`)).toContain("128 MiB");
  });
});

describe("a subscriber who stops reading", () => {
  const count = 400;
  const query = (id: string) =>
    `subscription { events(executionId: "${id}") { ... on MessageEmitted { message { payload } } } }`;

  test.each<[string, (query: string) => Promise<() => Promise<unknown>>]>([
    [
      "SSE",
      async (query) => {
        const response = await post(server.url, { query, headers: { accept: "text/event-stream" } });
        return () => response.arrayBuffer();
      },
    ],
    [
      "WebSocket",
      async (query) => {
        const { socket, subscribe } = await openSocket();
        subscribe(query);
        socket.pause();
        return () => {
          socket
            .on("message", (message: Buffer) => message.includes('"complete"') && socket.close())
            .resume();
          return once(socket, "close");
        };
      },
    ],
  ])(
    "over %s holds up nothing, is sent no more than the network holds, and later gets it all",
    async (_, subscribe) => {
      const { operations } = server.engine;
      const { events } = operations;
      let pulled = 0;
      vi.spyOn(operations, "events").mockImplementation(async function* (...asked) {
        for await (const event of events.apply(operations, asked)) {
          if (event.type === "MessageEmitted" && event.nodeId === "each") pulled++;
          yield event;
        }
      });
      const id = await start("spread", { count, padding: 50_000 });
      const readOn = await subscribe(query(id));
      expect((await operations.awaitEnd(id)).status).toBe("SUCCESS");
      expect(await plateau(() => pulled)).toBeLessThan(count * 0.75);
      await readOn();
      expect(pulled).toBe(count);
    },
  );

  test("but goes on asking is no longer read from", async () => {
    const id = await start("spread", { count: 10, padding: 100_000 });
    await server.engine.operations.awaitEnd(id);
    const reads = vi.spyOn(server.engine.operations, "output");
    const { socket, subscribe } = await openSocket();
    socket.pause();
    const askMany = (times: number) => {
      for (let asked = 0; asked < times; asked++)
        subscribe(`{ execution(id: "${id}") { results { nodes { payload } } } }`);
    };
    askMany(20);
    await plateau(() => reads.mock.calls.length);
    await eventually(() =>
      expect(reads.mock.settledResults.filter(({ type }) => type === "fulfilled")).toHaveLength(20),
    );
    await pause(100);
    askMany(20);
    expect(await plateau(() => reads.mock.calls.length)).toBe(20);
    socket.terminate();
  });
});

describe("a caller who leaves", () => {
  test.each(STREAMING)("a quiet subscription over %s is let go at once", async (_, transport) => {
    const watch = vi.spyOn(server.engine.operations, "watchExecution");
    const id = await start("review", { title: "" });
    await ask(server.url, { query: `subscription { execution(id: "${id}") { id } }` }, transport);
    await eventually(() => expect(watch.mock.lastCall?.[1]?.aborted).toBe(true));
  });

  test("a long poll is let go at once", async () => {
    const poll = vi.spyOn(server.engine.operations, "awaitEnd");
    const leaving = new AbortController();
    const query = 'mutation { startReview(input: { title: "" }) { awaitEnd(timeoutMs: 600000) { id } } }';
    post(server.url, { query }, leaving.signal).catch(() => {});
    await eventually(() => expect(poll).toHaveBeenCalled());
    leaving.abort();
    await eventually(() => expect(poll.mock.lastCall?.[1]?.aborted).toBe(true));
  });
});

test("a socket carries a limited number of operations, and a broken message closes only that socket", async () => {
  const id = await start("review", { title: "" });
  const { socket, subscribe } = await openSocket();
  for (let count = 0; count <= 2_000; count++) subscribe(`{ execution(id: "${id}") { awaitEnd { id } } }`);
  const [message] = await once(socket, "message");
  expect(JSON.parse(message)).toMatchObject({
    id: "2001",
    payload: [{ extensions: { code: "LIMIT_REACHED" } }],
  });
  socket.send("not JSON");
  expect((await once(socket, "close"))[0]).toBe(4400);
  expect(await dataOf(server.url, { query: "{ __typename }" })).toEqual({ __typename: "Query" });
});
