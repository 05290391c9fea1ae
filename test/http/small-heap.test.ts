import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { finished } from "node:stream/promises";
import { type Client, createClient } from "millrace/client";
import { createEngine } from "millrace/server";
import postgres from "postgres";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { jsonWorkflow } from "../cli/sources.js";
import { createProject, databaseFlags, type ServerProcess, startServer } from "../support/cli.js";
import { withPostgres } from "../support/databases.js";
import { range } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { ask, codeOf, TRANSPORTS } from "./transports.js";

const env = { NODE_OPTIONS: "--max-old-space-size=512", NO_PROXY: "*", no_proxy: "*" };

const WORKFLOWS = `import { workflow } from "millrace";
import { z } from "zod";
const range = (length) => Array.from({ length }, (_, index) => index);
const megabyte = () => "x".repeat(1_000_000);
export const named = workflow({ id: "named", input: z.object({ name: z.string() }) }, (start) => start.map("one", () => 1));
export const copy = workflow({ id: "copy" }, (start) => start.step("copy", (input) => input).step("again", (input) => input));
export const objects = workflow({ id: "objects" }, (start) =>
  start.step("make", ({ count }) => range(count).map(() => ({}))).step("copy", (input) => input));
export const document = workflow({ id: "document" }, (start) => start.step("make", ({ megabytes }) => megabyte().repeat(megabytes)));
export const oneList = workflow({ id: "oneList" }, (start) =>
  start.split("each", ({ count }) => range(count)).step("make", megabyte).gather("all"));
export const manyLists = workflow({ id: "manyLists" }, (start) =>
  start.split("outer", ({ count }) => range(count)).split("inner", () => [1]).step("make", megabyte).gather("all"));
`;

const listOf = (count: number, item: (place: number) => string) => `[${range(count).map(item).join()}]`;
const START =
  "mutation ($id: ID!, $input: JSON) { start(workflowId: $id, input: $input) { awaitEnd { id status } } }";
const startOf = (id: string, input: string) =>
  `{"query":${JSON.stringify(START)},"variables":{"id":"${id}","input":${input}}}`;
const largeStart = startOf("named", `{"name":"","more":${listOf(520_000, () => "{}")}}`);
const mappers = (nodes: number, entries: number, source: string) =>
  range(nodes).map((node) => ({
    nodeId: `n${node}`,
    type: "MAPPER",
    config: {
      mode: "PROJECTION",
      mapping: Object.fromEntries(range(entries).map((key) => [`k${key}`, source])),
    },
  }));

