import { createClient } from "millrace/client";
import { type Caller, createAccessToken, type HandlerOptions } from "millrace/server";
import { describe, expect, test } from "vitest";
import { booking, keyedWorkflows, membership, shopBooking } from "../graphql/bookings.js";
import { collect, reaches, refusal } from "../support/engines.js";
import { mount, useServer } from "./test-server.js";

const server = useServer({
  workflows: keyedWorkflows,
  apiKeys: [
    { key: "key-viewer", role: "VIEWER" },
    { key: "key-shop", role: "OPERATOR", namespaces: ["shop"] },
  ],
});
const FORBIDDEN = refusal("FORBIDDEN");

const withKey = (key: string) => createClient({ url: `${server.url}/graphql`, key });
const withToken = async (request: Parameters<typeof createAccessToken>[1]) =>
  withKey((await createAccessToken(server.engine, request)).token);

async function withLogin(caller: Partial<Caller>, authorize?: HandlerOptions["authorize"]) {
  const authenticate = () => ({ name: "kim", role: "OPERATOR" as const, ...caller });
  return createClient({ url: `${await mount({ engine: server.engine, authenticate, authorize })}/graphql` });
}

async function waiting(orderNo: string, workflow = booking) {
  const run = await server.engine.start(workflow, { orderNo });
  await reaches(run, "WAITING");
  return run;
}

/** Has a membership continue as new, and returns the id of its successor. */
async function continued(id: string) {
  const run = server.engine.get(membership, id);
  await run.signal("changed", { data: { plan: "pro" }, idempotencyKey: id });
  return (await run.awaitEnd()).continuedAsId as string;
}

describe("a token", () => {
  test.each([{ tags: { a: "b" } }, { startAt: "2999-01-01" }, { startAt: 0 }])(
    "cannot start with %o",
    async (options) => {
      const client = await withToken({ workflowId: "booking" });
      await expect(client.start("booking", { orderNo: "options" }, options)).rejects.toEqual(FORBIDDEN);
    },
  );

  test("neither uses another's execution, nor replaces or undoes any", async () => {
    const [client, other] = [await withToken({ workflowId: "booking" }), await waiting("another's")];
    const own = await client.start("booking", { orderNo: "own" });
    const start = (orderNo: string, ifRunning: "use" | "replace") =>
      client.start("booking", { orderNo }, { ifRunning });
    expect((await start("own", "use")).id).toBe(own.id);
    await expect(start("another's", "use")).rejects.toEqual(FORBIDDEN);
    await expect(start("another's", "replace")).rejects.toEqual(FORBIDDEN);
    await expect(start("own", "replace")).rejects.toEqual(FORBIDDEN);
    await expect(own.undo()).rejects.toEqual(FORBIDDEN);
    expect(await other.status()).toBe("WAITING");
  });

  test("reaches by key only what it covers, and is told the same of other keys as of unused ones", async () => {
    const [own] = [await waiting("covered"), await waiting("uncovered")];
    const client = await withToken({ executionId: own.id, signals: ["paid"] });
    for (const key of ["uncovered", "unused"]) {
      const handle = client.byKey("booking", key);
      await expect(handle.summary()).rejects.toEqual(refusal("NOT_FOUND"));
      await expect(handle.signal("paid", { keepFor: "1h" })).rejects.toEqual(
        refusal("FORBIDDEN", /^You are not allowed to send that signal to this key\.$/),
      );
    }
    expect(await client.byKey("booking", "covered").signal("paid")).toMatchObject({ executionId: own.id });
    expect(await client.byKey("booking", "covered").result()).toBe("covered");

    await waiting("covered");
    await expect(client.byKey("booking", "covered").signal("paid")).rejects.toEqual(FORBIDDEN);
  });

  test("for an execution covers those that continue it as new, but no earlier one and no restart", async () => {
    const { id: first } = await server.engine.start(membership, { member: "line" });
    const second = await continued(first);
    const third = await continued(second);
    const fourth = await continued(third);
    await reaches(server.engine.get(membership, fourth), "WAITING");
    const { id: restarted } = await server.engine.get(membership, fourth).restart("month");
    const afterRestart = await continued(restarted);

    const reads = async (executionId: string) => {
      const client = await withToken({ executionId });
      const ids = [first, second, third, fourth, restarted, afterRestart];
      return Promise.all(
        ids.map((id) =>
          client
            .get(id)
            .summary()
            .then(
              () => "read",
              ({ code }) => code,
            ),
        ),
      );
    };
    expect(await reads(first)).toEqual(["read", "read", "read", "read", "FORBIDDEN", "FORBIDDEN"]);
    expect(await reads(second)).toEqual(["FORBIDDEN", "read", "read", "read", "FORBIDDEN", "FORBIDDEN"]);
  });

  test("for a workflow covers the successors of what its holder started", async () => {
    const client = await withToken({ workflowId: "membership", signals: ["cancelled"] });
    const run = await client.start("membership", { member: "holder" });
    const latest = await continued(await continued(run.id));
    expect(await client.byKey("membership", "holder").signal("cancelled")).toMatchObject({
      executionId: latest,
    });
    expect(await run.result()).toBe("pro");
  });
});

