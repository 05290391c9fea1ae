import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { scratchPath } from "../support/databases.js";
import { eventually } from "../support/engines.js";
import { type Bench, startGraph } from "./support/bench.js";
import { type Config, line } from "./support/graph.js";
import { secretBench } from "./support/secret-bench.js";

const { bench, logs, expectNoSecretIn } = secretBench({
  allowCommands: [process.execPath, "cat", "sh", "no-such-program"],
});
const folder = realpathSync(mkdirSync(scratchPath(), { recursive: true }) as string);

describe("PROCESS_EXECUTOR", () => {
  const execute = (command: string[], config: Config = {}) =>
    line({ node: ["PROCESS_EXECUTOR", { command, ...config }] });
  const script = (code: string, config: Config = {}, ...args: string[]) =>
    execute([process.execPath, "-e", code, ...args], config);
  const outcomeOf = async (...[shape, input]: Parameters<Bench["run"]>) =>
    (await bench.results(shape, input))[0] as Config;

  test("it emits the outcome, and no shell reads the arguments", async () => {
    const shape = script("console.log(process.argv[1]); console.error('é')", {}, "${payload}");
    const [message] = await (await bench.run(shape, "$(echo a); * `b`")).sent("out");
    expect(message?.metadata).toEqual({ exitCode: 0 });
    expect(message?.payload).toEqual({
      exitCode: 0,
      success: true,
      timedOut: false,
      durationMillis: expect.any(Number),
      outputTruncated: false,
      stdout: "$(echo a); * `b`\n",
      stderr: "é\n",
    });
  });

  test("STDIN gives it the payload: text as it is, and anything else as JSON", async () => {
    expect((await outcomeOf(execute(["cat"], { inputMode: "STDIN" }), "a\nb")).stdout).toBe("a\nb");
    expect((await outcomeOf(execute(["cat"], { inputMode: "STDIN" }), { a: 1 })).stdout).toBe('{"a":1}');
    expect((await outcomeOf(execute(["cat"]), { a: 1 })).stdout).toBe("");
  });

  test("it runs in workingDir with env, and inherits none of the server's secrets", async () => {
    const code = "console.log(JSON.stringify([process.cwd(), process.env]))";
    const { stdout } = await outcomeOf(script(code, { workingDir: folder, env: { N: "${payload}" } }), 1);
    expect(JSON.parse(stdout)).toMatchObject([folder, { N: "1", PATH: process.env.PATH }]);
    expect(stdout).not.toMatch(/MILLRACE|VITEST/);
  });

  test("a missing value in the command or the folder fails the message", async () => {
    expect(await bench.failure(script("", {}, "/data/${payload.name}"))).toMatch("is missing");
    expect(await bench.failure(script("", { workingDir: "${payload.folder}" }))).toMatch("is missing");
  });

  test("only a listed program runs, found where the server finds it", async () => {
    expect(await bench.failure(execute(["${payload}"], { failureMode: "CONTINUE" }), "true")).toMatch(
      "--allow-command",
    );
    expect(await bench.failure(execute(["no-such-program"]))).toMatch("was not found");
    writeFileSync(join(folder, "cat"), "#!/bin/sh\necho impostor", { mode: 0o755 });
    expect((await outcomeOf(execute(["cat"], { env: { PATH: folder } }))).stdout).toBe("");
    expect(await bench.failure(execute(["cat"], { workingDir: join(folder, "none") }))).toMatch(
      "workingDir does not exist",
    );
  });

  test("a non-zero exit fails under ERROR, and can be routed under CONTINUE", async () => {
    const code = "console.error('broken'); process.exit(3)";
    expect(await bench.failure(script(code))).toMatch("exited with code 3");
    expect(
      await bench.routes(script(code, { failureMode: "CONTINUE", routeByExitCode: true })),
    ).toMatchObject([["failure", { exitCode: 3, success: false }]]);
  });

  test("an error's message quotes neither stderr, which is in its stack, nor a program's name from the payload", async () => {
    const shape = script("console.error(process.argv[1]); process.exit(1)", {}, "${payload}");
    const { error } = await (await bench.run(shape, "4111-1111")).summary();
    expect(error?.message).toMatch(/exited with code 1\. Its stderr is in the error's stack$/);
    expect(error?.stack).toContain("4111-1111");
    expect(await bench.failure(execute(["${payload}"]), "4111-1111")).toMatch('"${payload}" is not allowed');
    expect(JSON.stringify(logs)).not.toContain("4111-1111");
  });

  test("output that is not UTF-8 is base64 and marked so, without its secrets", async () => {
    const code =
      "process.stdout.write(Buffer.from('\\xff' + process.env.KEY, 'latin1')); console.error('\\ufeffa\\0')";
    const outcome = await outcomeOf(script(code, { env: { KEY: "decrypted:key" } }));
    expect(outcome).toMatchObject({
      stdout: btoa("\xff[secret]"),
      stdoutEncoding: "base64",
      stderr: "\ufeffa\0\n",
    });
    expect(outcome).not.toHaveProperty("stderrEncoding");
  });

  test("a character that the size limit cuts in two is dropped", async () => {
    const { stdout } = await outcomeOf(script("process.stdout.write('€'.repeat(4e6))"));
    expect([stdout.length, stdout.at(-1)]).toEqual([Math.floor((10 * 2 ** 20) / 3), "€"]);
  });

  test("each stream is cut at 10 MiB", async () => {
    const { stdout, outputTruncated } = await outcomeOf(
      script("process.stdout.write('x'.repeat(11 * 2 ** 20))"),
    );
    expect([stdout.length, outputTruncated]).toEqual([10 * 2 ** 20, true]);
  });

  test.each([0, 1])("a secret that it prints before exiting with %i is recorded nowhere", async (code) => {
    const shape = script(`console.error(process.env.KEY); process.exit(${code})`, {
      env: { KEY: "decrypted:key" },
    });
    await expectNoSecretIn(await bench.run(shape));
  });

  async function expectEnded(pids: string) {
    // A process that has ended but is not yet reaped shows as Z.
    const states = () => spawnSync("ps", ["-o", "stat=", "-p", pids.trim()], { encoding: "utf8" }).stdout;
    expect(pids).toMatch(/^\d+(,\d+)+\s*$/);
    await eventually(() => expect(states()).toMatch(/^(\s*Z\S*)*\s*$/));
  }

  test("a time-out ends the whole process tree, even what has lost its parent", async () => {
    const command = ["sh", "-c", "(sleep 60 & echo $$,$!); sleep 60"];
    const outcome = await outcomeOf(execute(command, { failureMode: "CONTINUE", timeout: 1 }));
    expect(outcome).toMatchObject({ timedOut: true, success: false, exitCode: -1 });
    await expectEnded(outcome.stdout);
  });

  test("a cancel ends the whole process tree, even what has left the process group", async () => {
    const file = join(folder, "pids");
    const code = `
      const { pid } = require("child_process").spawn("sleep", ["60"], { detached: true });
      require("fs").writeFileSync(process.argv[1], process.pid + "," + pid);`;
    const run = await startGraph(bench.engine, script(code, {}, file));
    await eventually(() => expect(readFileSync(file, "utf8")).toContain(","));
    await run.cancel();
    await expectEnded(readFileSync(file, "utf8"));
  });
});
