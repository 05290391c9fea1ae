import { describe, expect, test } from "vitest";
import { flaky, passThrough, review } from "../graphql/workflows.js";
import { collect } from "../support/engines.js";
import { useKeyedServer } from "./keyed-server.js";
import { codeOf, dataOf, post, STREAMING } from "./transports.js";

const { server, keys, ids, as, tokenFor } = useKeyedServer();

describe("a key", () => {
  test("confined to a namespace counts, and finds in the schema, nothing of another", async () => {
    const query = `{ executions(filter: { workflowId: "vault" }) { totalCount } approvals(workflowId: "vault") { totalCount }
      __schema { types { name } mutationType { fields { name } } } }`;
    expect(JSON.stringify(await as("insider", query))).toMatch(
      /"totalCount":1.+"totalCount":1.+BankVaultInput.+startBankVault/,
    );
    const { data } = await as("outsider", query);
    expect([data.executions.totalCount, data.approvals.totalCount]).toEqual([0, 0]);
    expect(JSON.stringify(data)).not.toContain("Vault");
    expect(JSON.stringify(await as("outsider", "mutation { startBankVaul { id } }"))).not.toContain(
      "startBankVault",
    );
  });

  test("confined to a namespace cannot leave it by a bundle's own", async () => {
    const definition = { sessionId: "bank", workflows: { planted: passThrough("planted") } };
    for (const namespace of [null, "default"]) {
      const query =
        "mutation ($definition: JSON!, $namespace: String) { deployWorkflow(definition: $definition, namespace: $namespace) { id } }";
      expect(codeOf(await as("outsider", query, { definition, namespace }))).toBe("FORBIDDEN");
    }
  });

  test("is held to its role in a workflow's own mutations too", async () => {
    expect(codeOf(await as("viewer", 'mutation { startReview(input: { title: "" }) { id } }'))).toBe(
      "FORBIDDEN",
    );
    expect(
      codeOf(
        await as(
          "viewer",
          `mutation { signalBankVaultOpen(executionId: "${ids.vault}", data: "") { outcome } }`,
        ),
      ),
    ).toBe("FORBIDDEN");
  });

  test("names its holder in startedBy, signal.by and the record of commands", async () => {
    const { id } = (await as("admin", 'mutation { startReview(input: { title: "" }) { id } }')).data
      .startReview;
    const { data } = await as(
      "operator",
      `mutation { signal(executionId: "${id}", name: "verdict", data: { note: "private" }) {
      execution { awaitEnd { startedBy result commands { nodes { command by details } } } }
    } }`,
    );
    const { commands, ...execution } = data.signal.execution.awaitEnd;
    expect(execution).toMatchObject({ startedBy: "admin-3", result: { by: "backend" } });
    expect(commands.nodes).toEqual([
      { command: "signal", by: "backend", details: { name: "verdict", outcome: expect.any(String) } },
    ]);
  });

  test("is needed for metrics, unconfined, but not for health", async () => {
    const statusOf = async (path: string, caller: string) =>
      (await fetch(server.url + path, { headers: { authorization: `Bearer ${keys[caller]}` } })).status;
    const callers = ["viewer", "insider", "token", "impostor"];
    expect(await Promise.all(callers.map((caller) => statusOf("/metrics", caller)))).toEqual([
      200, 403, 401, 401,
    ]);
    expect(await statusOf("/health", "impostor")).toBe(200);
  });

  test("that is missing gets HTTP 401, and a GraphiQL page that names no workflow", async () => {
    const response = await post(server.url, { query: "{ __typename }" });
    expect([response.status, response.headers.get("www-authenticate")]).toEqual([401, "Bearer"]);
    const page = await (await fetch(`${server.url}/graphql`, { headers: { accept: "text/html" } })).text();
    expect(page.slice(page.lastIndexOf("renderYogaGraphiQL"))).toContain('\\"workflowId\\": \\"\\"');
  });
});

