import { workflow } from "millrace";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { ask, codeOf, STREAMING } from "../http/transports.js";
import { collect } from "../support/engines.js";
import { useApi } from "./api.js";
import { passThrough } from "./workflows.js";

const { server, run, refusal, finish, startReview } = useApi();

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
        totalCount nodes { id workflow { workflowId } children { totalCount nodes { workflowId parent { id } } } }
      }
    }`);
    expect(executions).toEqual({
      totalCount: 2,
      nodes: ids.reverse().map((id) => ({
        id,
        workflow: { workflowId: "family" },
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

describe("signals", () => {
  test("answer a wait that approvals lists", async () => {
    const id = await startReview();
    const { approvals } = await run(
      `{ approvals(workflowId: "review") { nodes { id executionId name decisions message { payload } } } }`,
    );
    const wait = approvals.nodes.find(({ executionId }) => executionId === id);
    expect(wait).toMatchObject({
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
    expect(deployWorkflow).toEqual({ id: "team/c", mermaid: expect.stringContaining("flowchart") });
    expect(
      await run(
        `{ workflows(namespace: "team") { id } workflow(id: "review") { description inputSchema signalSchemas } }`,
      ),
    ).toMatchObject({
      workflows: [{ id: "team/a" }, { id: "team/b" }, { id: "team/c" }],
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
