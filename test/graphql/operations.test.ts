import fc from "fast-check";
import { workflow } from "millrace";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { useServer } from "../http/test-server.js";
import { ask, codeOf, collect, dataOf, STREAMING, TRANSPORTS } from "../http/transports.js";
import { passThrough, workflows } from "./workflows.js";

const server = useServer({ workflows });
const run = (query: string, variables?: Record<string, unknown>) => dataOf(server.url, { query, variables });
const refusal = async (query: string, variables?: Record<string, unknown>) =>
  (await ask(server.url, { query, variables })).errors?.[0];

const START =
  "mutation ($id: ID!, $input: JSON) { start(workflowId: $id, input: $input) { id awaitEnd { status result } } }";
const finish = async (id: string, input?: unknown) => (await run(START, { id, input })).start;

async function startReview() {
  const { startReview } = await run(`mutation { startReview(input: { title: "Draft" }) { id } }`);
  const [, websocket] = STREAMING[1] as (typeof STREAMING)[number];
  const query = `subscription { execution(id: "${startReview.id}") { waits { id } } }`;
  await collect(websocket(server.url, { query }), ({ data }) => data.execution.waits.length > 0);
  return startReview.id as string;
}

describe("payloads", () => {
  const awkward =
    '{"z":1,"__proto__":{"admin":true},"nul":"a\\u0000b","half":"\\ud800","text":"123","then":1,"toJSON":2}';

  test.each(TRANSPORTS)("come back exactly over %s", async (_, transport) => {
    const variables = { id: "echo", input: JSON.parse(awkward) };
    const { data } = await ask(server.url, { query: START, variables }, transport);
    expect(JSON.stringify(data.start.awaitEnd.result)).toBe(awkward);
  });

  test("written as literals come back exactly", async () => {
    const input = '{ z: 1.5, __proto__: { admin: true }, nul: "a\\u0000b", list: [null, "123", $n] }';
    const { start } = await run(
      `mutation ($n: JSON) { start(workflowId: "echo", input: ${input}) { input awaitEnd { result } } }`,
      { n: 7 },
    );
    const sent = '{"z":1.5,"__proto__":{"admin":true},"nul":"a\\u0000b","list":[null,"123",7]}';
    expect(JSON.stringify([start.input, start.awaitEnd.result])).toBe(`[${sent},${sent}]`);
  });

  test("of any shape come back exactly", async () => {
    const payload = fc.jsonValue({ stringUnit: "binary" }).filter((value) => value !== null);
    await fc.assert(
      fc.asyncProperty(payload, async (input) => {
        expect(JSON.stringify((await finish("echo", input)).awaitEnd.result)).toBe(JSON.stringify(input));
      }),
      { seed: 2, numRuns: 40 },
    );
  });

  test("nested past the limit are refused, however deep", async () => {
    const body = `{"query":${JSON.stringify(START)},"variables":{"id":"echo","input":${"[".repeat(1e5)}${"]".repeat(1e5)}}}`;
    const response = await fetch(`${server.url}/graphql`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
    });
    expect((await response.json()).errors[0].message).toContain("200");
  });
});

