import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "millrace/client";
import { beforeAll, describe, expect, test } from "vitest";
import { createFolder, databaseFlags, ROOT, runCli, startServer, TSC, writeFiles } from "../support/cli.js";
import { embedded } from "../support/databases.js";
import { IS_LONG } from "../support/mode.js";
import { testBundles } from "./bundled.js";
import { install, publish } from "./install.js";

const INSTALL_MS = 600_000;

const USE_OF_THE_CLIENT = `import { createClient } from "./millrace.gen.js";

export async function main(url: string): Promise<number> {
  const { workflows } = createClient({ url });
  // @ts-expect-error The input is typed.
  void (() => workflows["order-import"].start({ count: "many" }));
  const batches = await (await workflows["order-import"].start({ count: 100 })).results();
  return batches.reduce((sum, batch) => sum + batch.orders, 0);
}
`;

const USE_OF_THE_SERVER = `import { generateClient } from "millrace/codegen";
import { createEngine, createHandler } from "millrace/server";
import { createTestEngine } from "millrace/testing";
import { orderImport } from "./workflows/order-import.js";

export async function main() {
  const engine = await createEngine({ workflows: [orderImport] });
  // @ts-expect-error The input is typed.
  await engine.start(orderImport, { count: "many" });
  return [generateClient, createHandler, createTestEngine];
}
`;

let source: string;
beforeAll(async () => {
  source = await publish();
}, INSTALL_MS);

testBundles(() => source, INSTALL_MS);

describe.each(["module", "commonjs"])("installed in a project of type %s", (type) => {
  const cwd = createFolder({
    "package.json": JSON.stringify({ name: "shop", type }),
    "workflows/order-import.ts": readFileSync(join(ROOT, "examples/workflows/order-import.ts")),
  });
  const installed = {
    cwd,
    command: [process.execPath, join(cwd, "node_modules/millrace/dist/server/cli/main.js")],
  };
  const millrace = (...args: string[]) => runCli(args, installed);
  const node = (script: string) =>
    runCli([`--input-type=${type}`, "-e", script], { cwd, command: [process.execPath] });
  const load = (name: string) => (type === "module" ? `await import("${name}")` : `require("${name}")`);
  beforeAll(() => install(source, cwd), INSTALL_MS);

  test("init writes a workflow that runs", async () => {
    expect((await millrace("init")).stderr).toContain("npx millrace run workflows/hello.ts");
    const { stdout, stderr } = await millrace("run", "workflows/hello.ts", "--input", '{"names":["Ada"]}');
    expect(stdout.replace(/\n */g, ""), stderr).toBe('[["Hello, Ada!"]]');
  });

  test("it generates a client, and its types check right uses and refuse wrong ones", async () => {
    expect(await millrace("codegen", "workflows", "--out", "millrace.gen.ts")).toMatchObject({ code: 0 });
    const typeRoots = [join(ROOT, "node_modules/@types")];
    // Without skipLibCheck, so that our declarations and all that they import are checked too.
    const compilerOptions = { module: "nodenext", strict: true, types: ["node"], typeRoots };
    writeFiles(cwd, {
      "client.ts": USE_OF_THE_CLIENT,
      "server.ts": USE_OF_THE_SERVER,
      "tsconfig.json": JSON.stringify({
        compilerOptions: { ...compilerOptions, rootDir: ".", outDir: "out" },
      }),
    });
    expect(await runCli([], { cwd, command: TSC })).toEqual({ code: 0, stdout: "", stderr: "" });
  });

  test.runIf(IS_LONG || type === "module")(
    "it serves GraphiQL, the console and that client, and has the results after kill -9",
    async () => {
      const flags = ["workflows", ...databaseFlags(await embedded.create())];
      const first = await startServer(flags, installed);
      const page = async (path: string) =>
        (await fetch(first.url + path, { headers: { accept: "text/html" } })).text();
      expect(await page("/graphql")).toContain("GraphiQL");
      const [script] = /assets\/[\w-]+\.js/.exec(await page("/")) ?? [];
      expect((await fetch(`${first.url}/${script}`)).headers.get("content-type")).toContain("javascript");
      const used = await node(`(${load("./out/client.js")}).main("${first.url}/graphql").then(console.log)`);
      expect(used).toMatchObject({ code: 0, stdout: "95\n" });
      await first.stop("SIGKILL");

      const second = await startServer(flags, installed);
      const client = createClient({ url: `${second.url}/graphql` });
      const [only] = (await client.executions()).edges;
      const batches = (await client.get(only?.node.id ?? "").results()) as { orders: number }[];
      expect(batches.reduce((sum, { orders }) => sum + orders, 0)).toBe(95);
      expect((await second.stop()).code).toBe(0);
    },
  );

  test("millrace and millrace/client load no server code, and millrace/server no API, compiler or embedded database", async () => {
    const { stdout, stderr } = await node(`
      const session = new (${load("node:inspector")}).Session();
      const scripts = [];
      session.connect();
      session.on("Debugger.scriptParsed", ({ params }) => scripts.push(params.url));
      ${load("millrace")};
      ${load("millrace/client")};
      session.post("Debugger.enable");
      const light = scripts.splice(0);
      const { createEngine } = ${load("millrace/server")};
      session.disconnect();
      const { createTestEngine } = ${load("millrace/testing")};
      console.log(JSON.stringify({ light, scripts, entries: [typeof createEngine, typeof createTestEngine] }));`);
    expect(stderr).toBe("");
    const { light, scripts, entries } = JSON.parse(stdout);
    const matching = (pattern: RegExp, urls = light) => urls.filter((url: string) => pattern.test(url));
    expect(matching(/dist\/server\/index\.js$/, scripts)).toHaveLength(1);
    expect(
      matching(/node_modules\/(@?graphql|@electric-sql|@?ts-morph|tsx|esbuild|fs-native)/, scripts),
    ).toEqual([]);
    expect(matching(/dist\/sdk\/(client\/)?index\.js$/)).toHaveLength(2);
    expect(
      matching(
        /dist\/(server|codegen)|node_modules\/(graphql|drizzle-orm|postgres|@electric-sql|ts-morph)\//,
      ),
    ).toEqual([]);
    expect(entries).toEqual(["function", "function"]);
  });
});