withPostgres((database) => {
  let server: ServerProcess;
  let client: Client;
  beforeAll(async () => {
    const cwd = createProject({ "flows.ts": WORKFLOWS });
    server = await startServer(["flows.ts", ...databaseFlags(await database.create())], { env, cwd });
    client = createClient({ url: `${server.url}/graphql` });
  });

  const send = async (body: string) => {
    const headers = { "content-type": "application/json" };
    return (await fetch(`${server.url}/graphql`, { method: "POST", headers, body })).json();
  };
  const outcomeOf = async (id: string, input?: unknown) => {
    const { status, error } = await (await client.start(id, input)).awaitEnd();
    return error?.message ?? status;
  };

  test.each(TRANSPORTS)("a request with too many values is refused over %s", async (_, transport) => {
    const variables = { id: "named", input: Array(2 ** 19).fill(0) };
    expect((await ask(server.url, { query: START, variables }, transport)).errors).toMatchObject([
      { message: "The request passes the limit of 524288 JSON values.", extensions: { code: "TOO_LARGE" } },
    ]);
  });

  test("large requests that come at once are each answered", async () => {
    const answers = await Promise.all(range(IS_LONG ? 40 : 20).map(() => send(largeStart)));
    const codes = new Set(answers.map((answer) => codeOf(answer) ?? answer.data.start.awaitEnd.status));
    codes.delete("LIMIT_REACHED");
    expect([...codes]).toEqual(["SUCCESS"]);
  });

  test.runIf(IS_LONG).each([
    ["empty objects", () => listOf(510_000, () => "{}")],
    ["objects with numbers as keys", () => listOf(5_000, () => `${'{"34":'.repeat(25)}1${"}".repeat(25)}`)],
    [
      "objects with different keys",
      () =>
        listOf(
          10_000,
          (place) =>
            `${range(50)
              .map((depth) => `{"k${place * 50 + depth}":`)
              .join("")}1${"}".repeat(50)}`,
        ),
    ],
  ])("a request with as many %s as are allowed runs", async (_, input) => {
    expect((await send(startOf("copy", input()))).data.start.awaitEnd.status).toBe("SUCCESS");
  });

  test("a step may return a limited number of values", async () => {
    expect(await outcomeOf("objects", { count: 2 ** 20 })).toMatch("limit of 1,048,576 values");
    if (IS_LONG) expect(await outcomeOf("objects", { count: 2 ** 20 - 1 })).toBe("SUCCESS");
  });

  test("a response with too many values is refused before it is parsed", async () => {
    const body = `[${'{"34":1},'.repeat(1_700_000)}1]`;
    const mock = createServer((_, response) =>
      response.setHeader("content-type", "application/json").end(body),
    );
    await once(mock.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => mock.close().closeAllConnections());
    const url = `http://127.0.0.1:${(mock.address() as AddressInfo).port}`;
    await client.deploy(jsonWorkflow("call", { nodeId: "call", type: "HTTP_REQUEST", config: { url } }));
    expect(await outcomeOf("call")).toMatch("of the response has more than the limit of 1,048,576 values");
  });

  test("a gather does not keep the items of a list that is too large", async () => {
    const count = IS_LONG ? 800 : 80;
    expect(await outcomeOf("oneList", { count })).toMatch(
      `combines ${count} messages is larger than the limit`,
    );
  }, 180_000);

  test("a gather keeps a limited size of lists in all", async () => {
    expect(await outcomeOf("manyLists", { count: 80 })).toMatch(/wait here .* limit of [\d,]+ bytes/);
  });

  test.runIf(IS_LONG)(
    "large results that many executions make, and many callers read, at once",
    async () => {
      const runs = await Promise.all(
        range(IS_LONG ? 150 : 50).map(() => client.start("document", { megabytes: 10 })),
      );
      await Promise.all(runs.map((run) => run.awaitEnd()));
      const lengths = await Promise.all(runs.map(async (run) => ((await run.result()) as string).length));
      expect(new Set(lengths)).toEqual(new Set([10_000_000]));
    },
    180_000,
  );

  test.each(IS_LONG ? ["query", "subscription"] : ["query"])(
    "callers that never read the answer to a %s neither fill the heap nor keep another from its own",
    async (kind) => {
      const run = await client.start("document", { megabytes: 11 });
      await run.awaitEnd();
      const query =
        kind === "query"
          ? `{ execution(id: "${run.id}") { result } }`
          : `subscription { events(executionId: "${run.id}") { ... on MessageEmitted { message { payload } } } }`;
      const accept = kind === "query" ? "application/json" : "text/event-stream";
      const headers = { "content-type": "application/json", accept };
      const stalled = range(IS_LONG ? 60 : 12).map(() =>
        request(`${server.url}/graphql`, { method: "POST", agent: false, headers })
          .on("error", () => {})
          .end(JSON.stringify({ query })),
      );
      onTestFinished(() => {
        for (const each of stalled) each.destroy();
      });
      const responses = await Promise.all(stalled.map(async (each) => (await once(each, "response"))[0]));
      expect(await run.result()).toHaveLength(11_000_000);
      const ends = await Promise.allSettled(responses.map((response) => finished(response.resume())));
      expect(ends.filter(({ status }) => status === "rejected").length).toBeGreaterThan(5);
    },
    180_000,
  );

  test("an answer with many large inputs is refused", async () => {
    const { id } = (await send(largeStart)).data.start.awaitEnd;
    const inputs = range(24).map((place) => `a${place}: input`);
    const { errors } = await ask(server.url, { query: `{ execution(id: "${id}") { ${inputs.join(" ")} } }` });
    expect(errors?.[0]?.message).toMatch("limit of 32 MiB");
  });

  test.runIf(IS_LONG).each([
    ["entries", () => mappers(19, 10_000, "1")],
    ["operators", () => mappers(1, 20, `${"1+".repeat(4_990)}1`)],
    ["patterns", () => mappers(1, 200, "'a' matches '^(a|b){300}$'")],
    ["Unicode classes", () => mappers(1, 40, "'a' matches '^\\pL{400}$'")],
  ])("a workflow with as many %s as are allowed runs", async (_, nodes) => {
    await client.deploy(jsonWorkflow("full", ...nodes()));
    expect(await outcomeOf("full", {})).toBe("SUCCESS");
  });

  test("a server starts and lists a stored workflow that is past the limits", async () => {
    const { databaseUrl } = await database.create();
    const engine = await createEngine({ databaseUrl });
    await engine.operations.deploy(jsonWorkflow("stored"));
    await engine.close();
    const nodes = IS_LONG ? mappers(100, 10_000, "1") : mappers(1, 600, `${"1+".repeat(4_990)}1`);
    const sql = postgres(databaseUrl);
    await sql`update millrace.definitions set definition = ${JSON.stringify(jsonWorkflow("stored", ...nodes))}`;
    await sql.end();
    const started = await startServer(databaseFlags({ databaseUrl }), { env, cwd: createProject() });
    expect(started.workflows).toEqual([expect.stringContaining("stored")]);
    expect((await ask(started.url, { query: "{ __schema { queryType { name } } }" })).errors).toBeUndefined();
  });
});
