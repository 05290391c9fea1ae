import type { WorkflowDefinition } from "millrace";
import { type Client, createClient } from "millrace/client";
import { createEngine, type Engine } from "millrace/server";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { nested } from "../format/definitions.js";
import { createFolder, databaseFlags, runCli, type ServerProcess, startServer } from "../support/cli.js";
import { anyDatabase } from "../support/databases.js";
import { range, refusal } from "../support/engines.js";
import { calling, expectRefusal, jsonWorkflow } from "./sources.js";

const MIB = 2 ** 20;
// Far below Node.js's own cap, and a few times the largest message.
const env = { NODE_OPTIONS: "--max-old-space-size=768" };

const filter = (condition: string, nodeId = "check") => ({ nodeId, type: "FILTER", config: { condition } });
/** A text whose JSON has this many bytes. */
const textOf = (bytes: number) => "x".repeat(bytes - 2);

/** A row of nodes, with as many more edges that skip ahead as it takes. */
function withEdges(id: string, count: number) {
  const row = jsonWorkflow(id, ...range(70).map((place) => filter("false", `n${place}`)));
  const skips = row.nodes.flatMap(({ nodeId: source }, place) =>
    row.nodes.slice(place + 2).map(({ nodeId: target }) => ({ source, target })),
  );
  return { ...row, edges: [...row.edges, ...skips].slice(0, count) };
}

/** Each makes a workflow of the given measure. */
const DEFINITION_LIMITS: [what: string, limit: number, make: (id: string, measure: number) => object][] = [
  ["nodes", 500, (id, count) => jsonWorkflow(id, ...range(count - 2).map((n) => filter("true", `n${n}`)))],
  ["edges", 2000, withEdges],
  ["id", 256, (id, length) => jsonWorkflow(id, filter("true", "n".repeat(length)))],
  [
    "expression",
    10_000,
    (id, length) => jsonWorkflow(id, filter("'".padEnd(length - 7, "x").concat("' != ''"))),
  ],
  ["brackets", 200, (id, depth) => jsonWorkflow(id, filter(`${"(".repeat(depth)}true${")".repeat(depth)}`))],
  [
    "nesting",
    200,
    // The workflow, its nodes, this node, its config and the variables are five levels.
    (id, depth) => ({
      ...jsonWorkflow(id),
      nodes: [
        { nodeId: "in", type: "CONSTANT_SOURCE", config: { variables: { deep: nested(depth - 5) } } },
        { nodeId: "out", type: "RESULT_TERMINAL" },
      ],
    }),
  ],
];
const naming = (limit: number) => new RegExp(limit.toLocaleString("en-US").replace(",", ",?"));

const echo = jsonWorkflow("echo");
/** `depth-0` has no child, and each other starts the one below it. */
const tower = range(7).map((depth) =>
  depth === 0 ? jsonWorkflow("depth-0") : jsonWorkflow(`depth-${depth}`, calling(`depth-${depth - 1}`)),
);
const filesOf = (workflows: object[]) =>
  createFolder(Object.fromEntries(workflows.map((each, place) => [`${place}.json`, JSON.stringify(each)])));

let engine: Engine;
let server: ServerProcess;
let client: Client;
beforeAll(async () => {
  const workflows = [echo, ...tower] as WorkflowDefinition[];
  engine = await createEngine({ ...(await anyDatabase.create()), workflows });
  server = await startServer([filesOf(workflows), ...databaseFlags(await anyDatabase.create())], { env });
  client = createClient({ url: `${server.url}/graphql` });
});
afterAll(() => engine.close());

const ways = {
  "the engine": () => engine.operations,
  GraphQL: () => ({
    deploy: client.deploy,
    workflow: (id: string) => client.findWorkflow(id),
    start: ({ workflowId, input }: { workflowId: string; input?: unknown }) =>
      client.start(workflowId, input),
    awaitEnd: (id: string) => client.get(id).awaitEnd(),
    countExecutions: client.countExecutions,
  }),
};