describe("executions", () => {
  test("have a result only when there is exactly one", async () => {
    const outcomes = await Promise.all([0, 1, 2].map((count) => finish("spread", { count })));
    expect(outcomes.map(({ awaitEnd }) => awaitEnd.result)).toEqual([null, { index: 0, text: "" }, null]);
  });

  test("give their results, outputs and events in pages", async () => {
    const { id } = await finish("spread", { count: 5 });
    const query = `query ($id: ID!, $after: String) { execution(id: $id) {
      results(first: 3, after: $after) { totalCount nodes { payload } edges { cursor } pageInfo { hasNextPage endCursor } }
      node(id: "each") { emitted output(first: 1) { totalCount } events(first: 1) { nodes { ... on NodeEvent { nodeId } } } }
      events(first: 1) { nodes { __typename } }
    } }`;
    const { results, node, events } = (await run(query, { id })).execution;
    expect(results).toMatchObject({
      totalCount: 5,
      pageInfo: { hasNextPage: true, endCursor: results.edges[2].cursor },
    });
    expect(node).toEqual({
      emitted: 5,
      output: { totalCount: 5 },
      events: { nodes: [{ nodeId: "each" }] },
    });
    expect(events.nodes).toEqual([{ __typename: "ExecutionCreated" }]);
    const rest = (await run(query, { id, after: results.pageInfo.endCursor })).execution.results;
    expect(rest).toMatchObject({
      nodes: [{ payload: { index: 3 } }, { payload: { index: 4 } }],
      pageInfo: { hasNextPage: false },
    });
  });

  test("give only the events of the types asked for, and name a type that is misspelt", async () => {
    const { id } = await finish("flaky");
    const query = (type: string) =>
      `{ execution(id: "${id}") { events(types: ["${type}"]) { nodes { type } } } }`;
    expect((await run(query("AttemptFailed"))).execution.events.nodes).toEqual([{ type: "AttemptFailed" }]);
    expect((await refusal(query("AttemptFaild")))?.message).toContain('did you mean "AttemptFailed"?');
  });

  test("are listed newest first, by a filter in which null means anything", async () => {
    const ids = [(await finish("family")).id, (await finish("family")).id];
    const { executions } = await run(`{
      executions(filter: { workflowId: "family", status: [SUCCESS], namespace: null }, first: null) {
        totalCount nodes { id workflow { id } children { totalCount nodes { workflowId parent { id } } } }
      }
    }`);
    expect(executions).toEqual({
      totalCount: 2,
      nodes: ids.reverse().map((id) => ({
        id,
        workflow: { id: "family" },
        children: { totalCount: 1, nodes: [{ workflowId: "echo", parent: { id } }] },
      })),
    });
  });

  test("are given as they stand when awaitEnd runs out of time", async () => {
    const { execution } = await run(
      `{ execution(id: "${await startReview()}") { awaitEnd(timeoutMs: 20) { endedAt } } }`,
    );
    expect(execution.awaitEnd).toEqual({ endedAt: null });
  });

  test("go on from a failed node, linked to their origin, and the command is recorded", async () => {
    const { id, awaitEnd } = await finish("flaky");
    expect(awaitEnd.status).toBe("FAILURE");
    expect(
      await refusal(`mutation { retryNode(executionId: "${id}", nodeId: "first") { id } }`),
    ).toMatchObject({
      extensions: { code: "NODE_NOT_FAILED", status: 400 },
    });
    const { retryNode } =
      await run(`mutation { retryNode(executionId: "${id}", nodeId: "second") { id awaitEnd {
      result
      node(id: "first") { replayed }
      origin { error { name nodeId } continuedAs { id } commands { nodes { command by details } } }
    } } }`);
    expect(retryNode.awaitEnd).toEqual({
      result: 2,
      node: { replayed: true },
      origin: {
        error: { name: "NonRetryableError", nodeId: "second" },
        continuedAs: { id: retryNode.id },
        commands: {
          nodes: [{ command: "retryNode", by: null, details: { nodeId: "second", createdId: retryNode.id } }],
        },
      },
    });
  });

  test("can be cancelled and restarted, but not resumed unless aborted", async () => {
    const id = await startReview();
    const { cancel } = await run(`mutation { cancel(executionId: "${id}") { awaitEnd { status } } }`);
    expect(cancel.awaitEnd.status).toBe("CANCELLED");
    expect((await refusal(`mutation { resume(executionId: "${id}") { id } }`))?.extensions).toEqual({
      code: "NOT_ABORTED",
      status: 409,
    });
    const { restart } = await run(`mutation { restart(executionId: "${id}") { originId input } }`);
    expect(restart).toEqual({ originId: id, input: { title: "Draft" } });
  });
});

