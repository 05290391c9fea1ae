import { readFile } from "node:fs/promises";
import { type Client, createClient } from "millrace/client";
import { serve } from "millrace/server";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { billingRun } from "../../examples/workflows/billing-run.js";
import { order } from "../../examples/workflows/order.js";
import { subscription } from "../../examples/workflows/subscription.js";
import { trip } from "../../examples/workflows/trip.js";
import { waitingIn } from "../graphql/changing.js";
import { withBrowser } from "../support/browser.js";
import { anyDatabase } from "../support/databases.js";
import { eventually, range, reaches } from "../support/engines.js";
import {
  aimAt,
  boxesOf,
  buildConsole,
  button,
  commands,
  confine,
  confirm,
  expectNode,
  expectText,
  expectTexts,
  link,
  node,
  recordAnswers,
  region,
  shownId,
  status,
} from "./browsing.js";
import {
  broken,
  echo,
  invoices,
  LONG,
  MARKUP,
  many,
  marked,
  payment,
  survey,
  syncIn,
  triage,
  wordy,
} from "./workflows.js";

const syncs = ["default", "billing"].map(syncIn);

withBrowser((open) => {
  let server: Awaited<ReturnType<typeof serve>>;
  let client: Client;
  beforeAll(async () => {
    const [consoleDir, location] = await Promise.all([buildConsole(), anyDatabase.create()]);
    const workflows = [
      order,
      billingRun,
      echo,
      survey,
      many,
      triage,
      marked,
      subscription,
      trip,
      payment,
      invoices,
      wordy,
      ...syncs,
    ];
    server = await serve({ ...location, consoleDir, port: 0, workflows });
    client = createClient({ url: `${server.url}/graphql` });
  });
  afterAll(() => server?.close());

  async function visit(path: string) {
    const page = await open("about:blank");
    confine(page, server.url);
    await page.goto(`${server.url}/#/${path}`);
    return page;
  }

  test("a race sends only the signal that is chosen, and the overview has the key, tags and undo", async () => {
    const run = await server.engine.start(subscription, { firstBillAt: "2999-01-31T09:00:00Z" });
    const page = await visit(`executions/${run.id}`);
    await expectText(node(page, "month")).toContain("Wait for any signal");
    await expectText(node(page, "go-on")).toContain("Continue as new");
    const card = page.getByRole("article", { name: "month waits for upgraded or cancelled" });
    const signal = card.getByLabel("Signal");
    await signal.waitFor();
    await expectTexts(card.getByRole("button", { name: /Send|Approve/ })).toEqual([]);
    await signal.selectOption("upgraded");
    await card.getByLabel("plan").waitFor();
    await signal.selectOption("cancelled");
    await button(card, "Send cancelled").click();
    expect(await run.result()).toEqual({ billsSent: 0 });
    await expectText(card).toContain("Answered “cancelled”.");

    const failed = await server.engine.start(trip, { city: "Venice" });
    await page.goto(`${server.url}/#/executions/${failed.id}`);
    await expectText(region(page, "Details")).toContain("KeyA-17Tagscustomer=c-4711");
    await expectText(region(page, "Undo")).toMatch(/(\d) of \1 undoneDone/);
  });

  test("a held execution is marked and filtered, and its open page follows an upgrade", async () => {
    const { id, run, deploy } = await waitingIn(server, "changing");
    onTestFinished(async () => void (await run.cancel()));
    await deploy("unsafe");
    const page = await visit("executions");
    await link(page, /^Held\s*1$/).click();
    await expectTexts(page.locator("tbody .badge")).toEqual(["Held"]);
    await button(page, "Upgrade all").click();
    await expectText(page.getByRole("dialog")).toContain("1 execution will be upgraded.");
    await button(page, "Not now").click();
    await link(page, id.slice(-8)).click();
    await expectText(status(page)).toBe("Held");
    await expectText(page.getByRole("complementary")).toMatch(/It is held\..*"tax"/);
    await expectNode(page, "price").toContain("Succeeded");
    await expectTexts(region(page, "What the current graph changes").getByRole("listitem")).toEqual([
      "Added node “tax”",
      "Added edge “price” → “tax”",
      "Added edge “tax” → “log”",
      "Removed edge “price” → “log”",
    ]);

    const dialog = page.getByRole("dialog");
    await button(page, "Upgrade").click();
    await dialog.getByLabel("Run again from").selectOption("wait");
    await deploy("stricter");
    await button(dialog, "Upgrade").click();
    await expectText(dialog).toMatch(/did not go ahead.*schema of the input refuses/);
    await deploy("safe");
    await button(dialog, "Upgrade").click();

    await expectNode(page, "quote").toContain("Succeeded");
    await expectText(status(page)).toBe("Waiting");
    await expectTexts(node(page, "price")).toEqual([]);
    await link(page, "Events").click();
    await expectText(page.locator(".event")).toMatch(
      /Upgraded from.*again from “wait”.*not run: “audit”.*Removed behind it: “log”/,
    );
  });

  test("one can start the order example, watch it, approve it and retry its failed node", async () => {
    const page = await visit("");
    await link(page, "Workflows").click();
    await link(page, "order").click();
    await expectTexts(page.locator(".edge text")).toEqual(
      expect.arrayContaining(["large", "small", "error"]),
    );
    await page.getByLabel("sku").fill("OUTAGE");
    await page.getByLabel("quantity").fill("9");
    await button(page, "Start").click();

    await expectNode(page, "manager").toBe("manager, Wait for signal, Waiting, 1 in, 0 out");
    await expectTexts(commands(page)).toEqual(["Restart", "Cancel execution", "Pause"]);
    await expectText(region(page, "Payload")).toContain('"total": 1080');
    await button(page, "Approve").click();
    await expectTexts(page.getByRole("alert")).toEqual(["This is required."]);
    await page.getByLabel("by", { exact: true }).fill("Kim");
    await button(page, "Approve").click();

    await expectNode(page, "ship").toBe("ship, Step, Failed, 1 in, 0 out");
    await expectText(page.getByRole("complementary")).toContain("The carrier is not answering");
    await expectTexts(commands(page)).toEqual(["Restart", "Retry ship"]);
    const failedId = shownId(page);
    await button(page, "Retry ship").click();

    await expectText(status(page)).toBe("Succeeded");
    await expectNode(page, "charge").toContain("replayed");
    await expectText(region(page, "Results")).toContain('"approvedBy": "Kim"');
    const retryId = shownId(page);
    await link(page, failedId.slice(-8)).click();
    await expectText(page.getByRole("complementary")).toContain(`continued as ${retryId.slice(-8)}`);
    await expectTexts(commands(page)).toEqual(["Restart"]);
  });

  describe("the start form", () => {
    test("has a control for each field, shows problems at their fields, and sends what they hold", async () => {
      const page = await visit("workflows/default/survey");
      await page.getByLabel("name").fill("K");
      await page.getByLabel("urgent").selectOption("false");
      await page.getByLabel("budget").fill("1,5");
      await button(page, "Start").click();
      await expectTexts(page.getByRole("alert")).toEqual([
        "This needs at least 2 characters.",
        "This is not a number.",
        "address.city: This needs at least 1 character.",
      ]);

      const invalid = page.locator(".field:has([aria-invalid=true]) label");
      await page.getByLabel("budget").fill("");
      await expectTexts(invalid).toEqual(["name", "address"]);
      await button(page, "Edit as JSON").click();
      await button(page, "Start").click();
      await expectTexts(page.getByRole("alert").locator("li strong")).toEqual(["name:", "address.city:"]);
      await button(page, "Edit as form").click();
      await expectTexts(invalid).toEqual(["name", "address"]);

      await page.getByLabel("name").fill("12");
      await page.getByLabel("address").fill('{"city": "Åre"}');
      await button(page, "Start").click();
      await expectText(status(page)).toBe("Succeeded");
      expect(await client.get(shownId(page)).input()).toEqual({
        name: "12",
        plan: "team",
        urgent: false,
        address: { city: "Åre" },
      });
    });

    test("keeps a default's line breaks, suggests no 0, takes nullable text, and offers a union's members", async () => {
      const page = await visit("workflows/default/payment");
      const textOf = (label: string) => page.getByLabel(label).inputValue();
      expect(await textOf("memo")).toBe("Dear Kim,\nthank you.");
      expect(JSON.parse(await textOf("limits"))).toEqual({ amount: null });
      await page.getByLabel("limits").fill('{"amount": 5}');
      await page.getByLabel("coupon").fill("SPRING");
      await button(page, "kind: bank").click();
      await button(page, "Start").click();
      await expectText(status(page)).toBe("Succeeded");
      expect(await client.get(shownId(page)).input()).toEqual({
        memo: "Dear Kim,\nthank you.",
        coupon: "SPRING",
        limits: { amount: 5 },
        method: { kind: "bank", iban: "" },
      });
    });

    test("can be edited as JSON, and stays so rather than lose anything", async () => {
      const page = await visit("workflows/default/order");
      await page.getByLabel("sku").fill("A1");
      await button(page, "Edit as JSON").click();
      const json = page.getByLabel("Input as JSON");
      expect(JSON.parse(await json.inputValue())).toEqual({ sku: "A1", quantity: 10 });

      await json.fill('{"sku": ');
      await button(page, "Start").click();
      await expectText(page.getByRole("alert")).toContain("This is not JSON");
      await json.fill('{"sku": "B2", "gift": true}');
      await button(page, "Edit as form").click();
      await expectText(page.getByRole("alert")).toContain('cannot hold this "gift"');
      await json.fill('{"sku": "B2"}');
      await button(page, "Edit as form").click();
      expect(await page.getByLabel("sku").inputValue()).toBe("B2");
    });
  });

  test("the list of executions is live, paged and filtered, and its address holds all that", async () => {
    const page = await visit("executions");
    const ids = page.locator("tbody a");
    await page.getByLabel("Workflow").selectOption("echo");
    await page.getByText("No execution matches").waitFor();

    const runs = await Promise.all(range(53).map((index) => server.engine.start(echo, index)));
    const newestFirst = runs
      .map(({ id }) => id)
      .sort()
      .reverse()
      .map((id) => id.slice(-8));
    await expectTexts(ids).toEqual(newestFirst.slice(0, 50));
    await link(page, "Older").click();
    await page.reload();
    await expectTexts(ids).toEqual(newestFirst.slice(50));
    await link(page, "Newer").click();
    await expectTexts(ids).toEqual(newestFirst.slice(0, 50));

    const failed = await client.start("order", { sku: "OUTAGE", quantity: 1 });
    await failed.awaitEnd();
    await page.getByLabel("Workflow").selectOption("order");
    await link(page, /^Failed [1-9]\d*$/).click();
    await expectText(ids.first()).toBe(failed.id.slice(-8));
    await expectText(page.locator("tbody tr").first()).toContain("ship: The carrier is not answering");
    await expectText(page.locator("tbody .badge")).toMatch(/^(Failed,?)+$/);
  });

  test("rows keep their places while they are pointed at, and Back returns to where the list was", async () => {
    const startSync = () => client.start("sync", null, { namespace: "billing" });
    await Promise.all(range(30).map(startSync));
    const page = await visit("executions?namespace=billing");
    const ids = page.locator("tbody a");
    const aimed = await ids.nth(25).textContent();
    const click = await aimAt(ids.nth(25));
    const before = await boxesOf(ids);
    const latest = await startSync();
    await button(page, "Show the latest").waitFor();
    await click();
    await expectText(page.getByRole("heading", { level: 1 })).toContain(aimed);

    await page.goBack();
    await eventually(async () => expect(await boxesOf(ids)).toEqual(before));
    await button(page, "Show the latest").click();
    await expectText(ids.first()).toBe(latest.id.slice(-8));
  });

  test("a filter shows its namespace, an id alone is in the default one, and empty parameters are ignored", async () => {
    for (const sync of syncs) await server.engine.start(sync, null);
    const page = await visit("executions?workflowId=sync");
    const names = page.locator("tbody strong");
    await expectTexts(names).toEqual(["sync"]);
    expect(await page.getByLabel("Namespace").inputValue()).toBe("default");
    await page.getByLabel("Namespace").selectOption("billing");
    await expectText(names).toMatch(/^(billing\/sync,?)+$/);
    await page.goto(`${server.url}/#/executions?namespace=&workflowId=&status=&after=`);
    await expectTexts(names).toEqual(expect.arrayContaining(["sync", "billing/sync"]));
  });

  test("the counts appear although their first read failed", async () => {
    const run = await client.start("triage", ["T"]);
    onTestFinished(async () => void (await run.cancel()));
    const page = await open("about:blank");
    const failed = new Set<string>();
    await page.route("**/graphql", (route) => {
      const body = route.request().postData() ?? "";
      if (!body.includes("totalCount") || failed.has(body)) return route.fallback();
      failed.add(body);
      return route.fulfill({ status: 500 });
    });
    await page.goto(`${server.url}/#/executions`);
    await link(page, /^Approvals [1-9]/).waitFor();
    await link(page, /^Waiting [1-9]/).waitFor();
  });

  test("on a phone nothing overflows, long names differ, rows have time and error, and decisions are far apart", async () => {
    const run = await server.engine.start(wordy, {});
    const page = await visit(`approvals?workflowId=${wordy.id}`);
    await page.setViewportSize({ width: 360, height: 740 });
    const expectToFit = async (selector: string) => {
      await page.locator(selector).first().waitFor();
      const overflows = await page
        .locator(`html, main, .tab-content, ${selector}`)
        .evaluateAll((all) =>
          all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.tagName),
        );
      expect(overflows).toEqual([]);
    };
    await button(page, "Reject").waitFor();
    await expectToFit("article");
    const [approve, reject] = await boxesOf(page.getByRole("button", { name: /Approve|Reject/ }));
    expect(approve.height).toBeGreaterThanOrEqual(44);
    expect(reject.left - approve.right).toBeGreaterThanOrEqual(24);
    await button(page, "Approve").click();
    await run.awaitEnd();

    await page.goto(`${server.url}/#/?workflowId=${wordy.id}`);
    await expectToFit(".attention li");
    await page.goto(`${server.url}/#/executions?workflowId=${wordy.id}`);
    await expectToFit("td:has(strong)");
    expect(await page.locator("tbody tr").innerText()).toMatch(/europe.*The ledger is closed.*just now/s);
    await page.goto(`${server.url}/#/executions/${run.id}?view=timeline`);
    await expectToFit("tbody th");
    await link(page, "Graph").click();
    const name = node(page, `${LONG}-greece`).locator("strong");
    await name.waitFor();
    const [whole, end] = await boxesOf(name.or(name.getByText("greece")));
    expect(end.right).toBeLessThanOrEqual(whole.right + 1);
  });

  describe("an execution", () => {
    test("links to a child from its error, and after a retry lists every child with its workflow and item", async () => {
      broken.add("Dana");
      const failed = await server.engine.start(invoices, ["Ada", "Bo", "Cy", "Dana"]);
      await failed.awaitEnd();
      broken.delete("Dana");
      const page = await visit(`executions/${failed.id}`);
      await link(page.locator(".notice"), /^[\da-f-]{36}$/).click();
      await button(page, "Retry send").click();
      await expectText(status(page)).toBe("Succeeded");
      const successor = shownId(page).slice(-8);

      await page.goto(`${server.url}/#/executions/${(await failed.summary()).continuedAsId}`);
      await expectTexts(region(page, "Children").getByRole("listitem")).toEqual([
        ...["Ada", "Bo", "Cy"].map((name) =>
          expect.stringMatching(`^reminder\\w{8}Succeeded. "to": "${name}" .$`),
        ),
        `reminder${successor}Succeeded{ "to": "Dana" }`,
      ]);
    });

    test("of many messages can jump in its output and search it, and keeps the page and the focus", async () => {
      const run = await client.start("many", { count: 1500 });
      await run.awaitEnd();
      const page = await visit(`executions/${run.id}?node=check`);
      const panel = page.getByRole("complementary", { name: "Node check" });
      const rows = panel.locator("summary code");
      await button(panel, "Last").click();
      await expectText(rows.last()).toBe('{ "item": 1500 }');
      await panel.getByLabel("Go to number").fill("1201");
      await page.keyboard.press("Enter");
      await expectText(rows.first()).toBe('{ "item": 1201 }');
      await button(panel, "Previous").click();
      await expectText(rows.first()).toBe('{ "item": 1181 }');
      await page.keyboard.press("Enter");
      await expectText(rows.first()).toBe('{ "item": 1161 }');
      await link(panel, "Options").click();
      await link(panel, "Output").click();
      await expectText(rows.first()).toBe('{ "item": 1161 }');
      await panel.getByLabel("Find in payloads").fill('"item": 1234');
      await page.keyboard.press("Enter");
      await expectTexts(panel.locator("summary")).toEqual(['1,234{ "item": 1234 }']);
    });

    test("can be restarted from a node and cancelled, and a refusal gives its reason", async () => {
      const original = await client.start("order", { sku: "A1", quantity: 20 });
      await reaches(original, "WAITING");
      const page = await visit(`executions/${original.id}?node=size`);
      await confirm(page, "Restart from here");
      await expectNode(page, "quote").toContain("replayed");
      await expectNode(page, "size").not.toContain("replayed");
      const restartId = shownId(page);

      await page.goBack();
      await expectText(status(page)).toBe("Cancelled");
      await confirm(page, "Restart");
      await expectText(page.getByRole("dialog").getByRole("alert")).toContain(`${restartId}, has not ended`);
      await button(page.getByRole("dialog"), "Close").click();

      await page.goForward();
      await confirm(page, "Cancel execution");
      await expectText(status(page)).toBe("Cancelled");
      await expectTexts(commands(page)).toEqual(["Restart"]);
      expect(await client.get(restartId).status()).toBe("CANCELLED");
    });

    test("says why it is not moving, and links to its children and they to it", async () => {
      await client.setLimits({ maxConcurrent: 1 });
      onTestFinished(async () => void (await client.setLimits({ maxConcurrent: null })));
      const blocker = await client.start("order", { sku: "A1", quantity: 20 });
      const parent = await client.start("billing-run", {});
      const page = await visit(`executions/${parent.id}`);
      await expectText(page.getByRole("complementary")).toContain("It is queued for a slot");

      await client.setLimits({ maxConcurrent: null });
      await blocker.cancel();
      const children = region(page, "Children").getByRole("listitem");
      await expectTexts(children.locator(".badge")).toEqual(["Succeeded", "Failed", "Succeeded"]);
      await children.filter({ hasText: "Failed" }).getByRole("link").click();
      await expectText(page.getByRole("complementary")).toContain("Account south has no billing address");
      await link(page, parent.id.slice(-8)).click();
      await expectNode(page, "bill").toBe("bill, Sub-workflow, Succeeded, 3 in, 3 out, 1 set aside");
    });

    test("of many messages shows its output, attempts and timeline while reading few of them", async () => {
      const run = await client.start("many", { count: 5000 });
      await run.awaitEnd();
      const page = await open("about:blank");
      const answers = await recordAnswers(page);
      await page.goto(`${server.url}/#/executions/${run.id}?node=check`);
      const panel = page.getByRole("complementary", { name: "Node check" });

      await expectNode(page, "check").toBe("check, Step, Succeeded, 5,000 in, 5,000 out");
      await button(panel, "Next").click();
      await expectText(panel.locator("summary code").first()).toBe('{ "item": 21 }');
      await link(panel, "Failures").click();
      await expectTexts(panel.getByRole("listitem")).toEqual([
        expect.stringMatching(/Item 4,321 of 5,000, attempt 1Retried.*4321 was busy/),
      ]);
      await link(page, "Timeline").click();
      await expectTexts(page.getByRole("rowheader")).toEqual(["$start", "each", "check", "$result"]);
      await link(page.getByRole("navigation", { name: "View" }), "Events").click();
      await expectText(page.locator(".stage li").last()).toContain("Execution succeeded");

      // The overview is hidden behind the node's panel, and reads its first page of results all the same.
      await expectTexts(page.locator("[aria-label=Overview] summary code")).toHaveLength(20);
      const messagesRead = answers.join().split('"payload":').length - 1;
      expect(messagesRead).toBeGreaterThanOrEqual(60);
      expect(messagesRead).toBeLessThan(200);
    });

    test("shows only the start of a huge payload, and gives the whole as a file", async () => {
      const input = range(100_000).map((index) => ({ index }));
      const page = await visit(`executions/${(await client.start("echo", input)).id}`);
      const shown = region(page, "Input");
      await button(shown, "Show more").click();
      await expectText(shown.locator("pre")).toBe(`${JSON.stringify(input, null, 2).slice(0, 40_000)}…`);
      const [file] = await Promise.all([
        page.waitForEvent("download"),
        button(shown, "Download all").click(),
      ]);
      expect(await readFile(await file.path(), "utf8")).toBe(JSON.stringify(input));
    });

    test("can be explored by keyboard alone", async () => {
      const run = await client.start("echo", "hello");
      const page = await visit(`executions/${run.id}`);
      await node(page, "$start").focus();
      await page.keyboard.press("Tab");
      await page.keyboard.press("Enter");
      await expectText(page.locator("aside:focus pre")).toBe('"hello"');
      expect(page.url()).toContain("node=same");
      await page.keyboard.press("Escape");
      await region(page, "Details").waitFor();
      expect(await page.locator(":focus").getAttribute("data-node")).toBe("same");
    });
  });

  test("approvals come and go live, and each is answered with its own decision and data", async () => {
    const page = await visit("approvals?workflowId=triage");
    await page.getByText("Nothing is waiting for you").waitFor();
    const tickets = range(12).map((index) => `T${index}`);
    const run = await client.start("triage", tickets);
    const payloads = page.getByRole("article").locator("pre");
    await expectTexts(payloads).toHaveLength(10);

    const first = page.getByRole("article").filter({ hasText: '"T0"' });
    await first.getByLabel("Data as JSON").fill('{"to": "legal"}');
    await button(page, "Show more").click();
    await expectTexts(payloads).toHaveLength(12);
    await expectTexts(first.getByRole("button")).toEqual(["close", "escalate"]);
    await button(first, "escalate").click();
    await expectText(first).toContain("Answered “escalate”.");

    for (const { node } of (await client.approvals({ executionId: run.id })).edges) {
      await node.answer({ decision: "close", data: "by script" });
    }
    await page.getByText("0 open", { exact: true }).waitFor();
    await button(page, "Clear closed").click();
    await page.getByText("Nothing is waiting for you").waitFor();
    expect(await run.results()).toEqual([
      ["T0", "escalate", { to: "legal" }],
      ...tickets.slice(1).map((ticket) => [ticket, "close", "by script"]),
    ]);
  });

  test("names, payloads and errors are shown as text, never as markup", async () => {
    const page = await visit("workflows");
    async function expectOnlyText(locator: Parameters<typeof expectText>[0], text = MARKUP) {
      await expectText(locator).toContain(text);
      expect(await page.locator("main img, main b").count()).toBe(0);
    }
    await expectOnlyText(page.getByRole("listitem"));
    await link(page, marked.id).click();
    await expectOnlyText(page.locator(".field"));
    await button(page, "Start").click();
    await expectOnlyText(region(page, "Payload"), JSON.stringify(MARKUP));
    await expectOnlyText(page.locator(".node"));
    await button(page, "Approve").click();
    await expectOnlyText(page.locator(".notice"), `${MARKUP}: ${MARKUP}`);
    await page.getByRole("link", { name: `ask&${MARKUP}` }).click();
    await expectOnlyText(page.getByRole("complementary").getByRole("heading"), `ask&${MARKUP}`);
    await link(page.getByRole("navigation", { name: "View" }), "Events").click();
    await expectOnlyText(page.locator(".stage li"), `${MARKUP}: ${MARKUP}`);
    await link(page, "Executions").click();
    await expectOnlyText(page.locator("tbody"), `__proto__: ${MARKUP}`);
    await link(page, "Home").click();
    await expectOnlyText(region(page, "Failures, by node and error"));
  });

  test("an address that names nothing says so", async () => {
    const page = await visit("");
    const missing = { "executions/nope": "execution", "workflows/default/nope": "workflow", "%E0": "page" };
    for (const [path, what] of Object.entries(missing)) {
      await page.goto(`${server.url}/#/${path}`);
      await expectTexts(page.getByRole("heading")).toEqual([`There is no such ${what}`]);
    }
  });

  test("the theme follows the system until one is chosen, and GraphiQL is a link away", async () => {
    const page = await visit("");
    const isDark = () =>
      page.evaluate(
        () => Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)) < 128,
      );
    expect(await isDark()).toBe(false);
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await isDark()).toBe(true);
    await page.getByRole("button", { name: "Switch to light" }).click();
    await page.reload();
    expect(await isDark()).toBe(false);
    expect(await link(page, "GraphiQL").evaluate((a: HTMLAnchorElement) => a.href)).toBe(
      `${server.url}/graphql`,
    );
  });
});
