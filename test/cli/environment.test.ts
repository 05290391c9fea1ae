import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createProject, runCli } from "../support/cli.js";

// Each of these fails before it serves, and its error names the database that it chose.
const SERVE = ["serve", "--port", "0"];
const url = (name: string) => `postgres://localhost:1/${name}`;
const dotenv = `\ufeff# The shop's settings\r\nexport DATABASE_URL="${url("from-dotenv")}"\r\nGREETING=héllo # a comment\r\n`;
const cwd = createProject({
  ".env": dotenv,
  "other.env": `DATABASE_URL=${url("from-other")}`,
  "utf16.env": Buffer.from(dotenv, "utf16le"),
  taken: "",
  "greet.ts": `import { workflow } from "millrace";
    export const greet = workflow({ id: "greet", description: process.env.GREETING }, (start) => start);`,
});

test.concurrent.each([
  ["comes from .env", [], {}, "from-dotenv"],
  ["comes from --env-file in place of that", ["--env-file", "other.env"], {}, "from-other"],
  ["of a variable wins over the file's", [], { DATABASE_URL: url("from-variable") }, "from-variable"],
  [
    "of the file wins over an empty variable",
    [],
    { DATABASE_URL: "", NODE_ENV: "production" },
    "from-dotenv",
  ],
  ["of --data-dir wins over the file's", ["--data-dir", "taken/folder"], {}, "the embedded database in"],
  ["is not read from a file that is not UTF-8", ["--env-file", "utf16.env"], {}, "utf16.env is not UTF-8"],
])("the database %s", async (_, flags, env, named) => {
  expect(await runCli([...SERVE, ...flags], { cwd, env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(named),
  });
});

test("workflows see the variables of .env", async () => {
  expect(JSON.parse((await runCli(["compile", "greet.ts"], { cwd })).stdout).description).toBe("héllo");
});

test("in production the embedded database is used only if its folder exists", async () => {
  const env = { NODE_ENV: "production" };
  // A Python environment is often a folder named .env, which is not read.
  const [empty, used] = [
    createProject({ ".env/pyvenv.cfg": "" }),
    createProject({ ".millrace/lock/is-a-folder": "" }),
  ];
  const [refused, tried] = await Promise.all(
    [empty, used].map((folder) => runCli(SERVE, { cwd: folder, env })),
  );
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/NODE_ENV is production.*--data-dir/),
  });
  expect(existsSync(join(empty, ".millrace"))).toBe(false);
  expect(tried?.stderr).toContain("Cannot open the embedded database");
});
