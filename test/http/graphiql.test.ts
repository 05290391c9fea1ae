import { workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";
import { withBrowser } from "../support/browser.js";
import { eventually } from "../support/engines.js";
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

withBrowser((open) => {
  const server = useServer({ workflows: [note] });

  test("GraphiQL works offline: its ready tabs start an execution and watch it live", async () => {
    const page = await open("about:blank");
    const fetched: string[] = [];
    page.on("request", (request) => fetched.push(request.url()));
    await page.goto(`${server.url}/graphql`);
    const tabs = page.getByRole("tab");
    await page.locator(".monaco-editor").getByText("Overview").waitFor();
    expect((await tabs.allInnerTexts()).map((name) => name.trim())).toEqual([
      "Overview",
      "Start",
      "Watch",
      "Signal",
      "Retry",
      "Resume",
    ]);
    const response = page.locator(".graphiql-response");
    const shown = (text: string) => response.getByText(text).first().waitFor();
    // GraphiQL takes in a change of tab or text a moment later, so a quick press may run what was there before.
    const executeUntil = (text: string) =>
      eventually(async () => {
        await page.locator(".graphiql-execute-button").click();
        await response.getByText(text).first().waitFor({ timeout: 6000 });
      });

    await tabs.getByText("Start").click();
    await executeUntil("awaitEnd");
    const { operations } = server.engine;
    const id = (await operations.executions({})).edges[0]?.node.id as string;
    expect(await operations.input(id)).toEqual({ text: markup });

    await tabs.getByText("Watch").click();
    await page.locator(".graphiql-editor-tool").getByText('""').click();
    for (const key of ["End", "ArrowLeft"]) await page.keyboard.press(key);
    await page.keyboard.insertText(id);
    await executeUntil("manager");
    await shown("WAITING");
    await operations.signal({ executionId: id, name: "approval", data: { by: "Kim" } });
    await response.getByText("WAITING").first().waitFor({ state: "detached" });
    await shown("document.title");

    expect(await page.title()).toBe("Millrace");
    expect(fetched.filter((url) => /^(https?|wss?):/.test(url) && !url.startsWith(server.url))).toEqual([]);
  });
});
