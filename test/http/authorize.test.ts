import { setTimeout as sleep } from "node:timers/promises";
import { createClient, paginate } from "millrace/client";
import { type Caller, createAccessToken, type HandlerOptions } from "millrace/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { waitingIn } from "../graphql/changing.js";
import { review, workflows } from "../graphql/workflows.js";
import { collect, eventually, range, reaches } from "../support/engines.js";
import { mount, useServer } from "./test-server.js";
import { ask, codeOf, dataOf, STREAMING, TRANSPORTS } from "./transports.js";

const server = useServer({ workflows });
const PAGE = "pageInfo { hasNextPage hasPreviousPage startCursor endCursor }";

const ownOnly: HandlerOptions["authorize"] = ({ caller, action, execution }) =>
  action === "list" || action === "start" || execution?.startedBy === caller.name;

/** A handler whose caller has this name, and sees only what was started under it. */
const mountFor = (name: string | null, options: Partial<HandlerOptions> = {}) =>
  mount({
    engine: server.engine,
    authenticate: () => ({ name, role: "OPERATOR" }),
    authorize: ownOnly,
    ...options,
  });

async function waiting(by: string) {
  const { id } = await server.engine.operations.start({ workflowId: "review", input: { title: by }, by });
  const run = server.engine.get(review, id);
  onTestFinished(async () => void (await run.cancel()));
  await reaches(run, "WAITING");
  return run;
}

/** Puts this many hidden rows at the front of the list of executions. */
async function hideRowsInFront(count: number) {
  const { operations } = server.engine;
  const { executions } = operations;
  const template = await (await waiting("stranger")).summary();
  const rows = range(count).map((index) => ({ cursor: `hidden-${index}`, node: template }));
  const spy = vi.spyOn(operations, "executions").mockImplementation(async (query, page = {}) => {
    const from =
      page.after === undefined ? 0 : Number(page.after.match(/^hidden-(\d+)/)?.[1] ?? Number.NaN) + 1;
    if (from < count) return { edges: rows.slice(from, from + (page.first ?? 100)), hasNextPage: true };
    return executions(query, from === count ? { first: page.first } : page);
  });
  onTestFinished(() => spy.mockRestore());
}

