import { merge, workflow } from "millrace";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { unreliableNetwork } from "../client/unreliable-network.js";
import { waitingIn } from "../graphql/changing.js";
import { useServer } from "../http/test-server.js";
import { runCli, spawnCli } from "../support/cli.js";
import { skipFor } from "../support/databases.js";
import { eventsOf, eventually, range, reaches } from "../support/engines.js";
import { expectRefusal } from "./sources.js";
import { canMakeTerminal, onTerminal } from "./terminal.js";

const CODES = "\x1b[2J\x9b2J";
const CONTROL = /[^\P{Cc}\n]/u;
const declined = new Set<string>();

const order = workflow(
  {
    id: "order",
    input: z.object({ customer: z.string(), skus: z.array(z.string()) }),
    tags: ({ customer }) => ({ customer }),
  },
  (start) =>
    start
      .split("each", ({ skus }) => skus)
      .step(
        "charge",
        (sku, { log, attempt }) => {
          log.warn(`charging ${sku}`, { attempt, sku });
          if (!declined.has(sku)) return sku;
          throw new Error(`Declined ${sku}`, { cause: new RangeError(`Too low ${CODES}\nfile://bank/a:1`) });
        },
        { retry: { maxAttempts: 2, backoff: 1 } },
      ),
);

const records = workflow({ id: "records", input: z.object({ rows: z.array(z.string()) }) }, (start) => {
  const saved = start
    .split("each", ({ rows }) => rows)
    .step("save", (row) => {
      if (declined.has(row)) throw new Error("Bad row");
      return row;
    });
  return merge(saved, saved.errors.tap("report", () => {}).discard());
});

const check = workflow({ id: "check", signals: { go: null } }, (start) => start.waitForSignal("wait", "go"));
const review = workflow({ id: "review" }, (start) => start.subWorkflow("ask", check));

const server = useServer({ workflows: [order, records, review] });
const settings = () => ({ env: { MILLRACE_URL: server.url, NO_COLOR: "1" } });
const millrace = (...args: string[]) => runCli(args, settings());
const output = async (...args: string[]) => (await millrace(...args)).stdout;

async function failedOrder(customer: string, sku = `${customer}-sku`) {
  declined.add(sku);
  const run = await server.engine.start(order, { customer, skus: ["fine", sku] });
  await reaches(run, "FAILURE");
  return run;
}

async function waiting(batch: string) {
  const run = await server.engine.start(check, undefined, { tags: { batch } });
  await reaches(run, "WAITING");
  return run;
}