describe("bad input", () => {
  test("that fails a workflow's schema is refused with its path", async () => {
    expect(await refusal(START, { id: "review", input: { title: 3 } })).toMatchObject({
      extensions: { code: "BAD_INPUT", status: 400, problems: [{ path: "title" }] },
    });
  });

  test.each([
    "{ limits {",
    "{ nothing }",
    "mutation { startReview(input: { title: 3 }) { id } }",
    "mutation ($input: ReviewInput!) { startReview(input: $input) { id } }",
    'mutation { start(workflowId: "echo", metadata: [1]) { id } }',
    "{ executions(first: -1) { nodes { id } } }",
    '{ executions(after: "nonsense") { nodes { id } } }',
  ])("such as %s is BAD_INPUT on every transport", async (query) => {
    for (const [, transport] of TRANSPORTS) {
      expect((await ask(server.url, { query }, transport)).errors?.[0]?.extensions).toMatchObject({
        code: "BAD_INPUT",
        status: 400,
      });
    }
  });

  test("such as null for an argument that needs a value is BAD_INPUT", async () => {
    const error = await refusal('query ($id: ID = "any") { execution(id: $id) { id } }', { id: null });
    expect(error?.extensions.code).toBe("BAD_INPUT");
  });

  test("in any text argument is never an internal error", async () => {
    const { id } = await finish("echo");
    const operations = [
      "query ($t: ID!) { execution(id: $t) { id } workflow(id: $t) { id } }",
      "query ($t: ID!) { executions(filter: { workflowId: $t }) { totalCount nodes { id } } }",
      "query ($t: ID!) { approvals(workflowId: $t) { totalCount nodes { id } } }",
      'query ($t: String) { workflows(namespace: $t) { id } workflow(id: "echo", version: $t) { id } }',
      "query ($t: String) { executions(filter: { namespace: $t }) { totalCount nodes { id } } }",
      "query ($t: String) { approvals(namespace: $t) { totalCount nodes { id } } }",
      ...["executions", "approvals", "commands"].map(
        (list) => `query ($t: String) { ${list}(after: $t) { edges { cursor } } }`,
      ),
      ...["results", "events"].map(
        (list) => `query ($t: String) { execution(id: "${id}") { ${list}(after: $t) { edges { cursor } } } }`,
      ),
      `query ($t: ID) { execution(id: "${id}") { events(nodeId: $t) { edges { cursor } } } }`,
      "query ($t: String) { validateWorkflow(definition: {}, namespace: $t) { message } }",
      "mutation ($t: ID!) { start(workflowId: $t) { id } }",
      'mutation ($t: String) { start(workflowId: "echo", idempotencyKey: $t) { id } }',
      'mutation ($t: String) { start(workflowId: "echo", namespace: $t) { id } }',
      "mutation ($t: ID!) { cancel(executionId: $t) { id } }",
      `mutation ($t: ID) { restart(executionId: "${id}", fromNodeId: $t) { id } }`,
      `mutation ($t: String!) { signal(executionId: "${id}", name: $t, idempotencyKey: $t) { outcome } }`,
      'mutation ($t: String) { createAccessToken(workflowId: "echo", namespace: $t, subject: $t) { token } }',
    ];
    const faults: string[][] = [];
    for (const query of operations) {
      for (const t of ["", "\0", "\ud800", "'; --", "9".repeat(30), "x".repeat(10_000)]) {
        const answer = await ask(server.url, { query, variables: { t } });
        if (JSON.stringify(answer).includes("INTERNAL_SERVER_ERROR")) faults.push([query, t.slice(0, 9)]);
      }
    }
    expect(faults).toEqual([]);
  });
});

describe("signals", () => {
  test("answer a wait that approvals lists", async () => {
    const id = await startReview();
    const { approvals } = await run(
      `{ approvals(workflowId: "review") { nodes { id executionId name decisions message { payload } } } }`,
    );
    const wait = approvals.nodes.at(-1);
    expect(wait).toMatchObject({
      executionId: id,
      name: "verdict",
      decisions: ["approve", "reject"],
      message: { payload: { title: "Draft" } },
    });
    const { signalReviewVerdict } = await run(`mutation {
      signalReviewVerdict(executionId: "${id}", waitId: "${wait.id}", data: { note: "Fine" }) { outcome execution { awaitEnd { result } } }
    }`);
    expect(signalReviewVerdict).toEqual({
      outcome: "ACCEPTED",
      execution: { awaitEnd: { result: { title: "Draft", pages: 1, by: null, note: "Fine" } } },
    });
  });

  test("of one workflow cannot be sent to another's execution", async () => {
    const { id } = await finish("echo");
    const error = await refusal(
      `mutation { signalReviewVerdict(executionId: "${id}", data: { note: "" }) { outcome } }`,
    );
    expect(error?.message).toBe(`Execution ${id} is not one of the workflow "review".`);
  });
});

describe.each(STREAMING)("subscriptions over %s", (_, transport) => {
  test("give every event, go on from a cursor, and complete", async () => {
    const { id } = await finish("spread", { count: 3 });
    const query =
      "subscription ($id: ID!, $after: String) { events(executionId: $id, after: $after) { type cursor } }";
    const all = await collect(transport(server.url, { query, variables: { id } }));
    expect([all[0]?.data.events.type, all.at(-1)?.data.events.type]).toEqual([
      "ExecutionCreated",
      "ExecutionEnded",
    ]);
    const rest = await collect(
      transport(server.url, { query, variables: { id, after: all[3]?.data.events.cursor } }),
    );
    expect(rest).toEqual(all.slice(4));
  });

  test("follow an execution and the open waits as they change", async () => {
    const id = await startReview();
    const watching = transport(server.url, { query: `subscription { execution(id: "${id}") { status } }` });
    const approvals = transport(server.url, {
      query: "subscription { approvals { nodes { executionId } } }",
    });
    await watching.next();
    expect(JSON.stringify(await approvals.next())).toContain(id);
    await run(`mutation { signal(executionId: "${id}", name: "verdict", data: { note: "" }) { outcome } }`);
    expect((await collect(watching)).at(-1)?.data).toEqual({ execution: { status: "SUCCESS" } });
    await collect(approvals, (answer) => !JSON.stringify(answer).includes(id));
  });

  test("refuse an unknown execution or a bad cursor with a code", async () => {
    const { id } = await finish("echo");
    const unknown = await ask(
      server.url,
      { query: 'subscription { execution(id: "none") { id } }' },
      transport,
    );
    const query = `subscription { events(executionId: "${id}", after: "nonsense") { type } }`;
    expect([codeOf(unknown), codeOf(await ask(server.url, { query }, transport))]).toEqual([
      "NOT_FOUND",
      "BAD_INPUT",
    ]);
  });
});