describe("rows that authorize hides", () => {
  test.each(["executions", "approvals", "commands"])("leave no trace in any page of %s", async (list) => {
    const url = await mountFor(list);
    for (const by of ["x", list, "x", "x", "x", list, list, "x"]) {
      const { id } = await waiting(by);
      await server.engine.operations.recordCommand({
        command: "cancel",
        by,
        namespace: "default",
        executionId: id,
        details: {},
      });
    }
    const count = list === "commands" ? "" : "totalCount";
    const query = `query ($first: Int, $after: String) { list: ${list}(first: $first, after: $after) { edges { cursor } ${PAGE} ${count} } }`;
    const read = async (first: number, after?: string) =>
      (await dataOf(url, { query, variables: { first, after } })).list;
    const cursors: string[] = (await read(100)).edges.map(({ cursor }: { cursor: string }) => cursor);
    expect(cursors).toHaveLength(3);

    for (const first of range(5)) {
      for (const skipped of range(4)) {
        const shown = cursors.slice(skipped, skipped + first);
        expect(await read(first, cursors[skipped - 1])).toEqual({
          edges: shown.map((cursor) => ({ cursor })),
          pageInfo: {
            hasNextPage: skipped + first < 3,
            hasPreviousPage: skipped > 0,
            startCursor: shown[0] ?? null,
            endCursor: shown.at(-1) ?? null,
          },
          totalCount: count ? 3 : undefined,
        });
      }
    }
  });

  test("are not counted among an execution's children", async () => {
    const { operations } = server.engine;
    const { id } = await operations.awaitEnd((await operations.start({ workflowId: "family" })).id);
    const url = await mountFor("kim", { authorize: ({ workflowId }) => workflowId === "family" });
    const query = `{ execution(id: "${id}") { children { totalCount pageInfo { endCursor } } } }`;
    expect((await dataOf(url, { query })).execution.children).toEqual({
      totalCount: 0,
      pageInfo: { endCursor: null },
    });
  });

  test("cost one request a bounded number of checks, and the client reads on past them", async () => {
    const own = await waiting("patient");
    await hideRowsInFront(51_000);
    let checks = 0;
    const url = await mountFor("patient", { authorize: (asked) => ++checks > 0 && ownOnly(asked) });

    const { executions } = await dataOf(url, {
      query: "{ executions { nodes { id } pageInfo { hasNextPage endCursor } } }",
    });
    expect(executions).toMatchObject({ nodes: [], pageInfo: { hasNextPage: true } });
    expect(checks).toBeLessThan(12_000);
    const { endCursor } = executions.pageInfo;
    expect(
      endCursor + endCursor.split(".").map((part: string) => Buffer.from(part, "base64url")),
    ).not.toContain("hidden");
    expect(
      codeOf(await ask(url, { query: `{ executions(after: "${endCursor}AA") { nodes { id } } }` })),
    ).toBe("BAD_INPUT");
    expect(codeOf(await ask(url, { query: "{ executions { totalCount } }" }))).toBe("TOO_LARGE");
    expect(await collect(paginate(createClient({ url }).executions))).toMatchObject([{ id: own.id }]);
  });

  test.each(STREAMING)(
    "neither wake nor fill a subscription to approvals, over %s",
    async (name, transport) => {
      const query =
        "subscription { approvals(first: 1) { totalCount nodes { executionId } pageInfo { hasNextPage } } }";
      const stream = transport(await mountFor(name), { query });
      const next = async () => (await stream.next()).value?.data.approvals;
      expect(await next()).toEqual({ totalCount: 0, nodes: [], pageInfo: { hasNextPage: false } });
      await waiting("x");
      await waiting("x");
      const { id } = await waiting(name);
      expect(await next()).toEqual({
        totalCount: 1,
        nodes: [{ executionId: id }],
        pageInfo: { hasNextPage: false },
      });
      await stream.return();
    },
  );

  test("do not keep a subscriber from a wait behind a thousand of them", async () => {
    const { operations } = server.engine;
    const crowd = await Promise.all(
      range(1001).map(() => operations.start({ workflowId: "review", input: { title: "" } })),
    );
    onTestFinished(async () => void (await Promise.all(crowd.map(({ id }) => operations.cancel(id)))));
    await eventually(async () => expect(await operations.countApprovals({})).toBe(1001));
    const pages = createClient({ url: await mountFor("last") }).watchApprovals();
    expect((await pages.next()).value).toEqual({ edges: [], hasNextPage: false });
    const { id } = await waiting("last");
    expect((await pages.next()).value?.edges).toMatchObject([{ node: { executionId: id } }]);
    await pages.return();
  });
});

test("pages of events are full for a caller who may not see messages", async () => {
  const { operations } = server.engine;
  const { id } = await operations.awaitEnd(
    (await operations.start({ workflowId: "spread", input: { count: 20 } })).id,
  );
  const { token } = await createAccessToken(server.engine, { executionId: id });
  const run = createClient({ url: `${server.url}/graphql`, key: token }).get(id);
  const all = (await run.history()).edges;
  for (const [index, edge] of all.entries())
    expect((await run.history({ first: 1, after: all[index - 1]?.cursor })).edges).toEqual([edge]);
});

test("with authorize, an idempotency key never gives a caller without a name someone else's execution", async () => {
  const idempotencyKey = "cart";
  const other = await server.engine.operations.start({ workflowId: "echo", idempotencyKey });
  const client = createClient({ url: await mountFor(null, { authorize: ownOnly }) });
  const start = async () => (await client.start("echo", {}, { idempotencyKey })).id;
  expect(await start()).not.toBe(other.id);
  expect(await start()).toBe(await start());
});