describe("a token", () => {
  const read = (token: string, id: string) => as(token, `{ execution(id: "${id}") { id } }`);

  test("for an execution covers its successor, but neither its origin nor a restart", async () => {
    const { operations } = server.engine;
    const failed = await operations.awaitEnd((await operations.start({ workflowId: flaky.id })).id);
    const successor = await operations.awaitEnd((await operations.retryNode(failed.id, "second")).id);
    const restarted = await operations.restart(failed.id);
    const [early, late] = [
      await tokenFor({ executionId: failed.id }),
      await tokenFor({ executionId: successor.id }),
    ];
    const answers = await Promise.all([
      read(early, successor.id),
      read(early, restarted.id),
      read(late, failed.id),
    ]);
    expect(answers.map(codeOf)).toEqual([undefined, "FORBIDDEN", "FORBIDDEN"]);
    expect(await as(late, `{ execution(id: "${successor.id}") { origin { id } } }`)).toEqual({
      data: { execution: { origin: null } },
    });
  });

  test("for a workflow starts it, and watches and answers what its subject started", async () => {
    const issue = async (subject: string) => {
      const query = `mutation { createAccessToken(workflowId: "review", subject: "${subject}", signals: ["verdict"]) { token } }`;
      return (await dataOf(server.url, { query, key: keys.operator })).createAccessToken.token;
    };
    const start = async (token: string) =>
      (await as(token, 'mutation { startReview(input: { title: "" }, idempotencyKey: "same") { id } }')).data
        .startReview.id;
    const [kim, renewed, lee] = [await issue("kim"), await issue("kim"), await issue("lee")];
    const id = await start(kim);
    expect(await start(renewed)).toBe(id);
    expect(await start(lee)).not.toBe(id);
    expect(codeOf(await read(lee, id))).toBe("FORBIDDEN");
    const signal = (name: string) =>
      as(
        renewed,
        `mutation { signal(executionId: "${id}", name: "${name}", data: { note: "" }) { execution { awaitEnd { result } } } }`,
      );
    expect(codeOf(await signal("other"))).toBe("FORBIDDEN");
    expect((await signal("verdict")).data.signal.execution.awaitEnd.result.by).toBe("kim via backend");
  });

  test.each([
    'workflowId: "echo"',
    'workflowId: "review", priority: 9',
    'workflowId: "review", metadata: { depth: 0 }',
  ])("for a workflow cannot start with %s", async (args) => {
    expect(
      codeOf(await as(await tokenFor({ workflowId: review.id }), `mutation { start(${args}) { id } }`)),
    ).toBe("FORBIDDEN");
  });

  test("lists the approvals of its own execution alone", async () => {
    const query = `{ approvals(executionId: "${ids.vault}") { totalCount nodes { name } } }`;
    expect((await as("token", query)).data.approvals).toEqual({ totalCount: 1, nodes: [{ name: "shut" }] });
    expect((await Promise.all([as("otherToken", query), as("outsider", query)])).map(codeOf)).toEqual([
      "FORBIDDEN",
      "FORBIDDEN",
    ]);
  });

  test("must name one thing, and be short-lived", async () => {
    await expect(tokenFor({})).rejects.toThrow("executionId or its workflowId must be given");
    await expect(tokenFor({ workflowId: "echo", executionId: ids.vault })).rejects.toThrow("not both");
    await expect(tokenFor({ workflowId: "echo", expiresInSeconds: 86_401 })).rejects.toThrow(
      "from 1 to 86400",
    );
  });

  test("ends its subscriptions when it expires, and is refused from then on", async () => {
    const key = await tokenFor({ executionId: ids.vault, expiresInSeconds: 2 });
    const call = { query: `subscription { execution(id: "${ids.vault}") { id } }`, key };
    for (const answers of await Promise.all(
      STREAMING.map(([, transport]) => collect(transport(server.url, call))),
    )) {
      expect([answers[0]?.data, codeOf(answers.at(-1))]).toEqual([
        { execution: { id: ids.vault } },
        "UNAUTHENTICATED",
      ]);
    }
    expect((await read(key, ids.vault)).errors?.[0]?.message).toBe("The access token has expired.");
  });
});
