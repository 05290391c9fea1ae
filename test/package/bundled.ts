import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { createClient } from "millrace/client";
import { expect, onTestFailed, test } from "vitest";
import { blocks, filesOf } from "../docs/pages.js";
import { createFolder, runCli, spawnCli } from "../support/cli.js";
import { query, withPostgres } from "../support/databases.js";
import { freePort } from "../support/postgres-cluster.js";
import { install, succeed } from "./install.js";

// With a lease of a second, only a thread can renew it while this step blocks.
const WORKFLOW = `import { execFileSync } from "node:child_process";
import { workflow } from "millrace";

export const blocking = workflow({ id: "blocking" }, (start) =>
  start.step("block", () => {
    const renewedAt = () => execFileSync(process.execPath, ["-e", process.env.READ_LEASE], { encoding: "utf8" });
    const first = renewedAt();
    while (renewedAt() === first);
    return "renewed";
  }),
);
`;

const APPLICATION = `import { createClient } from "millrace/client";
import { serve } from "millrace/server";
import { blocking } from "./workflow.js";

serve({ port: 0, workflows: [blocking], databaseUrl: process.env.DATABASE_URL, leaseMs: 1000 }).then(async ({ url, close }) => {
  const run = await createClient({ url: url + "/graphql" }).start("blocking");
  console.log(await run.result(), (await (await fetch(url)).text()).slice(0, 30));
  await close();
});
`;

const GUIDE = filesOf("docs/guides/nextjs.md");

const NEXT_PROJECT = {
  ...GUIDE,
  "app/page.tsx": `${blocks("tsx").find(({ mark }) => mark === "file=app/page.tsx")?.code}`,
  "app/layout.js": "export default ({ children }) => <html><body>{children}</body></html>;",
  "package.json": JSON.stringify({ private: true }),
  "next.config.mjs": 'export default { output: "standalone" };',
  "workflows/blocking.js": WORKFLOW,
  "lib/engine.ts": `import { blocking } from "../workflows/blocking";
    ${GUIDE["lib/engine.ts"]?.replace("[greet]", "[greet, blocking], leaseMs: 1000")}`,
  "app/graphql/route.ts": `${GUIDE["app/graphql/route.ts"]?.replace("() => null", '() => ({ name: "test", role: "OPERATOR" })')}`,
};

const NEXT_PACKAGES = ["next", "react", "react-dom", "zod", "typescript@5", "@types/node", "@types/react"];

const environmentFor = (databaseUrl: string) => ({
  DATABASE_URL: databaseUrl,
  READ_LEASE: `import(${JSON.stringify(import.meta.resolve("postgres"))}).then(async ({ default: postgres }) => {
    const sql = postgres(process.env.DATABASE_URL);
    console.log(await sql.unsafe("select renewed_at from millrace.servers"));
    await sql.end();
  })`,
});

export function testBundles(source: () => string, installMs: number) {
  withPostgres((database) => {
    test.each([
      ["esm", "app.mjs"],
      ["cjs", "app.cjs"],
    ] as const)(
      "as one %s file from esbuild, it runs on PostgreSQL, and takes the embedded database from the installed package",
      async (format, name) => {
        const project = createFolder({
          "package.json": "{}",
          "app.js": APPLICATION,
          "workflow.js": WORKFLOW,
          // The embedded database then fails as soon as it has loaded, which saves the time to create one.
          ".millrace/lock/is-a-folder": "",
        });
        await install(source(), project);
        const cwd = createFolder();
        const options = { bundle: true, platform: "node", format, outfile: join(cwd, name) } as const;
        expect((await build({ ...options, entryPoints: [join(project, "app.js")] })).warnings).toEqual([]);
        const command = [process.execPath, name];
        cpSync(join(cwd, name), join(project, name));
        const besidePackage = await runCli([], { cwd: project, command });
        expect(besidePackage.stderr).toMatch(/Cannot open the embedded database .*EISDIR/);
        rmSync(project, { recursive: true });

        const env = environmentFor((await database.create()).databaseUrl);
        const [onPostgres, embedded] = await Promise.all([
          runCli([], { cwd, command, env }),
          runCli([], { cwd, command }),
        ]);
        expect(onPostgres).toEqual({
          code: 0,
          stdout: "renewed The console cannot be bundled.\n",
          stderr: "",
        });
        expect(embedded.stderr).toContain("install the millrace package");
      },
      installMs,
    );

    // It installs Next.js from the network.
    test.runIf(process.env.TEST_NEXT).each(["--turbopack", "--webpack"])(
      "in a Next.js route built with %s, it runs on PostgreSQL from the standalone output",
      async (bundler) => {
        const project = createFolder(NEXT_PROJECT);
        await succeed(project, "npm", "install", "--no-audit", "--no-fund", source(), ...NEXT_PACKAGES);
        expect(
          await succeed(project, "env", "NEXT_TELEMETRY_DISABLED=1", "npx", "next", "build", bundler),
        ).not.toMatch(/Module not found/);
        rmSync(join(project, "node_modules"), { recursive: true });

        const port = String(await freePort());
        const env = {
          ...environmentFor((await database.create()).databaseUrl),
          PORT: port,
          HOSTNAME: "127.0.0.1",
          NEXT_MANUAL_SIG_HANDLE: "true",
        };
        const server = spawnCli([], {
          cwd: project,
          command: [process.execPath, ".next/standalone/server.js"],
          env,
        });
        onTestFailed(() => console.error(server.output.stderr));
        await server.waitFor(/Ready/);
        expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toContain("Greet</button>");
        const post = (input: object) =>
          fetch(`http://127.0.0.1:${port}/greet`, { method: "POST", body: JSON.stringify(input) });
        expect((await post({})).status).toBe(400);
        const { id } = await (await post({ name: "Ada" })).json();

        const client = createClient({ url: `http://127.0.0.1:${port}/graphql` });
        expect(await client.get(id).result()).toBe("Hello, Ada");
        await expect(client.get(id).resume()).rejects.toMatchObject({ status: 409 });
        const run = await client.start("blocking");
        const statuses = [];
        for await (const { status } of run.watch()) statuses.push(status);
        expect(statuses.at(-1)).toBe("SUCCESS");
        expect(await run.result()).toBe("renewed");

        expect((await server.stop()).code).toBe(0);
        expect(await query(env.DATABASE_URL, "select id from millrace.servers")).toEqual([]);
      },
      installMs,
    );
  });
}
