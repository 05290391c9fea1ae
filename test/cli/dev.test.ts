import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "millrace/client";
import { expect, test } from "vitest";
import { createProject, databaseFlags, runCli, startServer, writeFiles } from "../support/cli.js";
import { embedded } from "../support/databases.js";
import { eventually, reaches } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { freePort } from "../support/postgres-cluster.js";
import { workflowFile } from "./sources.js";

const greet = (chain = "") =>
  workflowFile("greet", `.waitForSignal("wait", "go").step("say", (): Said => ({ word }) as Said)${chain}`, {
    head: 'import { word } from "../lib/word.js";\nimport type { Said } from "../lib/said.js";',
    options: "signals: { go: null }",
  });
const word = (text: string) => `export const word: string = "${text}";`;

async function develop(files: Record<string, string>, flags: string[] = []) {
  const cwd = createProject({ "lib/said.ts": "export interface Said { word: string }", ...files });
  const database = databaseFlags(await embedded.create());
  const server = await startServer([...flags, ...database], { cwd, dev: true });
  const client = createClient({ url: `${server.url}/graphql` });
  return {
    cwd,
    database,
    server,
    client,
    generated: () => readFileSync(join(cwd, "millrace.gen.ts"), "utf8"),
    async save(changes: Record<string, string>, outcome = /Loaded \d workflow/) {
      writeFiles(cwd, changes);
      await server.waitFor(outcome);
    },
    async greeting() {
      const run = await client.start("greet");
      await run.signal("go");
      return run.result();
    },
  };
}

test("dev follows saves, outlives a broken one, and lets waiting executions carry on", async () => {
  const { server, client, save, greeting, generated } = await develop({
    "workflows/greet.ts": greet(),
    "lib/word.ts": word("one"),
  });
  const waiting = await client.start("greet");
  await reaches(waiting, "WAITING");

  await save({ "lib/word.ts": word("two") });
  expect(await greeting()).toEqual({ word: "two" });

  await save({ "lib/word.ts": "export const word = ;" }, /lib\/word\.ts:1:21: Unexpected/);
  expect(await greeting()).toEqual({ word: "two" });

  await save({ "lib/word.ts": word("three"), "workflows/greet.ts": greet('.map("list", (said) => [said])') });
  expect(await greeting()).toEqual([{ word: "three" }]);
  expect(server.output.stderr.match(/\d+ will \w+/g)).toEqual(["1 will move"]);
  await waiting.signal("go");
  expect(await waiting.result()).toEqual([{ word: "three" }]);

  await save({ "lib/said.ts": "export interface Said { word: string; volume?: number }" });
  await eventually(() => expect(generated()).toContain("volume?: number"));
  expect((await server.stop()).code).toBe(0);
});

test.runIf(IS_LONG)(
  "in a CommonJS project it starts on a broken file, follows imports, and drops a removed workflow",
  async () => {
    const { cwd, database, server, client, save, greeting } = await develop(
      { "package.json": "{}", "workflows/greet.ts": greet() },
      ["--no-codegen"],
    );
    expect(server.output.stderr).toContain("Cannot find module '../lib/word.js'");

    await save({ "lib/word.ts": word("one") });
    await save({ "lib/word.ts": word("two") });
    expect(await greeting()).toEqual({ word: "two" });

    const waiting = await client.start("greet");
    await reaches(waiting, "WAITING");
    await save({ "workflows/other.ts": workflowFile("other", '.map("same", (input) => input)') }, /Loaded 2/);
    rmSync(join(cwd, "workflows/greet.ts"));
    await server.waitFor(
      new RegExp(`1 will be held, such as ${waiting.id}: The files do not have this workflow`),
    );
    await eventually(async () => expect((await waiting.summary()).held).toBe(true));
    await server.stop();

    writeFiles(cwd, { "restored/greet.ts": greet() });
    const checked = await runCli(["check", "restored", "--json", ...database], { cwd });
    expect(JSON.parse(checked.stdout)).toMatchObject([
      { workflowId: "greet", counts: { STAY: 1, MOVE: 0, HOLD: 0 } },
    ]);
    expect(checked.code).toBe(0);

    // The engine has the workflows from its first moment, so the only hold is the one that they cause.
    writeFiles(cwd, {
      "workflows/greet.ts": greet().replace(".waitForSignal", '.step("ask", () => 1).waitForSignal'),
    });
    const restarted = await startServer(["--no-codegen", ...database], { cwd, dev: true });
    const { stderr } = await restarted.stop();
    expect(stderr).toMatch(/is held.*ask.*Loaded 2 workflows.*"held":1,/s);
  },
);

test("dev does not answer /health before its workflows have loaded", async () => {
  const port = String(await freePort());
  const head = `console.error("While loading:", await fetch("http://127.0.0.1:${port}/health").then(({ status }) => status, ({ cause }) => cause.code));`;
  const { server } = await develop({ "workflows/a.mts": workflowFile("a", "", { head }) }, [
    "--port",
    port,
    "--no-codegen",
  ]);
  expect(server.output.stderr).toContain("While loading: ECONNREFUSED");
  expect((await fetch(`${server.url}/health`)).status).toBe(200);
});
