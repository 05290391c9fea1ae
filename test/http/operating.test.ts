import { workflow } from "millrace";
import { type Client, createClient } from "millrace/client";
import { type Caller, createAccessToken, type HandlerOptions } from "millrace/server";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { collect, eventually, reaches, refusal } from "../support/engines.js";
import { unique } from "../support/ledger.js";
import { mount, useServer } from "./test-server.js";

const input = z.object({ customer: z.string(), isBad: z.boolean().default(false) });
const tags = ({ customer }: { customer: string }) => ({ customer });
const fixed = new Set<string>();

const inNamespace = (namespace: string) => {
  const ask = workflow({ id: "ask", namespace, signals: { ok: null } }, (start) =>
    start.tap("write", (_, ctx) => ctx.progress("token")).waitForSignal("wait", "ok"),
  );
  return workflow({ id: "order", namespace, input, tags }, (start) =>
    start
      .tap("charge", ({ customer, isBad }, { log }) => {
        log.info("charging", { customer });
        if (isBad && !fixed.has(customer)) throw new Error("Declined");
      })
      .subWorkflow("confirm", ask),
  );
};
const [shop, bank] = [inNamespace("shop"), inNamespace("bank")];

const quick = workflow({ id: "quick" }, (start) => start.map("one", () => 1));
const failsAfterChild = workflow({ id: "fails-after-child" }, (start) =>
  start.subWorkflow("child", quick).tap("fail", () => {
    throw new Error("Failed");
  }),
);

const server = useServer({
  workflows: [shop, bank, failsAfterChild],
  apiKeys: [
    { key: "key-viewer", role: "VIEWER" },
    { key: "key-operator", role: "OPERATOR", name: "on-call" },
    { key: "key-admin", role: "ADMIN", name: "privacy" },
    { key: "key-shop", role: "ADMIN", namespaces: ["shop"] },
  ],
});
const FORBIDDEN = refusal("FORBIDDEN");

const withKey = (key: string) => createClient({ url: `${server.url}/graphql`, key });
const withToken = async (request: Parameters<typeof createAccessToken>[1]) =>
  withKey((await createAccessToken(server.engine, request)).token);

async function withLogin(caller: Partial<Caller>, authorize?: HandlerOptions["authorize"]) {
  const authenticate = () => ({ name: "kim", role: "ADMIN" as const, ...caller });
  return createClient({ url: `${await mount({ engine: server.engine, authenticate, authorize })}/graphql` });
}

/** An order of one new customer in each namespace. */
async function orders(isBad: boolean) {
  const customer = unique("customer");
  const runs = await Promise.all(
    [shop, bank].map((built) => server.engine.start(built, { customer, isBad })),
  );
  for (const run of runs)
    await (isBad
      ? reaches(run, "FAILURE")
      : eventually(async () => expect(await run.waits({ descendants: true })).toHaveLength(1)));
  const [inShop, inBank] = runs as [(typeof runs)[0], (typeof runs)[0]];
  return { customer, inShop, inBank, filter: { tags: { customer }, root: true } };
}

test("a client finds a failure, reads what failed it, retries all like it and erases them, and each is recorded", async () => {
  const { customer, inShop, filter } = await orders(true);
  const client = withKey("key-operator");
  const [group] = await client.failures({ ...filter, namespace: "shop" });
  expect(group).toMatchObject({
    nodeId: "charge",
    error: "Error: Declined",
    count: 1,
    executionId: inShop.id,
  });
  expect((await client.get(inShop.id).attempts("charge")).edges).toMatchObject([
    { node: { input: { payload: { customer } }, logs: [{ message: "charging", fields: { customer } }] } },
  ]);

  fixed.add(customer);
  const retry = await client.retryAll({ ...filter, error: group?.error });
  expect(await client.awaitBulkOperation(retry.id)).toMatchObject({ status: "DONE", done: 2, by: "on-call" });
  expect(await client.failures({ ...filter, continued: false })).toEqual([]);
  const { operations } = server.engine;
  expect((await operations.commands({ executionId: inShop.id })).edges).toMatchObject([
    { node: { by: "on-call" } },
  ]);

  const erasure = await withKey("key-admin").erase(filter, { cancel: true });
  expect(await client.awaitBulkOperation(erasure.id)).toMatchObject({ status: "DONE", refused: 0 });
  expect(await client.countExecutions({ tags: { customer } })).toBe(0);
  const records = (await operations.commands({ within: ["shop"] })).edges.map(({ node }) => node);
  expect(records.slice(0, 2)).toMatchObject([{ command: "erase", by: "privacy" }, { command: "retryAll" }]);
  expect(JSON.stringify([records, await client.bulkOperations()])).not.toContain(customer);
});

