import { workflow } from "millrace";
import { type RunningServer, serve } from "millrace/server";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { createFolder, runCli, spawnCli } from "../support/cli.js";
import { embedded } from "../support/databases.js";
import { eventually, range } from "../support/engines.js";
import { freePort } from "../support/postgres-cluster.js";
import { calling, expectRefusal, jsonWorkflow, pretty } from "./sources.js";

const calls = { load: 0, ship: 0 };
const shipping = workflow({ id: "shipping", namespace: "shop" }, (start) =>
  start
    .step("load", () => ++calls.load)
    .step("ship", (load) => {
      if (++calls.ship === 1) throw new Error("no\ncarrier \x1b[31m");
      return { load };
    }),
);
const review = workflow(
  {
    id: "審査",
    input: z.object({ amount: z.number() }),
    signals: { "sign off": z.object({ by: z.string() }) },
  },
  (start) =>
    start
      .waitForSignal("boss", "sign off")
      .map("signed", ({ amount }, { metadata }) => ({ amount, by: metadata["signal.data"].by })),
);

let server: RunningServer;
beforeAll(async () => {
  const apiKeys = [{ role: "ADMIN" as const, key: "secret" }];
  server = await serve({ ...(await embedded.create()), port: 0, apiKeys, workflows: [shipping, review] });
});
afterAll(() => server.close());

const settings = () => ({ env: { MILLRACE_URL: server.url, MILLRACE_KEY: "secret" } });
const millrace = (...args: string[]) => runCli(args, settings());
const json = async (...args: string[]) => JSON.parse((await millrace(...args, "--json")).stdout);

test("start --watch says how to answer a wait, and prints the results once that is done", async () => {
  const watching = spawnCli(["start", "審査", "--input", '{"amount":3}', "--watch"], settings());
  const [, id = "", wait = ""] = await watching.waitFor(/millrace signal (\S+) 'sign off' --wait (\S+)\n/);

  expect((await millrace("show", id)).stdout).toMatch(
    /Status +WAITING.*boss +WAIT_FOR_SIGNAL +WAITING.*--wait/s,
  );
  const answer = await millrace("signal", id, "sign off", "--wait", wait, "--data", '{"by":"Kim"}');
  expect(answer.stdout).toBe(`Execution ${id} took the signal.\n`);

  const { code, stdout } = await watching.exited;
  expect({ code, results: JSON.parse(stdout) }).toEqual({ code: 0, results: [{ amount: 3, by: "Kim" }] });
  expect((await millrace("show", id)).stdout).toContain('RESULTS\n{"amount":3,"by":"Kim"}\n');
});

test("a failed execution is listed, retried at its node and restarted from another", async () => {
  const failed = await millrace("start", "shop/shipping", "--watch");
  expectRefusal(failed, 'failed at node "ship"');
  const [, id = ""] = /^Execution (\S+)$/m.exec(failed.stderr) ?? [];

  const { stdout: table } = await millrace("list", "--status", "failure,aborted");
  expect(table).toMatch(
    /^ID +WORKFLOW +STATUS +CREATED +TOOK +NOTE\n.* shop\/shipping +FAILURE .* no carrier \\x1b\[31m\n$/,
  );

  expect(await json("retry", id, "--watch")).toEqual([{ load: 1 }]);
  const { continuedAsId } = await json("show", id);
  const restarted = (await millrace("restart", continuedAsId, "--from", "ship")).stdout.trim();
  expect(await json("show", restarted, "--watch")).toMatchObject({
    status: "SUCCESS",
    originId: continuedAsId,
    results: [{ load: 1 }],
  });
  expect(calls).toEqual({ load: 1, ship: 3 });
});

test("start with a key gives the same execution again, and cancel ends it", async () => {
  const first = await server.engine.start(review, { amount: 1 }, { idempotencyKey: "once" });
  const { id } = await json("start", "審査", "--input", '{"amount":1}', "--idempotency-key", "once");
  expect(id).toBe(first.id);
  expect((await millrace("cancel", id)).code).toBe(0);
  await eventually(async () => expect(await first.status()).toBe("CANCELLED"));
  expectRefusal(await millrace("resume", id), /CANCELLED/);
});

test("deploy stores files that start each other in any order, and list pages through their executions", async () => {
  const folder = createFolder({
    "a.json": pretty(jsonWorkflow("parent", calling("child"))),
    "b.json": pretty(jsonWorkflow("child")),
  });
  const deployed = await json("deploy", folder, "--namespace", "team");
  expect(deployed.map(({ namespace, id }: Record<string, string>) => `${namespace}/${id}`).sort()).toEqual([
    "team/child",
    "team/parent",
  ]);

  await Promise.all(
    range(1003).map(() => server.engine.operations.start({ workflowId: "child", namespace: "team" })),
  );
  const { stdout, stderr } = await millrace("list", "--workflow", "team/child", "--limit", "1002", "--json");
  expect(new Set(JSON.parse(stdout).map(({ id }: { id: string }) => id)).size).toBe(1002);
  expect(stderr).toContain("Raise --limit");
});

test.each([
  [["start", "審査", "--input", '{"amount":"3"}'], /amount: .*expected number/],
  [["show", "nothing"], 'There is no execution "nothing"'],
  [["list", "--key", "wrong"], "MILLRACE_KEY"],
  [["resume"], "the id of an aborted execution, or --all"],
  [["deploy", "examples/workflows"], 'give code to "millrace serve"'],
])("%j says what is wrong", async (args, message) => {
  expectRefusal(await millrace(...args), message);
});

test("a server that is not there is said at once", async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  expectRefusal(await millrace("show", "any", "--watch", "--url", url), /Cannot reach .*"millrace serve"/);
});
