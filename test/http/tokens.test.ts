import { createHash } from "node:crypto";
import { SignJWT } from "jose";
import { createClient } from "millrace/client";
import { type ApiKey, createAccessToken, createEngine, serve } from "millrace/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { review } from "../graphql/workflows.js";
import { embedded, query, withPostgres } from "../support/databases.js";
import { collect, reaches } from "../support/engines.js";
import { mount, useServer } from "./test-server.js";
import { ask, codeOf, dataOf, post, STREAMING, TRANSPORTS } from "./transports.js";

const billing: ApiKey = { key: "key-billing", role: "OPERATOR", name: "billing" };
const grant = { workflowId: "review", signals: ["verdict"] };
const VIEWER = "{ viewer { name } }";

async function makeToken(url: string, key?: string, target = 'workflowId: "review", subject: "kim"') {
  const query = `mutation { createAccessToken(${target}, signals: ["verdict"]) { token } }`;
  return (await dataOf(url, { query, key })).createAccessToken.token as string;
}

async function start(url: string, key: string, idempotencyKey?: string) {
  const query = `mutation ($idempotencyKey: String) {
    startReview(input: { title: "" }, idempotencyKey: $idempotencyKey) { id startedBy } }`;
  return (await dataOf(url, { query, key, variables: { idempotencyKey } })).startReview;
}

const read = async (url: string, key: string, id: string) =>
  codeOf(await ask(url, { query: `{ execution(id: "${id}") { id } }`, key }));

const signal = (url: string, key: string, id: string, more = "") =>
  ask(url, {
    key,
    query: `mutation { signal(name: "verdict", executionId: "${id}", data: { note: "" } ${more}) { outcome } }`,
  });

async function serveUntilEnd(location: object, apiKeys: ApiKey[]) {
  const server = await serve({ port: 0, workflows: [review], ...location, apiKeys });
  onTestFinished(() => server.close());
  return server;
}

describe("a token's holder", () => {
  const server = useServer({ workflows: [review], apiKeys: [billing] });
  const inProcess = async (subject: string) =>
    (await createAccessToken(server.engine, { ...grant, subject })).token;

  test("reads and signals nothing that another caller of the same name started", async () => {
    const { url, engine } = server;
    const login = await mount({ engine, authenticate: () => ({ name: "billing", role: "OPERATOR" }) });
    const tokens = [
      await makeToken(url, billing.key),
      await makeToken(login),
      await inProcess("kim via billing"),
      await inProcess("billing"),
      await inProcess("schedule"),
    ];
    const started = [
      ...(await Promise.all(tokens.map((token) => start(url, token, "same")))),
      await start(url, billing.key, "same"),
      await engine.operations.start({ workflowId: "review", input: { title: "" }, by: "schedule" }),
    ];
    expect(started.map(({ startedBy }) => startedBy)).toEqual([
      ...Array(3).fill("kim via billing"),
      "billing",
      "schedule",
      "billing",
      "schedule",
    ]);
    for (const [holder, token] of tokens.entries()) {
      for (const [starter, { id }] of started.entries()) {
        const expected = holder === starter ? undefined : "FORBIDDEN";
        expect([await read(url, token, id), codeOf(await signal(url, token, id))]).toEqual([
          expected,
          expected,
        ]);
      }
    }
  });

  test("has start keys that nobody else can compute", async () => {
    const guess = createHash("sha256").update('["lee","cart"]').digest("base64url");
    const planted = await start(server.url, billing.key, guess);
    expect((await start(server.url, await inProcess("lee"), "cart")).id).not.toBe(planted.id);
  });

  test.each(["idempotencyKey", "requestId"])(
    "cannot use up the key of someone else's signal with its %s",
    async (name) => {
      const token = await inProcess(name);
      const { id } = await start(server.url, token);
      await signal(server.url, token, id, `${name}: "payment-81"`);
      await server.engine.operations.awaitEnd(id);
      expect(codeOf(await signal(server.url, billing.key, id, 'idempotencyKey: "payment-81"'))).toBe(
        "NOT_WAITING",
      );
    },
  );

  test("can repeat a signal after its token for that execution was renewed", async () => {
    const { id } = await start(server.url, billing.key);
    const send = async () =>
      signal(
        server.url,
        await makeToken(server.url, billing.key, `executionId: "${id}"`),
        id,
        'idempotencyKey: "click"',
      );
    const first = await send();
    await server.engine.operations.awaitEnd(id);
    expect([first.errors, await send()]).toEqual([undefined, first]);
  });

  test("cannot have a blank subject, which every user without an id would share", async () => {
    const query = 'mutation { createAccessToken(workflowId: "review", subject: "") { token } }';
    expect(codeOf(await ask(server.url, { query, key: billing.key }))).toBe("BAD_INPUT");
  });

  test("has no longer than the session that made the token", async () => {
    const expiresAt = new Date(Math.ceil(Date.now() / 1000) * 1000 + 60_000);
    const url = await mount({
      engine: server.engine,
      authenticate: () => ({ name: "kim", role: "OPERATOR", expiresAt }),
    });
    const { viewer } = await dataOf(url, { query: "{ viewer { expiresAt } }", key: await makeToken(url) });
    expect(viewer.expiresAt).toBe(expiresAt.toISOString());
  });
});

