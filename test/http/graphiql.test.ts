import { workflow } from "millrace";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { z } from "zod";
import { order } from "../../examples/workflows/order.js";
import { expectText, signIn } from "../console/browsing.js";
import { withBrowser } from "../support/browser.js";
import { useServer } from "./test-server.js";

const markup = "</script><script>document.title = 'taken'</script><!--";
const note = workflow(
  {
    id: "note",
    input: z.object({ text: z.string().meta({ examples: [markup] }) }),
    signals: { approval: z.object({ by: z.string() }) },
  },
  (start) => start.waitForSignal("manager", "approval"),
);

const KEY = "the-key-of-an-operator";

const response = (page: Page) => page.locator(".graphiql-response");
const shows = (page: Page, text: string) => response(page).getByText(text).first().waitFor();

/** GraphiQL reads a tab's operation a moment after it is shown, and then stores its text. */
async function openTab(page: Page, name: string) {
  await page.getByRole("tab").getByText(name).click();
  await page.waitForFunction((name) => localStorage.getItem("graphiql:query")?.includes(` ${name}(`), name);
}

async function runTab(page: Page, name: string, id?: string) {
  await openTab(page, name);
  if (id) {
    await page.locator(".graphiql-editor-tool").getByText('""').first().click();
    await page.keyboard.press("Home");
    for (const _ of '"id": "') await page.keyboard.press("ArrowRight");
    await page.keyboard.insertText(id);
  }
  await page.locator(".graphiql-execute-button").click();
}

withBrowser((open) => {
  const server = useServer({ workflows: [note] });
  const keyed = useServer({ workflows: [order], apiKeys: [{ role: "OPERATOR", key: KEY }] });

  test("GraphiQL works offline, and its ready tabs take a workflow's example as text", async () => {
    const page = await open("about:blank");
    const fetched: string[] = [];
    page.on("request", (request) => fetched.push(request.url()));
    await page.goto(`${server.url}/graphql`);
    await page.locator(".monaco-editor").getByText("Overview").waitFor();
    expect((await page.getByRole("tab").allInnerTexts()).map((name) => name.trim())).toEqual([
      "Overview",
      "Start",
      "Watch",
      "Signal",
      "Retry",
      "Resume",
    ]);
    await runTab(page, "Start");
    await shows(page, "awaitEnd");
    const { operations } = server.engine;
    const id = (await operations.executions({})).edges[0]?.node.id as string;
    expect(await operations.input(id)).toEqual({ text: markup });

    expect(await page.title()).toBe("Millrace");
    expect(fetched.filter((url) => /^(https?|wss?):/.test(url) && !url.startsWith(server.url))).toEqual([]);
  });

  test("GraphiQL asks for a key once, and its tour of the order example ends on a Watch that is current", async () => {
    const page = await open(`${keyed.url}/graphql`);
    await signIn(page, "not-a-key");
    await expectText(page.getByRole("alert")).toBe("The server does not know this key.");
    await signIn(page, KEY);
    await page.locator(".monaco-editor").getByText("Overview").waitFor();

    await runTab(page, "Start");
    await shows(page, "awaitEnd");
    const id = /[\da-f-]{36}/.exec((await response(page).innerText()).replaceAll(/\s/g, ""))?.[0];
    await runTab(page, "Watch", id);
    await shows(page, "approval");
    await runTab(page, "Signal", id);
    await shows(page, "ACCEPTED");
    await openTab(page, "Watch");
    await shows(page, "shipped");
    expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain(KEY);
  });
});
