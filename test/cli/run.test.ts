import { readdirSync } from "node:fs";
import { createEngine } from "millrace/server";
import { describe, expect, test } from "vitest";
import { createProject, runCli, spawnCli } from "../support/cli.js";
import { skipFor, withPostgres } from "../support/databases.js";
import { calling, expectRefusal, jsonWorkflow, pretty, workflowFile } from "./sources.js";
import { canMakeTerminal, onTerminal } from "./terminal.js";

const approval = {
  nodeId: "boss",
  type: "WAIT_FOR_SIGNAL",
  config: { signal: "go", decisions: ["yes", "no"] },
};
const greeting = {
  nodeId: "挨拶",
  type: "MAPPER",
  config: { mode: "PROJECTION", mapping: { текст: "'שלום ' + payload.name" } },
};
const decision = {
  nodeId: "decision",
  type: "MAPPER",
  config: {
    mode: "PROJECTION",
    mapping: { said: "metadata['signal.decision']", data: "metadata['signal.data']" },
  },
};

const cwd = createProject({
  "echo.ts": workflowFile(
    "echo",
    `.split("each", (items) => items).sleep("past a tick", "1200ms").step("echo", (item) => {
      console.log("noise", item);
      return item;
    })`,
    {
      head: "setInterval(() => {}, 1000);",
      options: `input: z.array(z.any()).transform((items) => (console.log("start", items.length), items)),
        schedules: [{ cron: "* * * * * *", input: [] }]`,
    },
  ),
  "typed.ts": workflowFile("typed", '.map("same", (items) => items)', { options: "input: z.array(z.any())" }),
  "fails.ts": workflowFile("fails", '.step("boom", () => {\nthrow new Error("no \\x1b[2Jstock");\n})'),
  "hangs.ts": workflowFile(
    "hangs",
    `.step("hang", (_, { abortSignal }) => new Promise((_, reject) => {
      abortSignal.onabort = () => (console.log("told to stop"), reject(abortSignal.reason));
      console.log("hanging");
    }))`,
  ),
  "undoes.ts": workflowFile(
    "undoes",
    `.step("reserve", (input) => input, { undo: async () => console.log(await sleep(100, "released")) })
      .waitForSignal("payment", "paid", { timeout: (input) => (input === "late" ? 0 : "1h") })`,
    {
      head: 'import { setTimeout as sleep } from "node:timers/promises";',
      options: `signals: { paid: null }, onEnd: async ({ status }, { input, attempt }) => {
        if (input === "late" && attempt === 1) throw new Error("Not yet");
        console.log(await sleep(100, "ended as"), status);
      }`,
    },
  ),
  "as saved/grüße.json": `\ufeff${pretty(jsonWorkflow("grüße", greeting)).replaceAll("\n", "\r\n")}\r\n`,
  "as saved/input.json": '\ufeff{\r\n  "name": "Zoë"\r\n}\r\n',
  "waits/parent.json": pretty(jsonWorkflow("parent", calling("child"))),
  "waits/child.json": pretty(jsonWorkflow("child", approval, decision)),
  "compiled.json": pretty(
    jsonWorkflow("compiled", { nodeId: "a", type: "STEP", config: { function: { $fn: "f" } } }),
  ),
});

describe("run", () => {
  test("it prints one execution's exact results, whatever is logged, left open or scheduled, and keeps nothing", async () => {
    const items = '[{"z":1,"a":"123","__proto__":{"b":"\\u0000\\ud800"}},null,"é"]';
    const before = readdirSync(cwd);
    const env = { DATABASE_URL: "not used", MILLRACE_DATABASE_URL: "not used" };
    const { code, stdout, stderr } = await runCli(["run", "echo.ts", "--input", "-"], {
      cwd,
      env,
      stdin: items,
    });
    expect({ code, stdout }).toEqual({ code: 0, stdout: `${pretty(JSON.parse(items))}\n` });
    expect(stderr).toMatch(/^SUCCESS +echo {2}3 in, 3 out$/m);
    expect(stderr).not.toContain("start 0");
    expect(readdirSync(cwd)).toEqual(before);
  });

  test("without a terminal to ask on, it cancels the execution and stays for the undo and onEnd", async () => {
    expectRefusal(
      await runCli(["run", "undoes.ts"], { cwd }),
      /released.*ended as CANCELLED.*waits for the signal "paid", and there is no terminal/s,
    );
  });

  test.each([
    [
      "input that is not JSON",
      ["echo.ts", "--input", "{a: 1}"],
      /--input:1:2: .*\n--input takes JSON, @FILE/,
    ],
    ["an empty database URL", ["echo.ts", "--database-url", ""], "--database-url is empty"],
    ["a missing input file", ["echo.ts", "--input", "@gone.json"], "gone.json does not exist"],
    ["a definition without its code", ["compiled.json"], "Run the TypeScript file that it was compiled from"],
  ])("%s is refused before a database is made", async (_, args, message) => {
    expectRefusal(await runCli(["run", ...args], { cwd }), message);
  });
});

