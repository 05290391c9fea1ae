import { describe, expect, test } from "vitest";
import { useServer } from "../http/test-server.js";
import { ask, codeOf, dataOf } from "../http/transports.js";
import { gate, reaches } from "../support/engines.js";
import { beforeRelease, booking, failRelease, keyedWorkflows, membership, released } from "./bookings.js";

const server = useServer({ workflows: keyedWorkflows });
const run = (query: string) => dataOf(server.url, { query });
const attempt = (query: string) => ask(server.url, { query });
const start = (orderNo: string, more = "") =>
  `mutation { start: startBooking(input: { orderNo: "${orderNo}" } ${more}) { id key tags startAt status blockedBy } }`;
const UNDO = "undo { status total done failed }";

async function waiting(orderNo: string) {
  const handle = await server.engine.start(booking, { orderNo });
  await reaches(handle, "WAITING");
  return handle;
}

describe("start", () => {
  test("adds tags and a time, and executions are found by key and by tags", async () => {
    const { start: later } = await run(
      start("later", 'tags: { rush: true }, startAt: "2999-01-31T10:00:00+01:00"'),
    );
    expect(later).toMatchObject({
      key: "later",
      tags: { customer: "kim", rush: "true" },
      startAt: "2999-01-31T09:00:00.000Z",
      status: "QUEUED",
    });
    await run(start("other"));
    const found = async (filter: string) =>
      (await run(`{ executions(filter: { ${filter} }) { nodes { id } totalCount } }`)).executions;
    const only = { nodes: [{ id: later.id }], totalCount: 1 };
    expect(await found('key: "later"')).toEqual(only);
    expect(await found('tags: { customer: "kim", rush: true }')).toEqual(only);
    expect(await found('tags: { customer: "sam", rush: true }')).toEqual({ nodes: [], totalCount: 0 });
  });

  test.each([
    start("bad", 'startAt: "2999-01-31T10:00:00"'),
    start("bad", "startAt: { year: 2999 }"),
    start("bad", 'tags: ["a"]'),
    start("bad", "tags: { a: { b: 1 } }"),
    start(""),
    "{ executions(filter: { tags: { customer: null } }) { totalCount } }",
    '{ executionByKey(workflowId: "booking", key: "") { id } }',
    'mutation { signalByKey(workflowId: "booking", key: "bad", name: "paid", keepForMs: -1) { outcome } }',
  ])("bad input is refused: %s", async (query) => {
    expect(codeOf(await attempt(query))).toBe("BAD_INPUT");
  });

  test("for a held key is refused with the holder's id, or uses the holder, or replaces it", async () => {
    const holder = await waiting("held");
    expect((await attempt(start("held"))).errors?.[0]?.extensions).toEqual({
      code: "ALREADY_RUNNING",
      status: 409,
      holderId: holder.id,
    });
    expect((await run(start("held", "ifRunning: USE"))).start.id).toBe(holder.id);

    const { start: next } = await run(start("held", "ifRunning: REPLACE"));
    await reaches(server.engine.get(booking, next.id), "WAITING");
    expect(await holder.summary()).toMatchObject({ status: "CANCELLED", undo: { status: "DONE" } });
    const latest = await run('{ executionByKey(workflowId: "booking", key: "held") { id } }');
    expect(latest.executionByKey).toEqual({ id: next.id });
  });
});

test("signalByKey keeps a signal for a key's first execution only with keepForMs, and counts a repeat once", async () => {
  const pay = (more = "") => `mutation {
    signalByKey(workflowId: "booking", key: "early", name: "paid", idempotencyKey: "event" ${more}) { outcome executionId } }`;
  expect(await run('{ executionByKey(workflowId: "booking", key: "early") { id } }')).toEqual({
    executionByKey: null,
  });
  expect(codeOf(await attempt(pay()))).toBe("NOT_FOUND");
  expect((await run(pay("keepForMs: 3600000"))).signalByKey).toEqual({
    outcome: "QUEUED",
    executionId: null,
  });
  expect(await (await server.engine.start(booking, { orderNo: "early" })).result()).toBe("early");

  const second = await waiting("early");
  expect((await run(pay())).signalByKey.executionId).not.toBe(second.id);
  expect(await second.waits()).toHaveLength(1);
});

test("a race's wait and its event list all its signals", async () => {
  const handle = await server.engine.start(membership, { member: "racing" });
  await reaches(handle, "WAITING");
  const { execution } = await run(`{ execution(id: "${handle.id}") {
    waits { name names } events(types: ["WaitOpened"]) { nodes { ... on WaitOpened { name names } } } } }`);
  const wait = { name: "changed", names: ["changed", "cancelled"] };
  expect(execution).toEqual({ waits: [wait], events: { nodes: [wait] } });
});

describe("an undo", () => {
  test("is waited for by awaitEnd but not by cancel, and rules out a restart from a node", async () => {
    const { id } = await waiting("slow");
    expect(codeOf(await attempt(`mutation { undo(executionId: "${id}") { id } }`))).toBe("NOTHING_TO_UNDO");
    const { open, opened } = gate();
    beforeRelease.set("slow", () => opened);
    const { cancel } = await run(`mutation { cancel(executionId: "${id}") { status undo { status } } }`);
    expect(cancel).toEqual({ status: "CANCELLED", undo: { status: "RUNNING" } });

    const ending = run(`{ execution(id: "${id}") { awaitEnd { ${UNDO} } } }`);
    const restart = await attempt(`mutation { restart(executionId: "${id}", fromNodeId: "payment") { id } }`);
    open();
    expect(codeOf(restart)).toBe("UNDONE");
    expect((await ending).execution.awaitEnd.undo).toEqual({ status: "DONE", total: 1, done: 1, failed: 0 });
  });

  test("that has failed shows why, and is tried again by undo", async () => {
    const { id } = await waiting("stuck");
    failRelease("stuck");
    const { cancel } = await run(`mutation { cancel(executionId: "${id}") {
      awaitEnd { ${UNDO} blockedBy undos { nodes { nodeId status attempts error { message } } } } } }`);
    expect(cancel.awaitEnd).toEqual({
      undo: { status: "FAILED", total: 1, done: 0, failed: 1 },
      blockedBy: expect.stringContaining('"reserve" has failed'),
      undos: {
        nodes: [
          { nodeId: "reserve", status: "FAILED", attempts: 1, error: { message: "The desk is closed" } },
        ],
      },
    });
    beforeRelease.delete("stuck");
    const { undo } = await run(`mutation { undo(executionId: "${id}") { awaitEnd { undo { status } } } }`);
    expect(undo.awaitEnd.undo.status).toBe("DONE");
    const { execution } = await run(`{ execution(id: "${id}") { commands { nodes { command } } } }`);
    expect(execution.commands.nodes).toEqual([{ command: "undo" }, { command: "cancel" }]);
  });

  test("is skipped by cancel with undo: false", async () => {
    const { id } = await waiting("skipped");
    const { cancel } = await run(
      `mutation { cancel(executionId: "${id}", undo: false) { awaitEnd { undo { status } } } }`,
    );
    expect(cancel.awaitEnd.undo.status).toBe("SKIPPED");
    expect(released).not.toContain("skipped");
  });
});
