import { execFileSync, spawnSync } from "node:child_process";
import { createClient } from "millrace/client";
import { beforeAll, describe, expect, test } from "vitest";
import {
  createProject,
  databaseFlags,
  MILLRACE,
  runCli,
  type ServerProcess,
  spawnCli,
  startServer,
} from "../support/cli.js";
import { eitherDatabase, embedded, withPostgres } from "../support/databases.js";
import { eventually, reaches, refusal } from "../support/engines.js";
import { freePort } from "../support/postgres-cluster.js";
import { expectRefusal, workflowFile } from "./sources.js";

const cwd = createProject({
  "w/greet.ts": workflowFile("it's", '.map("greet", ({ name }) => `Hello, ${name}`)', {
    options: 'input: z.object({ name: z.string().default("world") })',
  }),
  "w/slow.ts": workflowFile(
    "slow",
    `.step("first", async () => {
      console.log("first began");
      if (!process.env.QUICK) await new Promise((done) => process.once("SIGTERM", () => setTimeout(done, 200)));
      return process.pid;
    }).step("second", (first) => [first, process.pid])`,
  ),
  "hangup/slow.ts": workflowFile(
    "slow",
    `.step("first", async () => {
      const hungUp = new Promise((done) => process.once("SIGHUP", done));
      console.log("first began in", process.pid);
      await hungUp;
      // Longer than the time in which a second SIGTERM would be taken for a copy of the first.
      await new Promise((done) => setTimeout(done, 1100));
      process.kill(process.pid, "SIGHUP");
      await new Promise((done) => process.stdout.write("to a closed terminal", () => setTimeout(done, 50)));
      return process.pid;
    }).step("second", (first) => [first, process.pid])`,
  ),
  "w/stray.ts": workflowFile(
    "stray",
    '.step("forget", () => { void Promise.reject(new Error("stray")); return 1; })',
  ),
  "w/throws.ts": workflowFile(
    "throws",
    '.step("later", () => { setTimeout(() => { throw new Error("late"); }); })',
  ),
});

const clientOf = ({ url }: { url: string }, key?: string) =>
  createClient({ url: `${url}/graphql`, key, retryForMs: 0 });

eitherDatabase((database) => {
  test("SIGTERM hands work over under the same id and the same watch, and after kill -9 it awaits a resume", async () => {
    const flags = ["w", ...databaseFlags(await database.create())];
    const first = await startServer(flags, { cwd });
    const watching = spawnCli(["start", "slow", "--watch", "--url", first.url]);
    const [, id = ""] = await watching.waitFor(/Execution (\S+)\n.*\$start/s);
    await first.waitFor(/first began/);
    expect((await first.stop("SIGTERM")).code).toBe(0);

    const second = await startServer([...flags, "--port", new URL(first.url).port], { cwd });
    expect(second.awaitingResume).toBe(0);
    expect(JSON.parse((await watching.exited).stdout)).toEqual([[first.child.pid, second.child.pid]]);
    const cut = await clientOf(second).start("slow");
    await second.waitFor(/first began/);
    await second.stop("SIGKILL");

    const third = await startServer(flags, { cwd, env: { QUICK: "1" } });
    expect(third.awaitingResume).toBe(1);
    const { stdout } = await runCli(["resume", "--all", "--json", "--url", third.url]);
    expect(JSON.parse(stdout)).toMatchObject({ status: "DONE", total: 1, done: 1, refusals: [] });
    expect(await clientOf(third).get(cut.id).result()).toEqual([third.child.pid, third.child.pid]);
    expect(await clientOf(third).get(id).status()).toBe("SUCCESS");
    expect((await third.stop("SIGINT")).code).toBe(0);
  });
});

eitherDatabase((database) => {
  test.skipIf(spawnSync("script", ["--version"]).status !== 0)(
    "when its terminal closes, a server hands work over as on SIGTERM",
    async () => {
      const flags = ["hangup", ...databaseFlags(await database.create())];
      const words = [...MILLRACE, "serve", "--port", "0", ...flags].map((word) => `'${word}'`);
      const command = ["script", "--quiet", "--command", `exec ${words.join(" ")}`, "/dev/null"];
      const terminal = spawnCli([], { cwd, command, env: { NO_COLOR: "1" } });
      const [, url = ""] = await terminal.waitFor(/ready at (\S+)\s/);
      const { id } = await clientOf({ url }).start("slow");
      const pid = Number((await terminal.waitFor(/first began in (\d+)\s/))[1]);
      await terminal.stop("SIGKILL");
      // It is no longer anybody's child here, so it may remain as a zombie.
      const state = () => spawnSync("ps", ["-o", "state=", "-p", String(pid)], { encoding: "utf8" }).stdout;
      await eventually(() => expect(state()).toMatch(/^Z?\s*$/));

      const next = await startServer(flags, { cwd });
      expect(next.awaitingResume).toBe(0);
      expect(await clientOf(next).get(id).result()).toEqual([pid, next.child.pid]);
      expect((await next.stop("SIGHUP")).code).toBe(0);
    },
  );
});