describe("a subscription", () => {
  const kim: Caller = { name: "kim", role: "OPERATOR" };

  describe.each(STREAMING)("over %s", (_, transport) => {
    test.each<[string, () => Caller | null, boolean, string]>([
      ["a logout", () => null, true, "UNAUTHENTICATED"],
      ["the loss of a right", () => ({ ...kim, outputs: false }), true, "UNAUTHENTICATED"],
      ["a refusal by authorize", () => kim, false, "FORBIDDEN"],
      ["an error in authenticate", () => JSON.parse("{"), true, "INTERNAL_SERVER_ERROR"],
    ])("sends nothing that happens after %s, and others go on", async (_, later, laterVerdict, code) => {
      const run = await waiting("kim");
      let hasChanged = false;
      const url = await mountFor("kim", {
        authenticate: ({ headers }) =>
          headers.has("x-other") ? { ...kim, name: "lee" } : hasChanged ? later() : kim,
        authorize: ({ caller }) => caller.name === "lee" || !hasChanged || laterVerdict,
      });
      const query = `subscription { execution(id: "${run.id}") { status } }`;
      const [own, other] = [
        transport(url, { query }),
        transport(url, { query, headers: { "x-other": "1" } }),
      ];
      await Promise.all([own.next(), other.next()]);
      hasChanged = true;
      await run.cancel();
      expect((await collect(own)).map(codeOf)).toEqual([code]);
      expect((await collect(other)).at(-1)?.data.execution.status).toBe("CANCELLED");
    });
  });

  test("ends after a logout even if nothing happens", async () => {
    const run = await waiting("kim");
    const authenticate = vi.fn((): Caller | null => kim);
    const client = createClient({ url: await mountFor("kim", { authenticate }) });
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => void vi.useRealTimers());
    const states = client.get(run.id).watch();
    await states.next();
    authenticate.mockReturnValue(null);
    vi.advanceTimersByTime(15_000);
    await expect(states.next()).rejects.toMatchObject({ code: "UNAUTHENTICATED" });
  });

  test("goes on when the client has a newer cookie than its socket", async () => {
    const run = await waiting("kim");
    let cookie = "session=1";
    const url = await mountFor("kim", {
      authenticate: ({ headers }) => (headers.get("cookie") === cookie ? kim : null),
    });
    class WithCookie extends WebSocket {
      constructor(address: string, protocol: string) {
        super(address, protocol, { headers: { cookie } });
      }
    }
    const states = createClient({ url, webSocket: WithCookie }).get(run.id).watch();
    await states.next();
    cookie = "session=2";
    await run.cancel();
    expect((await collect(states)).at(-1)?.status).toBe("CANCELLED");
  });

  test("cannot be replaced by a long awaitEnd to outlast a logout", async () => {
    const run = await waiting("kim");
    const authenticate = vi.fn((): Caller | null => null).mockReturnValueOnce(kim);
    const awaitEnd = vi.spyOn(server.engine.operations, "awaitEnd");
    onTestFinished(() => awaitEnd.mockRestore());
    const answer = ask(await mountFor("kim", { authenticate }), {
      query: `{ execution(id: "${run.id}") { awaitEnd { status } } }`,
    });
    await eventually(() => expect(awaitEnd).toHaveBeenCalled());
    await sleep(1100);
    await run.cancel();
    expect(codeOf(await answer)).toBe("UNAUTHENTICATED");
  });
});

