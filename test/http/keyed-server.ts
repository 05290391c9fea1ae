import { merge, workflow } from "millrace";
import { createAccessToken } from "millrace/server";
import { beforeAll } from "vitest";
import { z } from "zod";
import { echo, workflows } from "../graphql/workflows.js";
import { useServer } from "./test-server.js";
import { ask } from "./transports.js";

/** Holds a marked secret in each place where a workflow can hold one, and then stays waiting. */
const vault = workflow(
  {
    id: "vault",
    namespace: "bank",
    description: "SECRET-definition",
    input: z.object({ pin: z.string() }),
    signals: { open: z.string(), shut: null },
    key: ({ pin }) => pin,
    tags: ({ pin }) => ({ pin }),
  },
  (start) => {
    const failed = start.step("fail", (_, { log }): number => {
      log.debug("SECRET-log");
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

/** A server with a key for each role, a waiting execution of `vault`, and a credential for each kind of caller. */
export function useKeyedServer() {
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

  return { server, keys, ids, as, tokenFor };
}
