import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { workflow } from "millrace";
import { type RunningServer, serve } from "millrace/server";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { waitingIn } from "../graphql/changing.js";
import { createFolder, createProject, runCli, spawnCli } from "../support/cli.js";
import { anyDatabase } from "../support/databases.js";
import { eventually, range } from "../support/engines.js";
import { freePort } from "../support/postgres-cluster.js";
import { calling, expectRefusal, jsonWorkflow, pretty, workflowFile } from "./sources.js";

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
  server = await serve({ ...(await anyDatabase.create()), port: 0, apiKeys, workflows: [shipping, review] });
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

test("check counts who would stay, move or be held, and prefers a flag to a variable", async () => {
  const { id } = await waitingIn(server, "checked", "depot");
  await server.engine.operations.start({ workflowId: "checked", namespace: "depot", input: { sku: "long" } });
  const other = await waitingIn(server, "forgotten", "depot");
  await eventually(async () =>
    expect(await server.engine.operations.countExecutions({ namespace: "depot", status: ["WAITING"] })).toBe(
      3,
    ),
  );
  const chain =
    '.step("price", () => 1).tap("log", () => {}).waitForSignal("wait", "go").step("ship", () => 1)';
  const options = 'namespace: "depot", input: z.object({ sku: z.string().min(3) }), signals: { go: null }';
  const cwd = createProject({
    "w/checked.ts": workflowFile("checked", chain, { options }),
    "w/new.json": pretty({ sessionId: "depot", workflows: { new: jsonWorkflow("new") } }),
  });
  const env = { MILLRACE_KEY: "secret", MILLRACE_DATA_DIR: "none" };

  const { code, stdout, stderr } = await runCli(["check", "w", "--url", server.url], { cwd, env });
  expect(stdout.split("\n")).toEqual([
    "depot/checked: 2 unfinished executions",
    "  1 would move: The new graph is safe for them.",
    expect.stringMatching(`^  1 would be held, such as ${id}: The new schema of the input refuses`),
    "depot/new: 0 unfinished executions",
    "depot/forgotten: 1 unfinished execution",
    `  1 would be held, such as ${other.id}: The files do not have this workflow.`,
    "",
  ]);
  expect({ code, stderr }).toEqual({ code: 1, stderr: "2 executions would be held.\n" });

  for (const folder of ["none", "w"])
    expectRefusal(
      await runCli(["check", "w", "--data-dir", folder], { cwd, ...settings() }),
      "no embedded database",
    );
  expect([existsSync(join(cwd, "none")), readdirSync(join(cwd, "w")).length]).toEqual([false, 2]);
});

test("a held execution is shown as held, upgraded while it is watched, and its workflow removed", async () => {
  const { id, run, version, deploy } = await waitingIn(server, "changing", "yard");
  const watching = spawnCli(["show", id, "--watch"], settings());
  await watching.waitFor(/millrace signal/);
  await deploy("unsafe");
  await watching.waitFor(/It is held\..*"tax"/);
  const [listed, shown, refused] = await Promise.all([
    millrace("list", "--held"),
    millrace("show", id),
    millrace("remove", "yard/changing"),
  ]);
  expect(listed.stdout).toMatch(new RegExp(`^ID.*\\n${id} +yard/changing +WAITING \\(held\\).*\\n$`));
  expect(shown.stdout).toMatch(/Status +WAITING \(held\).*Blocked by +It is held/s);
  expectRefusal(refused, "--cancel");

  const { stdout } = await millrace("upgrade", id, "--from", "tax");
  const toVersion = (await run.summary()).version;
  expect(stdout).toBe(`Execution ${id} is on version ${toVersion}.\n`);
  const move = `Upgraded from version ${version} to ${toVersion}, to run again from "tax".`;
  await watching.waitFor(new RegExp(move));
  expect((await millrace("remove", "changing", "--namespace", "yard", "--cancel")).stdout).toBe(
    "Removed yard/changing, and cancelled 1 execution.\n",
  );
  expect((await watching.exited).stdout).toMatch(new RegExp(`MOVES\\n\\S+  ${move}`));
});

test.each([
  [["check", "w", "--url", "a", "--data-dir", "b"], "only one of"],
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
