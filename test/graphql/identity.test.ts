import { isObjectType } from "graphql";
import { workflow } from "millrace";
import { createClient } from "millrace/client";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { coreSchema } from "../../server/graphql/schema.js";
import { eventually, reaches } from "../support/engines.js";
import { useApi } from "./api.js";
import { passThrough, review } from "./workflows.js";

const { server, run, finish, startReview } = useApi();

const MESSAGE = "{ __typename id port payload }";
const WORKFLOW = "{ __typename id namespace version }";
const WAIT = `{ __typename id executionId message ${MESSAGE} }`;
const EXECUTION = `{ __typename id workflow ${WORKFLOW} waits ${WAIT} nodes { output { nodes ${MESSAGE} } }
  results { nodes ${MESSAGE} } events { nodes { ... on MessageEmitted { message ${MESSAGE} } } } }`;

type Entity = { __typename?: string; id?: string };

/** Every object in the answers that a normalising cache would store under its `__typename` and `id`. */
function entitiesIn(value: unknown): Entity[] {
  if (typeof value !== "object" || value === null) return [];
  const inner = Object.values(value).flatMap(entitiesIn);
  return "__typename" in value ? [value as Entity, ...inner] : inner;
}

/** A restart from `check` keeps the open wait. */
const forked = workflow({ id: "forked", signals: { go: null } }, (start) => {
  start.step("check", () => 2);
  return start.map("one", () => 1).waitForSignal("first", "go");
});

describe("an id", () => {
  test("never stands for two different objects of a type", async () => {
    const { operations } = server.engine;
    const answers: unknown[] = [];
    const read = async (id: string) => answers.push(await run(`{ execution(id: "${id}") ${EXECUTION} }`));

    for (const namespace of ["default", "shop", "billing"])
      await operations.deploy(passThrough("order"), namespace);
    const old = await finish("order", 1);
    await read(old.id);
    await operations.deploy({ ...passThrough("order"), revision: 2 });
    await read((await finish("order", 2)).id);
    await read((await finish("spread", { count: 3 })).id);
    answers.push(await run(`{ workflows ${WORKFLOW} workflow(id: "order") ${WORKFLOW} }`));

    await operations.load([forked]);
    const origin = await server.engine.start(forked, {});
    await reaches(origin, "WAITING");
    await read(origin.id);
    const fork = await origin.restart("check" as never);
    await eventually(async () => expect(await fork.waits()).toHaveLength(1));
    await read(fork.id);
    answers.push(await run(`{ approvals { nodes ${WAIT} } }`));
    await fork.cancel();
    for (const id of [origin.id, fork.id]) await operations.cancelAll({ idPrefix: id });
    answers.push(await run("{ bulkOperations { nodes { __typename id total } } }"));

    const cache = new Map<string, Entity>();
    for (const entity of entitiesIn(answers)) {
      const key = `${entity.__typename}:${entity.id}`;
      expect.soft(entity, key).toEqual(cache.get(key) ?? entity);
      cache.set(key, entity);
    }
    const typesWithId = Object.values(coreSchema.getTypeMap())
      .filter(isObjectType)
      .filter((type) => "id" in type.getFields());
    expect(new Set([...cache.values()].map(({ __typename }) => __typename))).toEqual(
      new Set(typesWithId.map(({ name }) => name)),
    );
  });

  test("of a workflow is accepted wherever a workflow is named", async () => {
    await server.engine.operations.deploy(passThrough("refund"), "store");
    const [{ id, workflowId }] = (await run('{ workflows(namespace: "store") { id workflowId } }')).workflows;
    expect([id, workflowId]).toEqual(["store/refund", "refund"]);
    const { start } = await run(
      `mutation { start(workflowId: "${id}", namespace: "store") { workflow { id version } } }`,
    );
    const pinned = start.workflow;
    expect(pinned.id).toBe(`store/refund/${pinned.version}`);
    expect(
      await run(`{ current: workflow(id: "${id}") { id } pinned: workflow(id: "${pinned.id}") { id version }
        elsewhere: workflow(id: "${id}", namespace: "default") { id } plain: workflow(id: "echo") { id }
        executions(filter: { workflowId: "${id}" }) { totalCount } }`),
    ).toEqual({
      current: { id },
      pinned,
      elsewhere: null,
      plain: { id: "echo" },
      executions: { totalCount: 1 },
    });
  });

  test("of a wait answers it in a fork too, and the client still has the id that the events have", async () => {
    await server.engine.operations.load([forked]);
    const origin = await server.engine.start(forked, {});
    await reaches(origin, "WAITING");
    const waitsOf = async (id: string) =>
      (await run(`{ execution(id: "${id}") { waits { id waitId } } }`)).execution.waits;
    const [{ id: first, waitId }] = await waitsOf(origin.id);
    expect(first).toBe(waitId);
    const fork = await origin.restart("check" as never);
    await eventually(async () => expect(await fork.waits()).toHaveLength(1));

    expect(
      await createClient({ url: `${server.url}/graphql` })
        .get(fork.id)
        .waits(),
    ).toMatchObject([{ id: waitId }]);
    const [{ id }] = await waitsOf(fork.id);
    const query = `mutation { signal(executionId: "${fork.id}", name: "go", waitId: "${id}") { outcome } }`;
    expect((await run(query)).signal.outcome).toBe("ACCEPTED");
  });
});

test("a page says where it begins, and whether anything is still before it", async () => {
  const ids = [await startReview(), await startReview()];
  const query = `query ($after: String) { approvals(workflowId: "review", first: 1, after: $after) {
    edges { cursor } pageInfo { hasPreviousPage startCursor } } }`;
  const { edges, pageInfo } = (await run(query)).approvals;
  const after = edges[0].cursor;
  expect(pageInfo).toEqual({ hasPreviousPage: false, startCursor: after });
  expect((await run(query, { after })).approvals.pageInfo.hasPreviousPage).toBe(true);
  await server.engine.operations.cancel(ids[0] as string);
  expect((await run(query, { after })).approvals.pageInfo.hasPreviousPage).toBe(false);
});

test.each(["just before", "just after"])(
  "status agrees with the rest of an answer when the execution ends %s its nodes are read",
  async (when) => {
    const { operations } = server.engine;
    const handle = server.engine.get(review, await startReview());
    const end = async () => {
      await handle.signal("verdict", { data: { note: "" } });
      await handle.awaitEnd();
    };
    const { nodes } = operations;
    const spy = vi.spyOn(operations, "nodes").mockImplementationOnce(async (id) => {
      if (when === "just before") await end();
      const runs = await nodes(id);
      if (when === "just after") await end();
      return runs;
    });
    onTestFinished(() => spy.mockRestore());

    const query = `{ execution(id: "${handle.id}") { status endedAt result results { totalCount nodes { port } } waits { id } nodes { status } } }`;
    const during = await run(query);
    expect(during.execution.status).toBe("SUCCESS");
    expect(during).toEqual(await run(query));
  },
);
