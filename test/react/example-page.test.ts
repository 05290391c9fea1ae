import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createClient } from "millrace/client";
import { generateClient } from "millrace/codegen";
import type { Page } from "playwright-core";
import { build, type PreviewServer, preview } from "vite";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { aimAt, button, expectText, loseAnswers } from "../console/browsing.js";
import { withBrowser } from "../support/browser.js";
import { databaseFlags, ROOT, runCli, type ServerProcess, startServer, TSC } from "../support/cli.js";
import { anyDatabase, scratchPath } from "../support/databases.js";
import { range } from "../support/engines.js";

const WORKFLOW = join(ROOT, "examples/workflows/order.ts");
const PAGE = join(ROOT, "examples/web");

test("the example's generated client is current", async () => {
  const { code, warnings } = await generateClient({ paths: [WORKFLOW] });
  expect(await readFile(join(PAGE, "src/millrace.gen.ts"), "utf8")).toBe(code);
  expect(warnings).toEqual([]);
});

test("the command in the example's README checks the page's types", async () => {
  const command = /npx tsc (.*)/.exec(await readFile(join(PAGE, "README.md"), "utf8"))?.[1]?.split(" ") ?? [];
  const { code, stdout } = await runCli([...command, "--listFiles"], { command: TSC });
  expect([code, stdout]).toEqual([0, expect.stringContaining("order-progress.tsx")]);
});

withBrowser((open) => {
  let flags: string[];
  let server: ServerProcess;
  let site: PreviewServer;

  beforeAll(async () => {
    flags = [WORKFLOW, ...databaseFlags(await anyDatabase.create())];
    server = await startServer(flags);
    const { origin } = new URL(server.url);
    const define = { "import.meta.env.VITE_MILLRACE_URL": JSON.stringify(origin) };
    const config = { root: PAGE, logLevel: "error", define, build: { outDir: scratchPath() } } as const;
    await build(config);
    site = await preview({ ...config, preview: { host: "127.0.0.1", port: 0 } });
  });
  afterAll(() => site?.close());

  const openPage = () => open(site.resolvedUrls?.local[0] as string);
  const connect = () => createClient({ url: `${new URL(server.url).origin}/graphql` });

  async function placeOrder(quantity: number, sku = "LAMP") {
    const page = await openPage();
    await page.getByLabel("Item").selectOption(sku);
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
    await button(page, "Clear answered").click();
    await page.getByText("Nothing. An order").waitFor();
  });

  test("the page shows why an order was refused", async () => {
    const page = await placeOrder(0);
    expect(await page.getByRole("alert").textContent()).toBe(
      "The quantity must be a whole number, 1 or more.",
    );
  });

  test("the page shows that packing failed for an order that was refunded", async () => {
    const page = await placeOrder(1, "DAMAGED");
    await expectText(page.getByRole("status")).toContain("refunded");
    await stage(page, "Pack", "failure");
  });

  test("a double click, and a second try after a lost answer, each place one order", async () => {
    const [page, client] = [await openPage(), connect()];
    const before = await client.countExecutions();
    await page.clock.install();
    await page.getByLabel("Quantity").fill("1");
    const restore = await loseAnswers(page, "start");
    await button(page, "Place order").click();
    await expectText(page.getByRole("alert")).toContain("not confirmed");
    await restore();
    await page.clock.setFixedTime(Date.now());
    for (const _click of [1, 2]) {
      await Promise.all([page.waitForResponse("**/graphql"), button(page, "Place order").click()]);
      await stage(page, "Ship", "success");
    }
    expect(await client.countExecutions()).toBe(before + 1);
  });

  test("approvals say what was ordered and that more are waiting, and an answered one keeps its place", async () => {
    const client = connect();
    const runs = await Promise.all(range(11).map(() => client.start("order", { sku: "SOFA", quantity: 9 })));
    onTestFinished(async () => void (await Promise.all(runs.map((run) => run.cancel()))));
    const page = await openPage();
    await page.getByText("More orders are waiting.").waitFor();
    const forms = page.getByRole("region", { name: "Awaiting approval" }).locator("form");
    await expectText(forms.first()).toContain("9 × SOFA");
    for (const place of [0, 1]) await forms.nth(place).getByLabel("Your name").fill("Sam");
    const click = await aimAt(button(forms.first(), "Reject"));
    const id = (await forms.first().getByRole("link").getAttribute("href"))?.slice(1) as string;
    await client.get(id).signal("approval", { data: { by: "Kim" } });
    await expectText(forms.first()).toContain("Approved.");
    await click();
    await button(forms.nth(1), "Approve").click();
    await expectText(forms.nth(1)).toContain("Your answer was accepted. Approved.");
  });

  test("the page catches up after the server is killed and started again", async () => {
    const page = await placeOrder(9);
    await page.getByRole("heading", { name: "Your order waiting" }).waitFor();

    await server.stop("SIGKILL");
    await page.getByText("Reconnecting").waitFor();
    server = await startServer([...flags, "--port", new URL(server.url).port]);

    expect(await answer(page, "Reject")).toBe("Declined. Nothing was charged.");
    await stage(page, "Manager's approval", "rejected");
    await stage(page, "Charge", "skipped");
    await page.getByText("Reconnecting").waitFor({ state: "hidden" });
  });
});
