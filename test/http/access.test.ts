import type { GraphQLObjectType } from "graphql";
import { merge, workflow } from "millrace";
import { createAccessToken } from "millrace/server";
import { beforeAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { coreSchema } from "../../server/graphql/schema.js";
import { echo, flaky, passThrough, review, workflows } from "../graphql/workflows.js";
import { fieldsOf, SchemaWalk } from "./schema-walk.js";
import { useServer } from "./test-server.js";
import {
  type Answer,
  ask,
  codeOf,
  collect,
  dataOf,
  post,
  STREAMING,
  TRANSPORTS,
  type Transport,
} from "./transports.js";

/** Holds a marked secret in each place where a workflow can hold one, and then stays waiting. */
const vault = workflow(
  {
    id: "vault",
    namespace: "bank",
    description: "SECRET-definition",
    input: z.object({ pin: z.string() }),
    signals: { open: z.string(), shut: null },
  },
  (start) => {
    const failed = start.step("fail", (): number => {
      throw Object.assign(new Error("Failed"), { stack: "SECRET-stack" });
    });
    const opened = merge(failed, failed.errors)
      .map("blank", () => 0)
      .subWorkflow("child", echo)
      .map("inner", () => "SECRET-output")
      .waitForSignal("door", "open");
    return merge(
      opened.map("public", () => "the result"),
      opened.delay("later", 1).waitForSignal("lock", "shut"),
    );
  },
);

const server = useServer({
  workflows: [...workflows, vault],
  apiKeys: [
    { key: "key-viewer", role: "VIEWER" },
    { key: "key-operator", role: "OPERATOR", name: "backend" },
    { key: "key-admin", role: "ADMIN" },
    { key: "key-insider", role: "ADMIN", namespaces: ["bank"] },
    { key: "key-outsider", role: "ADMIN", namespaces: ["default"] },
  ],
});

const keys: Record<string, string | undefined> = { nobody: undefined, impostor: "key-unknown" };
const ids = { vault: "", child: "", lastCursor: "" };
const as = (caller: string, query: string, variables?: Record<string, unknown>) =>
  ask(server.url, { query, variables, key: keys[caller] ?? caller });
const tokenFor = async (request: Parameters<typeof createAccessToken>[1]) =>
  (await createAccessToken(server.engine, request)).token;

beforeAll(async () => {
  const { operations } = server.engine;
  const { id } = await operations.start({
    workflowId: "vault",
    namespace: "bank",
    input: { pin: "SECRET-input" },
  });
  for (const name of ["viewer", "operator", "admin", "insider", "outsider"]) keys[name] = `key-${name}`;
  await as(
    "operator",
    `mutation { signal(executionId: "${id}", name: "open", data: "SECRET-signal") { outcome } }`,
  );
  for await (const event of operations.events(id)) {
    if (event.type === "ChildStarted") ids.child = event.childId;
    Object.assign(ids, { vault: id, lastCursor: event.cursor });
    if (event.type === "WaitOpened" && event.name === "shut") break;
  }
  keys.token = await tokenFor({ executionId: id, signals: ["open"] });
  keys.fullToken = await tokenFor({ executionId: id, outputs: true, stacks: true });
  keys.startToken = await tokenFor({ workflowId: "echo", namespace: "bank" });
  keys.otherToken = await tokenFor({
    executionId: crypto.randomUUID(),
    signals: ["open"],
    outputs: true,
    stacks: true,
  });
  keys.forgedToken = `${keys.fullToken.split(".", 2).join(".")}.${keys.token.split(".")[2]}`;
});

describe("every field of the schema", () => {
  const admins = ["admin", "insider"];
  const operators = [...admins, "operator"];
  const readers = [...operators, "viewer"];
  const watchers = [...readers, "token", "fullToken"];
  const keyHolders = [...readers, "outsider"];
  const known = [...watchers, "outsider", "startToken", "otherToken"];
  const onChild = () => `executionId: "${ids.child}"`;
  const definition = 'namespace: "bank", definition: {}';

  // A new root field fails these tests until it is listed here, with who may use it. Mutations address an
  // execution that has ended, or ask the impossible, so that those who get through change nothing.
  const rootFields = (): Record<string, [allowed: string[], args?: string]> => ({
    "Query.viewer": [known],
    "Query.nodeTypes": [known],
    "Query.limits": [keyHolders],
    "Query.commands": [keyHolders],
    "Query.workflows": [keyHolders],
    "Query.executions": [keyHolders, 'filter: { workflowId: "vault" }'],
    "Query.approvals": [keyHolders],
    "Query.workflow": [readers, 'id: "vault", namespace: "bank"'],
    "Query.validateWorkflow": [readers, definition],
    "Query.execution": [watchers, `id: "${ids.vault}"`],
    "Mutation.start": [[...operators, "startToken"], 'workflowId: "echo", namespace: "bank"'],
    "Mutation.signal": [[...operators, "token"], `${onChild()}, name: "open"`],
    "Mutation.restart": [operators, `${onChild()}, fromNodeId: "none"`],
    "Mutation.retryNode": [operators, `${onChild()}, nodeId: "none"`],
    "Mutation.resume": [operators, onChild()],
    "Mutation.cancel": [operators, onChild()],
    "Mutation.createAccessToken": [operators, onChild()],
    "Mutation.deployWorkflow": [admins, definition],
    "Mutation.deployWorkflows": [admins, definition],
    "Mutation.setLimits": [["admin"], "limits: {}"],
    "Subscription.execution": [watchers, `id: "${ids.vault}"`],
    "Subscription.events": [watchers, `executionId: "${ids.vault}"`],
    "Subscription.executions": [readers, 'filter: { namespace: "bank" }'],
    "Subscription.approvals": [keyHolders],
  });

  const everySecret = ["definition", "input", "output", "signal", "stack"];
  const secretsSeenBy = (caller: string) =>
    readers.includes(caller) ? everySecret : caller === "fullToken" ? everySecret.slice(1) : [];

  const roots = ["Query", "Mutation", "Subscription"].map(
    (name) => coreSchema.getType(name) as GraphQLObjectType,
  );

  function plan() {
    const rules = rootFields();
    const given = Object.entries(rules).flatMap(([coordinate, [, args]]) =>
      args ? [[coordinate, args]] : [],
    );
    const walk = new SchemaWalk({
      ...Object.fromEntries(given),
      "Execution.node": 'id: "inner"',
      "Execution.awaitEnd": "timeoutMs: 0",
    });
    const steps = roots.flatMap((root) =>
      fieldsOf(root).map((field) => {
        const coordinate = `${root.name}.${field.name}`;
        const selections = walk.selections(
          root,
          field,
          coordinate === "Query.execution" ? [] : ["Execution"],
        );
        return {
          coordinate,
          queries: selections.map((selection) => `${root.name.toLowerCase()} { ${selection} }`),
        };
      }),
    );
    return { rules, steps, visited: walk.visited };
  }

  function answersTo(transport: Transport, caller: string, query: string) {
    const isLast = ({ data }: Answer) => !data?.events || data.events.cursor === ids.lastCursor;
    return collect(transport(server.url, { query, key: keys[caller] }), isLast);
  }

  test("is reached by the walk, and every root field has a rule", () => {
    const { rules, steps, visited } = plan();
    expect(steps.map(({ coordinate }) => coordinate).sort()).toEqual(Object.keys(rules).sort());
    const all = Object.values(coreSchema.getTypeMap()).flatMap((type) =>
      fieldsOf(type).map(({ name }) => `${type.name}.${name}`),
    );
    expect(all.filter((coordinate) => !coordinate.startsWith("__") && !visited.has(coordinate))).toEqual([]);
  });

  test.each(TRANSPORTS)("shows each caller what is theirs and no more, over %s", async (name, transport) => {
    const { rules, steps } = plan();
    // Gives the subscription to new executions something to tell.
    const starting = setInterval(
      () => server.engine.operations.start({ workflowId: "echo", namespace: "bank" }),
      100,
    );
    const walkAs = async (caller: string) => {
      let seen = "";
      for (const { coordinate, queries } of steps) {
        if (name === "HTTP" && coordinate.startsWith("Subscription")) continue;
        const allowed = rules[coordinate]?.[0].includes(caller);
        const asked = allowed ? queries : queries.slice(0, 1);
        const answers = (await Promise.all(asked.map((query) => answersTo(transport, caller, query)))).flat();
        const refusals = answers
          .flatMap(({ errors = [] }) => errors)
          .filter(({ path = [] }) => path.length <= 1);
        const codes = refusals
          .map(({ extensions }) => extensions.code)
          .filter((code) => /FORBID|UNAUTH/.test(code));
        const expected = allowed ? [] : [known.includes(caller) ? "FORBIDDEN" : "UNAUTHENTICATED"];
        expect(codes, `${coordinate} as ${caller}`).toEqual(expected);
        seen += JSON.stringify(answers);
      }
      expect(seen).not.toMatch(/INTERNAL_SERVER_ERROR|TOO_LARGE/);
      expect([...new Set(seen.match(/(?<=SECRET-)\w+/g))].sort(), `what ${caller} saw`).toEqual(
        secretsSeenBy(caller),
      );
      if (!watchers.includes(caller)) expect(seen, `what ${caller} saw`).not.toContain(`"${ids.vault}"`);
    };
    await Promise.all(Object.keys(keys).map(walkAs)).finally(() => clearInterval(starting));
  });
});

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

test("no key, token or payload has reached the log", () => {
  expect(server.log.join("\n")).not.toMatch(/key-\w+|mrt_|SECRET-(input|output|signal)/);
});
