import { workflow } from "millrace";
import { createClient } from "millrace/client";
import { serve } from "millrace/server";
import { expect, onTestFinished, test } from "vitest";
import { query, withPostgres } from "../support/databases.js";
import { reaches, recordingLogger } from "../support/engines.js";

const asking = workflow({ id: "asking", signals: { go: null } }, (start) =>
  start.waitForSignal("boss", "go").step("fetch", () => {
    throw new TypeError("fetch failed", {
      cause: Object.assign(new Error("db-1 refused"), { code: "ECONNREFUSED" }),
    });
  }),
);
const echo = {
  workflowId: "echo",
  nodes: [
    { nodeId: "in", type: "API_TRIGGER" },
    { nodeId: "out", type: "RESULT_TERMINAL" },
  ],
  edges: [{ source: "in", target: "out" }],
};

withPostgres((database) => {
  async function served() {
    const { databaseUrl } = await database.create();
    const server = await serve({ port: 0, databaseUrl, workflows: [asking], logger: recordingLogger() });
    onTestFinished(() => server.close());
    const url = `${server.url}/graphql`;
    const client = createClient({ url });
    const { operations } = server.engine;
    const waiting = async () => {
      const run = await client.start("asking");
      await reaches(run, "WAITING");
      return run;
    };
    const recorded = async () =>
      (await operations.commands({})).edges.map(({ node }) => node.command).reverse();
    return { databaseUrl, url, client, operations, waiting, recorded };
  }

  test("a command that cannot be recorded does not take effect", async () => {
    const { databaseUrl, client, operations, waiting } = await served();
    const [open, failed] = [await waiting(), await waiting()];
    await failed.signal("go");
    await failed.awaitEnd();
    const state = async () => [
      await operations.executions({}),
      await operations.approvals({}),
      await operations.limits(),
      await operations.workflows(),
    ];
    const before = await state();
    await query(databaseUrl, "alter table millrace.commands add constraint refuse check (false) not valid");
    const commands = [
      () => open.signal("go"),
      () => open.cancel(),
      () => open.restart(),
      () => failed.retryNode("fetch"),
      () => client.deploy(echo),
      () => client.setLimits({ maxConcurrent: 1 }),
      () => client.createAccessToken({ executionId: open.id }),
    ];
    for (const command of commands) await expect(command(), String(command)).rejects.toThrow();
    expect(await state()).toEqual(before);
  });

  test("a signal or cancel that is sent again is recorded once", async () => {
    const { waiting, recorded } = await served();
    const [signalled, cancelled] = [await waiting(), await waiting()];
    for (const _ of [1, 2]) await signalled.signal("go", { idempotencyKey: "event" });
    for (const _ of [1, 2]) await cancelled.cancel();
    expect(await recorded()).toEqual(["signal", "cancel"]);
  });

  test("a failure's causes go through the API, to callers who may see stack traces", async () => {
    const { url, client, operations, waiting } = await served();
    const run = await waiting();
    await run.signal("go");
    const { error } = await run.awaitEnd();
    expect(error?.causes).toEqual([{ name: "Error", message: "db-1 refused", code: "ECONNREFUSED" }]);
    expect(error).toEqual((await operations.execution(run.id))?.error);
    const { token } = await client.createAccessToken({ executionId: run.id });
    expect((await createClient({ url, key: token }).get(run.id).summary()).error).toMatchObject({
      message: "fetch failed",
      causes: [],
    });
  });
});
