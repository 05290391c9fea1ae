import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { generateClient } from "millrace/codegen";
import type { Page } from "playwright-core";
import { build, type PreviewServer, preview } from "vite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { withBrowser } from "../support/browser.js";
import { databaseFlags, ROOT, type ServerProcess, startServer } from "../support/cli.js";
import { embedded, scratchPath } from "../support/databases.js";

const WORKFLOW = join(ROOT, "examples/workflows/order.ts");
const PAGE = join(ROOT, "examples/web");

test("the example's generated client is current", async () => {
  const { code, warnings } = await generateClient({ paths: [WORKFLOW] });
  expect(await readFile(join(PAGE, "src/millrace.gen.ts"), "utf8")).toBe(code);
  expect(warnings).toEqual([]);
});

withBrowser((open) => {
  let flags: string[];
  let server: ServerProcess;
  let site: PreviewServer;

  beforeAll(async () => {
    flags = [WORKFLOW, ...databaseFlags(await embedded.create())];
    server = await startServer(flags);
    const { origin } = new URL(server.url);
    const define = { "import.meta.env.VITE_MILLRACE_URL": JSON.stringify(`${origin}/graphql`) };
    const config = { root: PAGE, logLevel: "error", define, build: { outDir: scratchPath() } } as const;
    await build(config);
    site = await preview({ ...config, preview: { host: "127.0.0.1", port: 0 } });
  });
  afterAll(() => site?.close());

  async function placeOrder(quantity: number) {
    const page = await open(site.resolvedUrls?.local[0] as string);
    await page.getByLabel("Quantity").fill(String(quantity));
    await page.getByRole("button", { name: "Place order" }).click();
    return page;
  }

  async function answer(page: Page, button: string) {
    await page.getByLabel("Your name").fill("<b>Kim</b>");
    await page.getByRole("button", { name: button }).click();
    return page.getByRole("status").textContent();
  }

  const stage = (page: Page, label: string, status: string) =>
    page.getByRole("listitem").filter({ hasText: label }).getByText(status).waitFor();

  test("the page places an order, shows its progress and approves it", async () => {
    const page = await placeOrder(10);
    await stage(page, "Manager's approval", "waiting");
    await page.getByRole("link", { name: "Order for $1200" }).waitFor();

    expect(await answer(page, "Approve")).toMatch(/^Shipped as parcel-\w+, approved by <b>Kim<\/b>\.$/);
    await stage(page, "Ship", "success");
    await page.locator("progress[value='100']").waitFor();
    await page.getByText("Nothing. An order").waitFor();
  });

  test("the page shows why an order was refused", async () => {
    const page = await placeOrder(0);
    expect(await page.getByRole("alert").textContent()).toMatch(/quantity/);
  });

  test("the page catches up after the server is killed and started again", async () => {
    const page = await placeOrder(9);
    await page.getByRole("heading", { name: "Your order waiting" }).waitFor();

    await server.stop("SIGKILL");
    await page.getByText("Reconnecting").waitFor();
    server = await startServer([...flags, "--port", new URL(server.url).port]);

    expect(await answer(page, "Reject")).toBe("Declined. Nothing was charged.");
    await stage(page, "Charge", "skipped");
    await page.getByText("Reconnecting").waitFor({ state: "hidden" });
  });
});