test("a customer's order is found with the input that failed it, and its text cannot drive the terminal", async () => {
  const [{ id }] = await Promise.all([failedOrder("c-4711", `bad${CODES}`), failedOrder("other")]);
  const outputs = await Promise.all([
    output("list", "--tag", "customer=c-4711", "--explain"),
    output("show", id),
    output("attempts", id),
    output("attempts", id, "--json", "--limit", "1"),
    output("failures", "--tag", "customer=c-4711"),
  ]);
  const [listed, shown, attempts, json, failures] = outputs;
  expect(listed.match(/FAILURE/g)).toHaveLength(1);
  expect(listed).toMatch(new RegExp(`Execution ${id}\nAttempt +2, at node "charge".*Input +"bad`, "s"));
  expect(shown).toMatch(/Failed input +"bad.*\nPosition +item 2 of 2\n/);
  expect(attempts).toMatch(
    /^Attempt +1, .*tried again at .*item 2 of 2.*Error +Error: Declined bad.*\n +Caused by RangeError: Too low.*Logs +\S+ warn +charging bad.*\{"attempt":1.*\n\nAttempt +2, .*the node failed/s,
  );
  expect(JSON.parse(json)).toMatchObject([{ attempt: 1, input: { payload: `bad${CODES}` } }]);
  expect(failures).toMatch(new RegExp(`^COUNT.*\n1 +order +charge +\\S+ +${id} +Error: Declined .*\n$`));
  expect(outputs.filter((text) => CONTROL.test(text))).toEqual([]);
});

test("redo-failed finds the node that set messages aside, and names the flag for one that would repeat", async () => {
  declined.add("row-2");
  const run = await server.engine.start(records, { rows: ["row-1", "row-2"] });
  await run.awaitEnd();
  const [shown, refused] = await Promise.all([output("show", run.id), millrace("redo-failed", run.id)]);
  expect(shown).toMatch(/^save +STEP +SUCCESS .* 1 set aside$/m);
  expectRefusal(refused, "Add: --run-again report");

  declined.delete("row-2");
  const results = await output("redo-failed", run.id, "--run-again", "report", "--watch");
  expect(JSON.parse(results)).toEqual(["row-1", "row-2"]);
  expect(JSON.parse(await output("show", run.id, "--json")).results).toEqual(["row-1"]);
});

test("an execution is shown with its child's wait, and is paused by itself or with its workflow", async () => {
  const run = await server.engine.start(review);
  const wait = await eventually(async () => {
    const [open] = await run.waits({ descendants: true });
    return open ?? expect.unreachable();
  });
  const watching = spawnCli(["show", run.id, "--watch"], settings());
  await watching.waitFor(new RegExp(`--wait ${wait.id}`));

  expect(await output("pause", "--workflow", "review")).toBe("Workflow review is paused.\n");
  expect(await output("pause", run.id)).toBe(`Execution ${run.id} is paused.\n`);
  expect(await output("unpause", "--workflow", "review")).toBe("Workflow review is not paused.\n");
  expect(await output("show", run.id)).toMatch(
    new RegExp(`Status +\\w+ \\(paused\\).*--wait ${wait.id}`, "s"),
  );
  expect(await output("unpause", run.id)).toBe(`Execution ${run.id} is not paused.\n`);
  await run.signal("go");
  expect((await watching.exited).stdout).toMatch(/Status +SUCCESS\n/);
});

test("a command whose answer is lost says that it may have taken effect", async () => {
  const network = await unreliableNetwork(server.url);
  network.answersToLose = 1;
  expectRefusal(await millrace("start", "check", "--url", network.url), /may have taken effect[^"]*$/);
});

test("retry-all counts in a dry run, and then retries only what matches", async () => {
  const [bystander, ...runs] = await Promise.all([
    failedOrder("left"),
    ...range(3).map(() => failedOrder("bulk")),
  ]);
  declined.delete("bulk-sku");
  const command = ["retry-all", "--tag", "customer=bulk", "--per-second", "20"];
  expect(await output(...command, "--dry-run")).toBe("This would retry 3 executions.\n");

  const { code, stdout } = await millrace(...command, "--json");
  expect(JSON.parse(stdout)).toMatchObject({
    status: "DONE",
    perSecond: 20,
    total: 3,
    done: 3,
    refusals: [],
  });
  expect(code).toBe(0);
  for (const run of runs) expect(await run.results()).toEqual(["fine", "bulk-sku"]);
  expect((await bystander.summary()).continuedAsId).toBeNull();
});

test("erase needs --yes without a terminal, lists what it refuses, and cancels if told to", async () => {
  const [ended, going] = await Promise.all([waiting("erased"), waiting("erased")]);
  await ended.cancel();
  const command = ["erase", "--tag", "batch=erased"];
  expectRefusal(await millrace(...command), /erase 2 executions.*--yes/);

  const { code, stdout, stderr } = await millrace(...command, "--yes");
  expect(stdout).toMatch(
    new RegExp(`^DONE: 1 of 2 erased, 1 refused.\n\nREFUSED.*\n${going.id} +HAS_UNFINISHED`),
  );
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("--cancel") });

  expect(await output(...command, "--yes", "--cancel")).toBe("DONE: 1 of 1 erased.\n");
  expect(await server.engine.operations.countExecutions({ tags: { batch: "erased" } })).toBe(0);
});

test("after Ctrl-C the operation goes on, and bulk lists, follows and stops it", async () => {
  await Promise.all([waiting("slow"), waiting("slow")]);
  const first = spawnCli(["cancel-all", "--tag", "batch=slow", "--per-second", "0.001", "--yes"], settings());
  const [, id = ""] = await first.waitFor(/Bulk operation (\S+): cancel 2 executions\n.*1 of 2 cancelled\n/s);
  expect((await first.stop("SIGINT")).stderr).toMatch(
    new RegExp(`goes on at the server.*bulk ${id} --stop`, "s"),
  );

  const second = spawnCli(["bulk", id, "--watch"], settings());
  const [listed] = await Promise.all([output("bulk"), second.waitFor(/1 of 2 cancelled/)]);
  expect(listed).toMatch(new RegExp(`${id} +RUNNING +1 of 2 cancelled`));
  const stdout = "STOPPED: 1 of 2 cancelled.\n";
  expect(await millrace("bulk", id, "--stop")).toMatchObject({ code: 0, stdout });
  expect(await second.exited).toMatchObject({ code: 1, stdout });
});

test("upgrade-all --detach prints the id of an operation that moves a held execution", async () => {
  const { run, deploy } = await waitingIn(server, "changing");
  await deploy("unsafe");
  const id = await output("upgrade-all", "--workflow", "changing", "--from", "tax", "--yes", "--detach");
  expect(await server.engine.awaitBulkOperation(id.trim())).toMatchObject({ done: 1, refused: 0 });
  expect(await eventsOf(run, "ExecutionMoved")).toMatchObject([{ fromNodeId: "tax" }]);
});

describe("on a terminal", () => {
  if (!canMakeTerminal()) return skipFor("the program script, from util-linux");

  test("cancel-all asks with the count, shows a bar, and leaves what began after the count", async () => {
    const counted = await waiting("asked");
    const command = ["cancel-all", "--tag", "batch=asked"];
    const refusing = onTerminal(command, settings());
    await refusing.answer(/Go ahead\?/, "");
    expect((await refusing.cli.exited).code).toBe(1);

    const { cli } = onTerminal(command, settings());
    await cli.waitFor(/This will cancel 1 execution, .*Go ahead\?/);
    const later = await waiting("asked");
    cli.child.stdin.write("y\r");
    expect((await cli.exited).stdout).toMatch(/\[#{24}\] 100%.*DONE: 1 of 1 cancelled/s);
    await reaches(counted, "CANCELLED");
    expect(await later.status()).toBe("WAITING");
  });
});

test.each([
  [["erase", "--yes"], "needs a filter"],
  [["erase", "--workflow", "order", "--key", "A-17", "--yes"], "--execution-key"],
  [["retry-all", "--per-second", "0"], "at least 0.001"],
  [["pause"], "either an execution, or --workflow"],
  [["bulk", "--stop"], "the id of a bulk operation"],
])("%j is refused", async (args, message) => {
  expectRefusal(await millrace(...args), message);
});