test("a viewer changes nothing, and only an admin erases", async () => {
  const { inShop, filter } = await orders(false);
  const viewer = withKey("key-viewer");
  const refused = [
    viewer.cancelAll(filter),
    viewer.retryAll(filter),
    viewer.get(inShop.id).pause(),
    viewer.get(inShop.id).redoFailed("charge"),
    viewer.workflow("order", "shop").pause(),
    withKey("key-operator").erase(filter, { cancel: true }),
  ];
  await Promise.all(refused.map((command) => expect(command).rejects.toEqual(FORBIDDEN)));
  expect(await inShop.summary()).toMatchObject({ status: "WAITING", paused: false });
});

test("a key of one namespace counts, changes and sees nothing of another", async () => {
  const { inShop, inBank, filter } = await orders(true);
  const client = withKey("key-shop");
  expect((await client.failures(filter)).map(({ namespace }) => namespace)).toEqual(["shop"]);
  await expect(client.workflow("order", "bank").pause()).rejects.toThrow();
  await expect(client.get(inBank.id).attempts("charge")).rejects.toThrow();

  const both = await withKey("key-admin").retryAll(filter, { perSecond: 0.001 });
  expect(await client.bulkOperation(both.id)).toBeNull();
  await expect(client.stopBulkOperation(both.id)).rejects.toThrow();
  await withKey("key-admin").stopBulkOperation(both.id);

  await client.awaitBulkOperation((await client.erase(filter, { cancel: true })).id);
  await expect(inShop.summary()).rejects.toEqual(refusal("NOT_FOUND"));
  expect(await inBank.status()).toBe("FAILURE");
});

test("a bulk command leaves out what authorize refuses", async () => {
  const { inShop, inBank, filter } = await orders(false);
  const client = await withLogin({}, ({ execution }) => execution?.id !== inBank.id);
  const { id } = await client.cancelAll(filter);
  expect(await client.awaitBulkOperation(id)).toMatchObject({ total: 1, done: 1 });
  await reaches(inShop, "CANCELLED");
  expect(await inBank.status()).toBe("WAITING");
});

test("a caller whom authorize confines to one workflow follows and stops its own bulk operation", async () => {
  const { filter } = await orders(false);
  const own = { namespace: "shop", workflowId: "order" };
  const client = await withLogin(
    {},
    ({ namespace, workflowId }) => namespace === own.namespace && workflowId === own.workflowId,
  );
  const { id } = await client.cancelAll({ ...filter, ...own });
  expect(await client.awaitBulkOperation(id)).toMatchObject({ done: 1 });
  expect(await client.stopBulkOperation(id)).toMatchObject({ id });
});

