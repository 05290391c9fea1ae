import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "millrace/client";
import { expect, test } from "vitest";
import { createProject, databaseFlags, startServer, writeFiles } from "../support/cli.js";
import { embedded } from "../support/databases.js";
import { eventually, reaches } from "../support/engines.js";
import { workflowFile } from "./sources.js";

const greet = (chain = "") =>
  workflowFile("greet", `.waitForSignal("wait", "go").step("say", (): Said => ({ word }) as Said)${chain}`, {
    head: 'import { word } from "../lib/word.js";\nimport type { Said } from "../lib/said.js";',
    options: "signals: { go: null }",
  });
const word = (text: string) => `export const word: string = "${text}";`;

async function develop(files: Record<string, string>, flags: string[] = []) {
  const cwd = createProject({ "lib/said.ts": "export interface Said { word: string }", ...files });
  const server = await startServer([...flags, ...databaseFlags(await embedded.create())], { cwd, dev: true });
  const client = createClient({ url: `${server.url}/graphql` });
  return {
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
  await waiting.signal("go");
  expect(await waiting.result()).toEqual({ word: "three" });

  await save({ "lib/said.ts": "export interface Said { word: string; volume?: number }" });
  await eventually(() => expect(generated()).toContain("volume?: number"));
  expect((await server.stop()).code).toBe(0);
});

test("in a CommonJS project it starts on a broken file, and follows imports too", async () => {
  const { server, save, greeting } = await develop({ "package.json": "{}", "workflows/greet.ts": greet() }, [
    "--no-codegen",
  ]);
  expect(server.output.stderr).toContain("Cannot find module '../lib/word.js'");

  await save({ "lib/word.ts": word("one") });
  await save({ "lib/word.ts": word("two") });
  expect(await greeting()).toEqual({ word: "two" });
  await server.stop();
});