describe("workflows", () => {
  test("are deployed alone or as a bundle, and described", async () => {
    const definition = { sessionId: "team", workflows: { a: passThrough("a"), b: passThrough("b") } };
    await run("mutation ($definition: JSON!) { deployWorkflows(definition: $definition) { id } }", {
      definition,
    });
    const { deployWorkflow } = await run(
      'mutation ($definition: JSON!) { deployWorkflow(definition: $definition, namespace: "team") { id mermaid } }',
      { definition: passThrough("c") },
    );
    expect(deployWorkflow).toEqual({ id: "c", mermaid: expect.stringContaining("flowchart") });
    expect(
      await run(
        `{ workflows(namespace: "team") { id } workflow(id: "review") { description inputSchema signalSchemas } }`,
      ),
    ).toMatchObject({
      workflows: [{ id: "a" }, { id: "b" }, { id: "c" }],
      workflow: {
        description: "Wait for a verdict",
        inputSchema: { required: ["title"] },
        signalSchemas: { verdict: { type: "object" } },
      },
    });
  });

  test.each([[{ workflows: {} }], ["text"], [[]], [{ sessionId: 1, workflows: null }]])(
    "such as %j are refused",
    async (definition) => {
      const error = await refusal(
        "mutation ($definition: JSON!) { deployWorkflow(definition: $definition) { id } }",
        { definition },
      );
      expect(error?.extensions.code).toBe("INVALID_WORKFLOW");
    },
  );

  test("that are invalid give the same problems to validation and to deployment", async () => {
    const definition = { ...passThrough("broken"), edges: [{ source: "in", target: "otu" }] };
    const { validateWorkflow } = await run(
      "query ($definition: JSON!) { validateWorkflow(definition: $definition) { message } }",
      { definition },
    );
    expect(JSON.stringify(validateWorkflow)).toContain("did you mean");
    const error = await refusal(
      "mutation ($definition: JSON!) { deployWorkflow(definition: $definition) { id } }",
      { definition },
    );
    expect(error?.extensions).toMatchObject({ code: "INVALID_WORKFLOW", problems: validateWorkflow });
  });

  test("get their own mutation as soon as they are loaded, and lose the old one's shape", async () => {
    const late = (input: z.ZodType) => workflow({ id: "late", input }, (start) => start.map("same", () => 1));
    await server.engine.operations.load([late(z.object({ at: z.int() }))]);
    expect(await run("mutation { startLate(input: { at: 1800000000000 }) { input } }")).toEqual({
      startLate: { input: { at: 1.8e12 } },
    });
    await server.engine.operations.load([late(z.object({ at: z.string() }))]);
    expect(await run('mutation { startLate(input: { at: "noon" }) { input } }')).toEqual({
      startLate: { input: { at: "noon" } },
    });
  });

  test("can use any node type that the server lists", async () => {
    const { nodeTypes } = await run("{ nodeTypes { type optionsSchema } }");
    expect(nodeTypes).toContainEqual({
      type: "SPLITTER",
      optionsSchema: expect.objectContaining({ type: "object" }),
    });
  });
});

test("setLimits changes what it is given, and null lifts a limit", async () => {
  const set = async (limits: object) =>
    (
      await run("mutation ($limits: LimitsInput!) { setLimits(limits: $limits) { maxConcurrent onLimit } }", {
        limits,
      })
    ).setLimits;
  expect(await set({ maxConcurrent: 500 })).toEqual({ maxConcurrent: 500, onLimit: "QUEUE" });
  expect(await set({ onLimit: null, queueCapacity: null })).toEqual({ maxConcurrent: 500, onLimit: "QUEUE" });
  expect(await set({ maxConcurrent: null })).toEqual({ maxConcurrent: null, onLimit: "QUEUE" });
});
