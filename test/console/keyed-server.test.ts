import { type ServeOptions, serve } from "millrace/server";
import { afterAll, beforeAll, expect, test } from "vitest";
import { order } from "../../examples/workflows/order.js";
import { withBrowser } from "../support/browser.js";
import { anyDatabase } from "../support/databases.js";
import { eventually } from "../support/engines.js";
import {
  buildConsole,
  button,
  commands,
  confirm,
  expectNode,
  expectText,
  expectTexts,
  link,
  region,
  signIn,
  status,
} from "./browsing.js";
import { stuck } from "./workflows.js";

const apiKeys = [
  { role: "OPERATOR", key: "key-of-an-operator" },
  { role: "VIEWER", key: "key-of-a-mere-viewer" },
] as const;
const [operator, viewer] = apiKeys;

withBrowser((open) => {
  let options: ServeOptions;
  let server: Awaited<ReturnType<typeof serve>>;
  let working = 0;
  const endless = stuck(1, () => new Promise(() => working++));
  beforeAll(async () => {
    const [consoleDir, location] = await Promise.all([buildConsole(), anyDatabase.create()]);
    options = { ...location, consoleDir, apiKeys, graceMs: 0 };
    server = await serve({ ...options, port: 0, workflows: [order, endless] });
  });
  afterAll(() => server?.close());

  test("it asks for a key, keeps a good one for the tab, and tells a viewer why it offers no command", async () => {
    const run = await server.engine.start(order, { sku: "A1", quantity: 20 });
    const page = await open(`${server.url}/#/executions/${run.id}?node=manager`);
    await signIn(page, "not-a-key");
    await expectText(page.getByRole("alert")).toBe("The server does not know this key.");
    await signIn(page, `${viewer.key}\u200b`);
    await expectText(page.getByRole("alert")).toMatch(/^Character 21 of the key is not printable/);
    await signIn(page, ` ${viewer.key} `);
    await expectText(status(page)).toBe("Waiting");

    await page.reload();
    await expectText(region(page, "Payload")).toContain('"total": 2400');
    await expectTexts(page.getByRole("main").locator("button:visible").filter({ hasText: /\w/ })).toEqual([]);
    await expectText(page.getByRole("banner")).toContain("viewer-2 VIEWER");
    await expectTexts(page.locator(".read-only:visible")).toEqual([
      expect.stringContaining("A VIEWER key cannot control executions"),
      expect.stringContaining("A VIEWER key cannot answer"),
    ]);
    expect(await page.evaluate(() => location.href + JSON.stringify(localStorage))).not.toContain(viewer.key);

    await button(page, "Sign out").click();
    await page.getByLabel("API key").waitFor();
  });

  test("it catches up when the server is back, and resumes or cancels what was aborted", async () => {
    const start = () => server.engine.start(endless, {});
    const [run, other, last] = [await start(), await start(), await start()];
    await eventually(() => expect(working).toBe(3));
    const page = await open(`${server.url}/#/executions/${run.id}`);
    await signIn(page, operator.key);
    await expectNode(page, "work").toContain("Running");

    await server.close();
    const outage = page.getByText("The server is not answering");
    await outage.waitFor();
    const workflows = [1, 2].map((revision) => stuck(revision, async () => `done by ${revision}`));
    server = await serve({ ...options, port: Number(new URL(server.url).port), workflows });
    await outage.waitFor({ state: "detached" });

    await expectText(status(page)).toBe("Aborted");
    await expectText(page.getByRole("complementary")).toContain("Resume it, or cancel it");
    await expectTexts(commands(page)).toEqual(["Restart", "Cancel execution", "Resume"]);
    await button(page, "Resume").click();
    await expectText(page.getByRole("dialog").getByRole("alert")).toMatch(/version/);
    await button(page, "Resume on the version it started with").click();
    await expectText(region(page, "Results")).toContain("done by 1");

    await page.goto(`${server.url}/#/executions/${other.id}`);
    await expectNode(page, "work").toContain("Aborted");
    await confirm(page, "Cancel execution");
    await expectNode(page, "work").toContain("Cancelled");
    await expectNode(page, "$result").toContain("Cancelled");

    await link(page, "Home").click();
    await link(page, /^Aborted\s+1$/).click();
    await button(page, "Resume all").click();
    await page.getByLabel("On the version that each started with").check();
    await button(page.getByRole("dialog"), "Resume all").click();
    await expectText(page.getByRole("main")).toContain("1 resumed");
    expect(await server.engine.get(endless, last.id).result()).toBe("done by 1");
  });
});