describe("a faulty callback", () => {
  test.each(["no", 1, {}, Promise.resolve("false")])(
    "denies when authorize returns %o, and is logged",
    async (verdict) => {
      const url = await mountFor("kim", { authorize: () => verdict as never });
      for (const [, transport] of TRANSPORTS) {
        server.log.length = 0;
        expect(codeOf(await ask(url, { query: "{ limits { onLimit } }" }, transport))).toBe("FORBIDDEN");
        expect(server.log).toEqual([expect.stringContaining("authorize must return true or false")]);
      }
    },
  );

  test.each(STREAMING)("hides only the row for which authorize throws, over %s", async (name, transport) => {
    const by = `thrower over ${name}`;
    const url = await mountFor(by, {
      authorize: (asked) =>
        asked.execution?.startedBy === "odd" ? Promise.reject("hunter2") : ownOnly(asked),
    });
    const stream = transport(url, { query: "subscription { approvals { nodes { executionId } } }" });
    await stream.next();
    await Promise.all([waiting("odd"), waiting("odd")]);
    const { id } = await waiting(by);
    expect((await stream.next()).value).toEqual({ data: { approvals: { nodes: [{ executionId: id }] } } });
    await stream.return();

    server.log.length = 0;
    expect((await dataOf(url, { query: "{ executions { nodes { id } } }" })).executions.nodes).toEqual([
      { id },
    ]);
    expect(server.log).toEqual([expect.stringContaining("authorize threw an error")]);
    expect(server.log.join()).not.toContain("hunter2");
  });

  test("ends one subscription, and not the socket that carries it", async () => {
    const [failing, sound] = [await waiting("kim"), await waiting("kim")];
    const url = await mountFor("kim", {
      authorize: ({ execution }) =>
        execution?.id !== failing.id || execution.status === "WAITING" || JSON.parse("{"),
    });
    const onConnectionChange = vi.fn();
    const client = createClient({ url, webSocket: WebSocket, onConnectionChange });
    const [first, second] = [client.get(failing.id).watch(), client.get(sound.id).watch()];
    await Promise.all([first.next(), second.next()]);
    await failing.cancel();
    await expect(collect(first)).rejects.toMatchObject({ name: "ServerError" });
    await sound.cancel();
    expect((await collect(second)).at(-1)?.status).toBe("CANCELLED");
    expect(onConnectionChange).not.toHaveBeenCalled();
  });

  test.each([
    true,
    { name: "kim", role: "admin" },
    { name: "kim", role: "ADMIN", namespaces: "not-default" },
  ])("refuses the request when authenticate returns %o, and says why in the log", async (caller) => {
    const url = await mountFor("kim", { authenticate: () => caller as never, authorize: undefined });
    expect(codeOf(await ask(url, { query: "{ viewer { name } }" }))).toBe("UNAUTHENTICATED");
    expect(server.log.at(-1)).toContain("authenticate returned a caller whose");
  });

  test("hides outputs and stacks when authenticate sets them to null", async () => {
    const url = await mountFor("kim", {
      authenticate: () => ({ name: "kim", role: "VIEWER", outputs: null, stacks: null }) as never,
    });
    expect((await dataOf(url, { query: "{ viewer { outputs stacks } }" })).viewer).toEqual({
      outputs: false,
      stacks: false,
    });
  });

  test("is logged when it is GraphiQL's page that called it", async () => {
    const url = await mountFor("kim", { authenticate: () => JSON.parse("{") });
    server.log.length = 0;
    expect((await fetch(url, { headers: { accept: "text/html" } })).status).toBe(200);
    expect(server.log).toEqual([expect.stringContaining("SyntaxError")]);
  });
});

test("checkDeploy and removeWorkflow ask authorize, and stored inputs go only to those who may read them", async () => {
  const { run, stricter } = await waitingIn(server, "checked", "shop");
  onTestFinished(async () => void (await run.cancel()));
  const workflows = [
    { namespace: "shop", definition: stricter.definition, inputSchema: {}, signalSchemas: {} },
  ];
  const adminWithout = async (denied: string, outputs = true) =>
    createClient({
      url: `${await mountFor("Kim", {
        authenticate: () => ({ role: "ADMIN", outputs }),
        authorize: ({ action, namespace }) => action !== denied || namespace !== "shop",
      })}/graphql`,
    });
  const forbidden = { code: "FORBIDDEN", message: expect.not.stringContaining(run.id) };

  const { unchecked } = await (await adminWithout("nothing")).checkDeploy(workflows);
  expect(unchecked).toMatchObject([{ values: { input: { sent: { sku: "A1" } } } }]);
  const inDefault = { ...workflows[0], namespace: "default" } as (typeof workflows)[number];
  for (const denied of ["deploy", "list", "read"])
    await expect((await adminWithout(denied)).checkDeploy([inDefault, ...workflows])).rejects.toMatchObject(
      forbidden,
    );
  await expect((await adminWithout("nothing", false)).checkDeploy(workflows)).rejects.toMatchObject(
    forbidden,
  );
  for (const denied of ["deploy", "removeWorkflow"])
    await expect((await adminWithout(denied)).removeWorkflow("shop/checked")).rejects.toMatchObject(
      forbidden,
    );
});