describe("a server set up by variables", () => {
  let server: ServerProcess;
  let dataDir = "";
  beforeAll(async () => {
    dataDir = (await embedded.create()).dataDir ?? "";
    server = await startServer(["w", "--queue-capacity", "7"], {
      cwd,
      env: {
        MILLRACE_DATA_DIR: dataDir,
        DATABASE_URL: "",
        MILLRACE_API_KEY: "ADMIN:a:d=min, shop=viewer@shop+store:viewing",
        MILLRACE_MAX_CONCURRENT: "5",
        MILLRACE_ON_LIMIT: "reject",
        MILLRACE_QUEUE_CAPACITY: "overridden by the flag",
        MILLRACE_GRAPHIQL: "false",
        MILLRACE_WORKER: "true",
      },
    });
  });

  test("it takes them, and lets a flag win", async () => {
    expect(await clientOf(server, "a:d=min").limits()).toMatchObject({
      maxConcurrent: 5,
      onLimit: "REJECT",
      queueCapacity: 7,
    });
    expect(await clientOf(server, "viewing").request("{ viewer { name role namespaces } }")).toEqual({
      viewer: { name: "shop", role: "VIEWER", namespaces: ["shop", "store"] },
    });
    await expect(clientOf(server).limits()).rejects.toEqual(refusal("UNAUTHENTICATED"));
    const page = await fetch(`${server.url}/graphql`, { headers: { accept: "text/html" } });
    expect(await page.text()).not.toContain("<html");
  });

  test.skipIf(spawnSync("sh", ["-c", "curl --version"]).status !== 0)(
    "the request that it prints works when pasted into a shell",
    () => {
      const env = { ...process.env, MILLRACE_KEY: "a:d=min" };
      const answer = execFileSync("sh", ["-c", `${server.request} -s --noproxy '*'`], {
        env,
        encoding: "utf8",
      });
      expect(JSON.parse(answer).data.start.awaitEnd.results.nodes).toEqual([{ payload: "Hello, world" }]);
      expect(server.output.stderr).not.toContain("a:d=min");
    },
  );

  test("a second server is refused its data folder, and one that wants its port is refused that", async () => {
    expectRefusal(
      await runCli(["serve", "--port", "0", "--data-dir", dataDir]),
      "another process has it open",
    );
    expectRefusal(
      await runCli(["serve", "--port", new URL(server.url).port], { cwd }),
      "port is already in use",
    );
  });

  test("a step's stray rejection is logged, and the server goes on", async () => {
    const client = clientOf(server, "a:d=min");
    await client.start("stray");
    const [line] = await server.waitFor(/^.*nothing to handle it.*$/m);
    expect(JSON.parse(line)).toMatchObject({ level: "error", err: { message: "stray" } });
    await reaches(await client.start("it's"), "SUCCESS");
  });

  test("an uncaught exception stops it in good order, with a failing exit code", async () => {
    await clientOf(server, "a:d=min")
      .start("throws")
      .catch(() => "The stop may overtake the answer.");
    const { code, stderr } = await server.exited;
    expect(stderr).toMatch(/"message":"late".*"msg":"Stopped"/s);
    expect(code).toBe(1);
  });
});

withPostgres((database) => {
  test("as text it greets a person, and with --no-worker it leaves executions queued", async () => {
    const env = { DATABASE_URL: (await database.create()).databaseUrl };
    const cli = spawnCli(["serve", "w", "--port", "0", "--log-format", "text", "--no-worker"], { cwd, env });
    const [greeting, url = ""] = await cli.waitFor(/Millrace is ready at (\S+).*Try:\n.*\n/s);
    expect(greeting).toMatch(/Data +PostgreSQL at 127\.0\.0\.1/);
    expect(greeting).toContain("0 executions awaiting a resume");
    expect(greeting).toMatch(/Held +0 executions/);
    expect(await (await clientOf({ url }).start("stray")).status()).toBe("QUEUED");
    expect((await cli.stop()).stderr).toMatch(/^\d\d:\d\d:\d\d info {2}Stopped$/m);
  });

  test("a wrong login says what to do, and its password is not repeated", async () => {
    const url = new URL((await database.create()).databaseUrl);
    Object.assign(url, { username: "nobody_here", password: "hunter2" });
    const outcome = await runCli(["serve", "--port", "0", "--database-url", url.href]);
    expectRefusal(outcome, /user name/);
    expect(outcome.stderr).not.toContain("hunter2");
  });
});

test("a database that cannot be reached says so", async () => {
  const url = `postgres://user@127.0.0.1:${await freePort()}/none`;
  expectRefusal(
    await runCli(["serve", "--port", "0", "--database-url", url]),
    "Check that PostgreSQL is running",
  );
});

test.each([
  [["--prot", "1"], {}, /Did you mean --port\?.*"millrace serve --help"/s],
  [["--retain", "30"], {}, "Give a number and a unit"],
  [["--max-body-size", "1GB"], {}, "up to 500MiB"],
  [[], { MILLRACE_AUTO_RESUME: "maybe" }, "MILLRACE_AUTO_RESUME=maybe is invalid. Give true or false."],
  [["--api-key", "ROOT:s3cret"], {}, /^(?!.*s3cret).*API key 1 must be written ROLE:KEY/s],
  [["--database-url", ""], {}, "--database-url is empty"],
])("serve %j with %j is refused", async (args, env, message) => {
  expectRefusal(await runCli(["serve", ...args], { cwd, env }), message);
});