test("a token ends when its key is removed, replaced or loses the right, and not before", async () => {
  const location = await embedded.create();
  const keyOf = (name: string): ApiKey => ({ key: `key-${name}`, role: "OPERATOR", name });
  const keys = ["kept", "removed", "replaced", "demoted", "confined"].map(keyOf);
  const unnamed = (key: string): ApiKey => ({ key, role: "OPERATOR" });
  const open = await serveUntilEnd(location, []);
  const keyless = await makeToken(open.url);
  await open.close();

  const before = await serveUntilEnd(location, [unnamed("first"), unnamed("second"), ...keys]);
  const tokens = await Promise.all(keys.map(({ key }) => makeToken(before.url, key)));
  const ofReplaced = await start(before.url, tokens[2] as string);
  const ofFirst = await start(before.url, await makeToken(before.url, "first"));
  await before.close();

  const { url } = await serveUntilEnd(location, [
    unnamed("second"),
    keyOf("kept"),
    { ...keyOf("replaced"), key: "key-new" },
    { ...keyOf("demoted"), role: "VIEWER" },
    { ...keyOf("confined"), namespaces: ["other"] },
  ]);
  for (const [, transport] of TRANSPORTS) {
    const answers = await Promise.all(
      [...tokens, keyless].map((key) => ask(url, { query: VIEWER, key }, transport)),
    );
    expect(answers.map(codeOf)).toEqual([undefined, ...Array(5).fill("UNAUTHENTICATED")]);
  }
  expect(await read(url, await makeToken(url, "key-new"), ofReplaced.id)).toBeUndefined();
  // "second" has taken over the name operator-1.
  expect(await read(url, await makeToken(url, "second"), ofFirst.id)).toBe("FORBIDDEN");
});

withPostgres((database) => {
  test("other servers and handlers take a token for as long as some server has its key", async () => {
    const location = await database.create();
    const maker = await serveUntilEnd(location, [billing]);
    const other = await serveUntilEnd(location, [{ key: "key-other", role: "ADMIN" }]);
    const engine = await createEngine({ workflows: [review], worker: false, ...location });
    onTestFinished(() => engine.close());
    const urls = [other.url, await mount({ engine, authenticate: () => null })];
    const key = await makeToken(maker.url, billing.key);
    const run = engine.get(review, (await start(other.url, key)).id);
    await reaches(run, "WAITING");
    const query = `subscription { execution(id: "${run.id}") { status } }`;
    const streams = urls.flatMap((url) => STREAMING.map(([, transport]) => transport(url, { query, key })));
    for (const stream of streams) expect((await stream.next()).value?.data.execution.status).toBe("WAITING");

    await maker.close();
    await run.cancel();
    for (const stream of streams) expect((await collect(stream)).map(codeOf)).toEqual(["UNAUTHENTICATED"]);
    for (const url of urls) expect(await read(url, key, run.id)).toBe("UNAUTHENTICATED");
  });
});

describe("a server without keys", () => {
  const server = useServer({});

  test.each([
    ["x-forwarded-for", "203.0.113.7", 403],
    ["x-forwarded-for", "127.0.0.1, 2001:db8::1", 403],
    ["forwarded", 'proto=https;for="[2001:db8::1]:4711"', 403],
    ["x-forwarded-for", "::ffff:127.0.0.1, ::1", 200],
    ["forwarded", "for=127.0.0.1", 200],
  ])("answers a proxy's %s: %s with %i", async (name, value, status) => {
    expect((await post(server.url, { query: VIEWER, headers: { [name]: value } })).status).toBe(status);
  });
});

withPostgres((database) => {
  test("an execution from stored format 1 is covered only by a token that names its id", async () => {
    const location = await database.create();
    const { url, engine } = await serveUntilEnd(location, [billing]);
    for (const by of ["kim", "kim via billing", "billing", "removed-key", "schedule"]) {
      const { id } = await engine.operations.start({ workflowId: "review", input: { title: "" }, by });
      await query(
        location.databaseUrl,
        `update millrace.executions set token_subject = '""' where id = '${id}'`,
      );
      const tokens = [
        (await createAccessToken(engine, { ...grant, subject: by })).token,
        await makeToken(url, billing.key),
        await makeToken(url, billing.key, `executionId: "${id}"`),
      ];
      const outcomes = [];
      for (const token of tokens)
        outcomes.push([await read(url, token, id), codeOf(await signal(url, token, id))]);
      expect(outcomes, by).toEqual([
        ["FORBIDDEN", "FORBIDDEN"],
        ["FORBIDDEN", "FORBIDDEN"],
        [undefined, undefined],
      ]);
    }
  });
});

describe("a token from release 0.1.0", () => {
  const server = useServer({ workflows: [review], apiKeys: [billing] });
  const claims = { ...grant, namespace: "default", sub: "kim via billing", outputs: false, stacks: false };
  const oldToken = async () => {
    const jwt = new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).setExpirationTime("1h");
    return `mrt_${await jwt.sign(await server.engine.secret())}`;
  };

  test.each(TRANSPORTS)("is refused over %s", async (_, transport) => {
    const answer = await ask(server.url, { query: VIEWER, key: await oldToken() }, transport);
    expect(codeOf(answer)).toBe("UNAUTHENTICATED");
  });

  test("is renewed by the client, so that later tokens cover what it starts", async () => {
    const tokens = [await oldToken(), await makeToken(server.url, billing.key)];
    const client = createClient({ url: `${server.url}/graphql`, key: () => tokens.shift() as string });
    const { id } = await client.start("review", { title: "" });
    expect(await read(server.url, await makeToken(server.url, billing.key), id)).toBeUndefined();
  });
});
