import { join } from "node:path";
import { build, preview } from "vite";
import { expect, onTestFinished, test } from "vitest";
import { withBrowser } from "../support/browser.js";
import { createProject, ROOT, runCli, startServer, TSC, writeFiles } from "../support/cli.js";
import { IS_LONG } from "../support/mode.js";
import { blocks, filesOf, read } from "./pages.js";

const PAGE = "docs/getting-started.md";
const WORKFLOW = "workflows/order.ts";

const files = filesOf(PAGE);

const codegen = (cwd: string) => runCli(["codegen", "workflows", "--out", "millrace.gen.ts"], { cwd });

/** The page's project, with this checkout's source in place of the installed package. */
function createShop() {
  const { compilerOptions } = JSON.parse(files["tsconfig.json"] ?? "");
  const forSource = {
    customConditions: ["millrace-source"],
    target: "esnext",
    types: ["node"],
    typeRoots: [join(ROOT, "node_modules/@types")],
  };
  const tsconfig = JSON.stringify({ compilerOptions: { ...compilerOptions, ...forSource } });
  return createProject({ ...files, "tsconfig.json": tsconfig });
}

test.runIf(IS_LONG)("the workflow runs once without a server", async () => {
  const input = /npx millrace run \S+ --input '(.*)'/.exec(read(PAGE))?.[1] ?? "";
  const { stdout } = await runCli(["run", WORKFLOW, "--input", input], { cwd: createShop() });
  expect(JSON.parse(stdout)).toEqual([{ charged: 240 }]);
});

test("the web page compiles until the workflow's result changes", async () => {
  const cwd = createShop();
  const compile = async () => {
    await codegen(cwd);
    return (await runCli(["--pretty", "false"], { cwd, command: TSC })).stdout.trim();
  };
  expect(await compile()).toBe("");

  writeFiles(cwd, { [WORKFLOW]: files[WORKFLOW]?.replace("charged", "paid") ?? "" });
  const error = blocks("text").find(({ page }) => page === PAGE)?.code;
  expect((await compile()).replace(/^main\.ts\(.*?\): /, "")).toBe(error?.trim());
});

withBrowser((open) => {
  test.runIf(IS_LONG)("the web page orders, approves and shows the charge", async () => {
    const cwd = createShop();
    await codegen(cwd);
    const server = await startServer(["workflows"], { cwd });
    const main = files["main.ts"]?.replace("http://127.0.0.1:4000", new URL(server.url).origin) ?? "";
    writeFiles(cwd, { "main.ts": main });
    const config = { root: cwd, logLevel: "error" as const, resolve: { conditions: ["millrace-source"] } };
    await build(config);
    const site = await preview({ ...config, preview: { host: "127.0.0.1", port: 0 } });
    onTestFinished(() => site.close());

    const page = await open(site.resolvedUrls?.local[0] as string);
    await page.getByRole("button", { name: "Order 10 lamps" }).click();
    await page.getByText("WAITING").waitFor();
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("Charged 1200").waitFor();
  });
});
