import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ask, TRANSPORTS } from "../http/transports.js";

import { START, useApi } from "./api.js";

const { server, run, refusal, finish } = useApi();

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