withPostgres((database) => {
  const run = async (...args: string[]) => [
    "run",
    ...args,
    "--database-url",
    (await database.create()).databaseUrl,
  ];

  test("JSON files give the same result as people save them", async () => {
    const outcome = await runCli(await run("as saved", "--input", "@as saved/input.json"), { cwd });
    expect(JSON.parse(outcome.stdout)).toEqual([{ текст: "שלום Zoë" }]);
  });

  test("it leaves the limits of a server that is down in force", async () => {
    const { databaseUrl } = await database.create();
    await (await createEngine({ databaseUrl, limits: { maxConcurrent: 5 } })).close();
    await runCli(["run", "as saved", "--input", "@as saved/input.json", "--database-url", databaseUrl], {
      cwd,
    });
    const engine = await createEngine({ databaseUrl, worker: false });
    const [limits, runs] = [await engine.operations.limits(), await engine.operations.countExecutions({})];
    await engine.close();
    expect([limits.maxConcurrent, runs]).toEqual([5, 1]);
  });

  test("a failure names the node and the line, and cannot drive the terminal", async () => {
    expectRefusal(
      await runCli(await run("fails.ts"), { cwd }),
      'failed at node "boom": no \\x1b[2Jstock\nIt was thrown at fails.ts:5:7.',
    );
  });

  test("after a failure it stays for the undo, and for an onEnd that needs a second attempt", async () => {
    const outcome = await runCli(await run("undoes.ts", "--input", '"late"'), { cwd });
    expectRefusal(outcome, /released.*ended as (FAILURE|TIMED_OUT).*at node "payment"/s);
    expect(outcome.stderr).toContain("Undo: DONE (1 of 1 done)");
  });

  test("input that fails the schema starts nothing", async () => {
    const args = await run("typed.ts", "--input", "{}");
    expectRefusal(await runCli(args, { cwd }), "expected array");
    const engine = await createEngine({ databaseUrl: args.at(-1), worker: false });
    expect(await engine.operations.countExecutions({}).finally(engine.close)).toBe(0);
  });

  test("Ctrl-C cancels the execution and tells its steps", async () => {
    const cli = spawnCli(await run("hangs.ts"), { cwd });
    await cli.waitFor(/hanging/);
    expectRefusal(await cli.stop("SIGINT"), /told to stop.*was cancelled/s);
  });

  test("without a terminal it says what a child waits for, and exits", async () => {
    expectRefusal(await runCli(await run("waits"), { cwd }), 'Node "boss" waits for the signal "go"');
  });

  describe("on a terminal", () => {
    if (!canMakeTerminal()) return skipFor("the program script, from util-linux");

    test("it asks which signal of a race to send, and goes on after continueAsNew", async () => {
      const args = await run(
        "examples/workflows/subscription.ts",
        "--input",
        '{"firstBillAt":"2999-01-31T09:00:00Z"}',
      );
      const { cli, answer } = onTerminal(args);
      await answer(/Signal \(upgraded or cancelled\): /, "neither");
      await answer(/Signal \(/, "upgraded");
      await answer(/Data as JSON/, '{"plan":"pro"}');
      await answer(/"plan":"pro","firstBillAt".*Signal \(/s, "cancelled");
      await answer(/Data as JSON/, "");
      const { code, stdout } = await cli.exited;
      expect(stdout).toMatch(/SUCCESS, and continued as .*"billsSent": 0/s);
      expect(code).toBe(0);
    });

    test("it asks for a signal until it gets a good one, and leaves other executions' waits alone", async () => {
      const args = await run("waits", "--input", '{"n":2}');
      const other = await runCli(args.with(3, '{"n":1}'), { cwd });
      expect(other.code).toBe(1);

      const { cli, answer } = onTerminal(args, { cwd });
      await answer(/holding \{"n":2\}.*Decision \(yes or no\): /s, "maybe");
      await answer(/Data as JSON/, "");
      await answer(/"maybe".*Decision/s, "yes");
      await answer(/Data as JSON/, '{"by":"Kim"}');
      const { code, stdout } = await cli.exited;
      expect(stdout.replace(/\s/g, "")).toContain('"results":[{"said":"yes","data":{"by":"Kim"}}]');
      expect(code).toBe(0);
    });
  });
});