test("a caller who may not see outputs neither sees keys and tags nor searches by them", async () => {
  const { id } = await waiting("hidden");
  const [login, token] = [await withLogin({ outputs: false }), await withToken({ executionId: id })];
  for (const client of [login, token]) expect(await client.get(id).summary()).toMatchObject({ key: null });
  for (const client of [login, token]) expect((await client.get(id).summary()).tags).toEqual({});
  for (const filter of [{ key: "hidden" }, { tags: { customer: "kim" } }]) {
    await expect(login.executions(filter)).rejects.toEqual(FORBIDDEN);
    await expect(login.countExecutions(filter)).rejects.toEqual(FORBIDDEN);
    await expect(collect(login.watchExecutions(filter))).rejects.toEqual(FORBIDDEN);
  }
  await expect(login.byKey("booking", "hidden").summary()).rejects.toEqual(FORBIDDEN);
  expect(await withKey("key-viewer").byKey("booking", "hidden").summary()).toMatchObject({
    key: "hidden",
    tags: { customer: "kim" },
  });
});

test("a key that is confined to a namespace finds and signals nothing of another by key", async () => {
  const [outside, inside] = [await waiting("twice"), await waiting("twice", shopBooking)];
  const client = withKey("key-shop");
  expect((await client.byKey("booking", "twice", { namespace: "shop" }).summary()).id).toBe(inside.id);
  expect((await client.executions({ key: "twice" })).edges.map(({ node }) => node.id)).toEqual([inside.id]);
  for (const workflowId of ["booking", "default/booking"]) {
    for (const key of ["twice", "unused"]) {
      await expect(client.byKey(workflowId, key).summary()).rejects.toEqual(refusal("NOT_FOUND"));
      await expect(client.byKey(workflowId, key).signal("paid", { keepFor: "1h" })).rejects.toEqual(
        FORBIDDEN,
      );
    }
  }
  expect(await outside.status()).toBe("WAITING");
});

describe("authorize", () => {
  test("must allow the cancel of a holder that a start replaces", async () => {
    const holder = await waiting("replaced");
    const replace = async (authorize: HandlerOptions["authorize"]) =>
      (await withLogin({}, authorize)).start("booking", { orderNo: "replaced" }, { ifRunning: "replace" });
    await expect(replace(({ action }) => action !== "cancel")).rejects.toEqual(FORBIDDEN);
    expect(await holder.status()).toBe("WAITING");
    await replace(({ action, execution }) => action !== "cancel" || execution?.id === holder.id);
    expect((await holder.awaitEnd()).status).toBe("CANCELLED");
  });

  test("is asked about an undo, which a viewer may not send", async () => {
    const run = await waiting("undone");
    await run.cancel({ undo: false });
    await expect(withKey("key-viewer").get(run.id).undo()).rejects.toEqual(FORBIDDEN);
    const refused = await withLogin({}, ({ action }) => action !== "undo");
    await expect(refused.get(run.id).undo()).rejects.toEqual(FORBIDDEN);
    expect((await run.summary()).undo?.status).toBe("SKIPPED");
    const allowed = await withLogin({}, ({ action }) => action === "undo" || action === "read");
    await allowed.get(run.id).undo();
    expect((await run.awaitEnd()).undo?.status).toBe("DONE");
  });

  test("is asked about a signal to a key that has no execution, without one", async () => {
    const asked: unknown[] = [];
    const client = await withLogin({}, ({ action, workflowId, execution, signal }) => {
      asked.push([action, workflowId, execution, signal]);
      return false;
    });
    await expect(client.byKey("booking", "unused").signal("paid", { keepFor: "1h" })).rejects.toEqual(
      FORBIDDEN,
    );
    expect(asked).toContainEqual(["signal", "booking", undefined, "paid"]);
  });
});