describe("the record of commands", () => {
  const latest = async (client: Client) =>
    (
      await client.request<{ commands: { nodes: { command: string; details: object }[] } }>(
        "{ commands(first: 5) { nodes { command details } } }",
      )
    ).commands.nodes;

  test("gives a restricted caller the filter and the total only of its own bulk commands", async () => {
    const { inShop, inBank } = await orders(false);
    const filter = { ids: [inShop.id, inBank.id] };
    const detailsFor = async (client: Client) =>
      (await latest(client)).find(({ command }) => command === "cancelAll")?.details;
    const sender = await withLogin({ name: "sender" }, () => true);
    const { id } = await sender.awaitBulkOperation((await sender.cancelAll(filter)).id);

    for (const client of [sender, withKey("key-viewer")])
      expect(await detailsFor(client)).toMatchObject({ filter, total: 2 });
    for (const client of [withKey("key-shop"), await withLogin({}, () => true)])
      expect(await detailsFor(client)).toEqual({ bulkId: id, perSecond: null });
  });

  test("leaves out the commands for a workflow that authorize hides", async () => {
    await withKey("key-admin").pauseWorkflow("ask", { namespace: "shop" });
    await withKey("key-admin").unpauseWorkflow("ask", { namespace: "shop" });
    const commandsFor = async (hidden: string) =>
      (await latest(await withLogin({}, ({ workflowId }) => workflowId !== hidden))).map(
        ({ command }) => command,
      );
    expect(await commandsFor("order")).toContain("pauseWorkflow");
    expect(await commandsFor("ask")).not.toContain("pauseWorkflow");
  });
});

test("a client's own operations do not have authorize asked about every workflow", async () => {
  const actions = new Set<string>();
  const client = await withLogin({}, ({ action }) => Boolean(actions.add(action)));
  const run = await client.start("ask", undefined, { namespace: "shop" });
  await run.cancel();
  await expect(client.byKey("ask", "none").signal("ok")).rejects.toEqual(refusal("NOT_FOUND"));
  expect([...actions].sort()).toEqual(["cancel", "read", "signal", "start"]);
});

test("a client pauses a workflow", async () => {
  const orderClient = withKey("key-operator").workflow("order", "bank");
  await orderClient.pause();
  const run = await orderClient.start({ customer: "paused" });
  expect(await run.summary()).toMatchObject({ status: "QUEUED", paused: true });
  await orderClient.unpause();
  await reaches(run, "WAITING");
});

describe("a token", () => {
  test("follows the descendants and answers them at the root's id, but reads no logs", async () => {
    const { inShop } = await orders(false);
    const run = (await withToken({ executionId: inShop.id, signals: ["ok"] })).get(inShop.id);
    const events = collect(run.events({ descendants: true }));
    expect(await run.waits({ descendants: true })).toMatchObject([{ name: "ok", nodeId: "wait" }]);
    await run.signal("ok");
    expect(await events).toContainEqual(expect.objectContaining({ type: "ProgressReported", data: "token" }));
    expect(JSON.stringify(await events)).not.toContain("charging");
  });

  test("for a retry covers the children that it has from its origin, and not the origin", async () => {
    const failed = await server.engine.start(failsAfterChild);
    await reaches(failed, "FAILURE");
    const [child] = (await server.engine.operations.executions({ parentId: failed.id })).edges;
    const { id } = await failed.retryNode("fail");
    const client = await withToken({ executionId: id });
    expect(await collect(client.get(id).events({ descendants: true }))).toContainEqual(
      expect.objectContaining({ type: "ExecutionEnded", executionId: child?.node.id }),
    );
    await expect(client.get(failed.id).status()).rejects.toEqual(FORBIDDEN);
  });

  test("cancels only with cancel: true, only its own execution, and never without the undo", async () => {
    const { inShop, inBank, filter } = await orders(false);
    const executionId = inShop.id;
    await expect((await withToken({ executionId })).get(executionId).cancel()).rejects.toEqual(FORBIDDEN);
    const client = await withToken({ executionId, cancel: true });
    await expect(client.get(inBank.id).cancel()).rejects.toThrow();
    await expect(client.cancelAll(filter)).rejects.toEqual(FORBIDDEN);
    await expect(client.get(executionId).pause()).rejects.toEqual(FORBIDDEN);
    await expect(client.get(executionId).cancel({ undo: false })).rejects.toEqual(FORBIDDEN);
    expect(await client.get(executionId).cancel()).toMatchObject({ status: "CANCELLED" });
    expect(await inBank.status()).toBe("WAITING");
  });
});