describe.each(Object.entries(ways))("through %s", (_, open) => {
  const outcomeOf = async (workflowId: string, input?: unknown) =>
    open().awaitEnd((await open().start({ workflowId, input })).id);

  test.each(DEFINITION_LIMITS)("a workflow's %s may measure %i, and no more", async (what, limit, make) => {
    await open().deploy(make(what, limit));
    expect(await outcomeOf(what)).toMatchObject({ status: "SUCCESS" });
    await expect(open().deploy(make("over", limit + 1))).rejects.toEqual(
      refusal("INVALID_WORKFLOW", naming(limit)),
    );
    expect(await open().workflow("over")).toBeNull();
  });

  test("input may nest 200 deep, and no deeper", async () => {
    expect(await outcomeOf("echo", nested(200))).toMatchObject({ status: "SUCCESS" });
    await expect(outcomeOf("echo", nested(201))).rejects.toEqual(refusal("BAD_INPUT", "200"));
    expect(await open().countExecutions({ workflowId: "echo" })).toBe(1);
  });

  test("sub-workflows may nest 5 deep, and no deeper", async () => {
    expect(await outcomeOf("depth-5")).toMatchObject({ status: "SUCCESS" });
    expect(await outcomeOf("depth-6")).toMatchObject({
      status: "FAILURE",
      error: { message: expect.stringMatching(/\b5\b/) },
    });
  });
});

test("the engine takes a message of 64 MiB, and no more", async () => {
  const start = (bytes: number) => engine.operations.start({ workflowId: "echo", input: textOf(bytes) });
  expect(await engine.operations.awaitEnd((await start(64 * MIB)).id)).toMatchObject({ status: "SUCCESS" });
  await expect(start(64 * MIB + 1)).rejects.toEqual(refusal("TOO_LARGE", "67,108,864"));
});

test("GraphQL takes a request of 16 MiB, and no more", async () => {
  const bodyWith = (input: string) =>
    JSON.stringify({
      query: 'mutation($input: JSON) { start(workflowId: "echo", input: $input) { awaitEnd { status } } }',
      variables: { input },
    });
  const post = (bytes: number) =>
    fetch(`${server.url}/graphql`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: bodyWith("x".repeat(bytes - bodyWith("").length)),
    });
  expect(await (await post(16 * MIB)).json()).toEqual({
    data: { start: { awaitEnd: { status: "SUCCESS" } } },
  });
  const refused = await post(16 * MIB + 1);
  expect(refused.status).toBe(413);
  expect(await refused.text()).toMatch(/16,?777,?216|16 MiB/);
});

describe("through the command line", () => {
  const remotely = (args: string[], stdin?: string) => runCli([...args, "--url", server.url], { env, stdin });
  const start = (input: unknown) => remotely(["start", "echo", "--input", "-"], JSON.stringify(input));

  test("files at each limit are deployed, and those past it are each refused", async () => {
    const files = (excess: number) =>
      filesOf(DEFINITION_LIMITS.map(([what, limit, make]) => make(`file-${what}`, limit + excess)));
    expect(await remotely(["deploy", files(0)])).toMatchObject({ code: 0 });
    const refused = await remotely(["deploy", files(1)]);
    for (const [place, [, limit]] of DEFINITION_LIMITS.entries()) {
      expectRefusal(refused, new RegExp(`${place}\\.json.*${naming(limit).source}`));
    }
  });

  test("files and input nested far past the limit are refused like any other", async () => {
    const abyss = "[".repeat(200_000) + "]".repeat(200_000);
    const folder = createFolder({
      "whole.json": `{ "workflowId": "a", "nodes": ${abyss}, "edges": [] }`,
      "cut.json": `{ "workflowId": "a", "nodes": ${"[".repeat(200_000)}`,
    });
    expectRefusal(
      await runCli(["validate", folder], { env }),
      /cut\.json: .*JSON.*whole\.json.*limit of 200/s,
    );
    expectRefusal(await remotely(["start", "echo", "--input", "-"], abyss), "limit of 200");
  });

  test("input at the limits of nesting and size is taken, and input past them is not", async () => {
    expect(await start([nested(199), textOf(16 * MIB - 2000)])).toMatchObject({ code: 0 });
    expectRefusal(await start(nested(201)), "limit of 200");
    expectRefusal(await start(textOf(16 * MIB)), /16,?777,?216|16 MiB/);
  });

  test("both sizes can be set", async () => {
    const sizes = ["--max-body-size", "4KiB", "--max-message-size", "1KiB"];
    const small = await startServer([
      filesOf([echo]),
      ...sizes,
      ...databaseFlags(await anyDatabase.create()),
    ]);
    const { start } = createClient({ url: `${small.url}/graphql` });
    expect(await (await start("echo", textOf(1024))).result()).toBe(textOf(1024));
    await expect(start("echo", textOf(1025))).rejects.toEqual(refusal("TOO_LARGE", "1,024"));
    await expect(start("echo", textOf(4096))).rejects.toEqual(refusal("TOO_LARGE", /4,?096/));
  });
});
