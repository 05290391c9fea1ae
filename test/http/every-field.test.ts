import type { GraphQLObjectType } from "graphql";
import { describe, expect, test } from "vitest";
import { coreSchema } from "../../server/graphql/schema.js";
import { collect } from "../support/engines.js";
import { useKeyedServer } from "./keyed-server.js";
import { fieldsOf, SchemaWalk } from "./schema-walk.js";
import { type Answer, TRANSPORTS, type Transport } from "./transports.js";

const { server, keys, ids } = useKeyedServer();

describe("every field of the schema", () => {
  const admins = ["admin", "insider"];
  const operators = [...admins, "operator"];
  const readers = [...operators, "viewer"];
  const watchers = [...readers, "token", "fullToken"];
  const keyHolders = [...readers, "outsider"];
  const known = [...watchers, "outsider", "startToken", "otherToken"];
  const onChild = () => `executionId: "${ids.child}"`;
  const byKey = 'workflowId: "vault", namespace: "bank", key: "SECRET-input"';
  const dryRun = 'filter: { namespace: "bank", workflowId: "vault" }, dryRun: true';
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
    "Query.failures": [keyHolders],
    "Query.activity": [keyHolders, 'filter: { createdAfter: "2020-01-01T00:00:00Z" }'],
    "Query.sharedLimits": [keyHolders],
    "Query.bulkOperations": [keyHolders],
    "Query.bulkOperation": [keyHolders, 'id: "none"'],
    "Query.workflow": [readers, 'id: "vault", namespace: "bank"'],
    "Query.validateWorkflow": [readers, definition],
    "Query.checkDeploy": [admins, `workflows: [{ ${definition} }]`],
    "Query.execution": [watchers, `id: "${ids.vault}"`],
    "Query.executionByKey": [known, byKey],
    "Mutation.start": [[...operators, "startToken"], 'workflowId: "echo", namespace: "bank"'],
    "Mutation.signal": [[...operators, "token"], `${onChild()}, name: "open"`],
    "Mutation.signalByKey": [[...operators, "token"], `${byKey}, name: "open", nodeId: "none"`],
    "Mutation.restart": [operators, `${onChild()}, fromNodeId: "none"`],
    "Mutation.retryNode": [operators, `${onChild()}, nodeId: "none"`],
    "Mutation.resume": [operators, onChild()],
    "Mutation.upgrade": [operators, onChild()],
    "Mutation.cancel": [operators, onChild()],
    "Mutation.undo": [operators, onChild()],
    "Mutation.redoFailed": [operators, `${onChild()}, nodeId: "none"`],
    "Mutation.pause": [operators, onChild()],
    "Mutation.unpause": [operators, onChild()],
    "Mutation.pauseWorkflow": [operators, 'workflowId: "none", namespace: "bank"'],
    "Mutation.unpauseWorkflow": [operators, 'workflowId: "none", namespace: "bank"'],
    "Mutation.retryAll": [operators, dryRun],
    "Mutation.resumeAll": [operators, dryRun],
    "Mutation.cancelAll": [operators, dryRun],
    "Mutation.upgradeAll": [operators, dryRun],
    "Mutation.erase": [admins, dryRun],
    "Mutation.stopBulkOperation": [keyHolders, 'id: "none"'],
    "Mutation.createAccessToken": [operators, onChild()],
    "Mutation.deployWorkflow": [admins, definition],
    "Mutation.deployWorkflows": [admins, definition],
    "Mutation.removeWorkflow": [admins, 'id: "none", namespace: "bank"'],
    "Mutation.setLimits": [["admin"], "limits: {}"],
    "Subscription.execution": [watchers, `id: "${ids.vault}"`],
    "Subscription.events": [watchers, `executionId: "${ids.vault}"`],
    "Subscription.executions": [readers, 'filter: { namespace: "bank" }'],
    "Subscription.executionChanges": [readers, 'filter: { namespace: "bank" }'],
    "Subscription.approvals": [keyHolders],
  });

  const everySecret = ["definition", "input", "log", "output", "signal", "stack"];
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
      "Execution.attempts": 'nodeId: "fail"',
      "Execution.awaitEnd": "timeoutMs: 0",
      "Workflow.setAsidePorts": 'nodeId: "fail"',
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
    // The subscription to new executions says nothing until there is one.
    const start = () => server.engine.operations.start({ workflowId: "echo", namespace: "bank" });
    const starting = /^subscription \{ execution(s|Changes)\b/.test(query)
      ? setInterval(start, 200)
      : undefined;
    return collect(transport(server.url, { query, key: keys[caller] }), isLast).finally(() =>
      clearInterval(starting),
    );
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
    await Promise.all(Object.keys(keys).map(walkAs));
  });
});

test("no key, token or payload has reached the log", () => {
  expect(server.log.join("\n")).not.toMatch(/key-\w+|mrt_|SECRET-(input|output|signal)/);
});
