import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { eventually, range, reaches } from "../support/engines.js";
import {
  aimAt,
  announced,
  boxesOf,
  button,
  confirm,
  expectNode,
  expectText,
  expectTexts,
  link,
  loseAnswers,
  node,
  region,
  status,
  withTouch,
} from "./browsing.js";
import { withTwoServers } from "./two-servers.js";
import { broken, checkout, importRows, invoices, newsletter, payout, sorter } from "./workflows.js";

withTwoServers([checkout, importRows, invoices, newsletter, payout, sorter], (site, visit) => {
  const rows = (page: Page) => page.locator("tbody tr");
  const dialog = (page: Page) => page.getByRole("dialog");
  const panel = (page: Page) => page.getByRole("complementary", { name: "Node" });
  const count = async (filter: object) => (await site.engine.operations.executions(filter)).edges.length;

  async function find(page: Page, text: string) {
    await page.getByLabel("Find executions").fill(text);
    await page.keyboard.press("Enter");
  }

  async function checkouts(skusByCustomer: Record<number, string[]>) {
    const runs = await Promise.all(
      Object.entries(skusByCustomer).map(([customer, skus]) =>
        site.engine.start(checkout, { customer: Number(customer), skus }),
      ),
    );
    await Promise.all(runs.map((run) => run.awaitEnd()));
    return runs;
  }

  async function waitingPayouts(length: number) {
    const runs = await Promise.all(range(length).map((payee) => site.engine.start(payout, payee)));
    onTestFinished(async () => void (await Promise.all(runs.map((run) => run.cancel()))));
    await Promise.all(runs.map((run) => reaches(run, "WAITING")));
    return runs;
  }

  test("from a customer's number, one gets to the failed item and retries all failures like it", async () => {
    for (const sku of ["L-1", "L-2", "sofa"]) broken.add(sku);
    await checkouts({ 4711: ["desk", "L-1"], 4712: ["L-2"], 4713: ["L-1"], 4714: ["sofa"], 4715: ["desk"] });
    const [waiting] = await waitingPayouts(1);
    const page = await visit("");
    const groups = region(page, "Failures, by node and error").getByRole("listitem");
    await expectTexts(groups).toEqual([
      expect.stringMatching(/^checkout at reserve.*: \* is broken3$/),
      expect.stringMatching(/sofa is broken1$/),
    ]);
    await expectText(region(page, "Oldest approvals")).toMatch(
      new RegExp(`payout ${waiting?.id.slice(-8)}.*manager waits for approval`),
    );
    await expectText(region(page, "Starts, failures and duration")).toContain("6 started4 failed");

    await find(page, "customer 4711");
    await expectTexts(rows(page)).toEqual([expect.stringContaining("cart-4711 customer=4711")]);
    await rows(page).getByRole("link").click();
    await link(page, "Show the failed item").click();
    await expectTexts(panel(page).getByRole("listitem")).toEqual([
      expect.stringMatching(/Item 2 of 2.*L-1 is broken.*"sku": "L-1".*Asking the warehouse/s),
    ]);
    await link(panel(page), "Logs").click();
    await expectText(panel(page).getByRole("listitem").first()).toContain(
      'Asking the warehouse { "sku": "desk" }',
    );

    await link(panel(page), "Find all failures like this").click();
    await expectTexts(rows(page)).toHaveLength(3);
    broken.delete("L-1");
    broken.delete("L-2");
    await button(page, "Retry all").click();
    await expectText(dialog(page)).toContain("3 executions will be retried.");
    await button(dialog(page), "Retry all").dblclick();
    await expectText(status(page)).toBe("Done");
    await expectText(page.getByRole("main")).toContain("3 retried, 0 skipped, 0 refused");
    await expectText(page.getByRole("main")).toContain('"workflowId": "checkout"');
    await link(page, "Show the executions that have started since").click();
    await expectTexts(rows(page).locator(".badge")).toEqual(range(3).map(() => "Succeeded"));

    await link(page, "Home").click();
    await expectTexts(groups.and(page.locator("[data-left-over=false]"))).toEqual([
      expect.stringContaining("sofa"),
    ]);
    await link(page, /^Failed\s+1$/).click();
    await expectTexts(rows(page)).toEqual([expect.stringContaining("customer=4714")]);
  });

  test("the list finds a tag's value, a key or an id, filters by time, and hides children and continued executions", async () => {
    const [run] = await checkouts({ 42: ["desk"] });
    const id = run?.id as string;
    const page = await visit("executions", "Vi");
    const foundBy = page.getByRole("navigation", { name: "Found by" });
    for (const [text, meaning] of [
      ["42", "Tag customer=42"],
      ["cart-42", "Key cart-42"],
      ["checkout cart-42", "Key cart-42"],
      [id, `Id ${id}…`],
      [id.slice(-8), `Id …${id.slice(-8)}`],
    ] as const) {
      await find(page, text);
      await expectText(foundBy).toBe(meaning);
      await expectTexts(rows(page).getByRole("link")).toEqual([id.slice(-8)]);
    }
    await expectText(page.getByRole("main")).toContain("A VIEWER key cannot control executions");

    await page.getByLabel("Find executions").fill("half typed");
    await page.getByLabel("Started").selectOption("Between two times");
    await page.getByLabel("Before").fill("2020-01-01T00:00");
    await page.keyboard.press("Enter");
    await expectText(page.locator(".empty")).toMatch(/No execution matches.*Recent tags: customer/);
    await page.getByLabel("Started").selectOption("Last hour");
    await expectTexts(rows(page)).toHaveLength(1);
    expect(await page.getByLabel("Find executions").inputValue()).toBe("half typed");

    broken.add("Ada");
    const failed = await site.engine.start(invoices, ["Ada"]);
    await failed.awaitEnd();
    broken.delete("Ada");
    await (await failed.retryNode("bill")).awaitEnd();
    await find(page, "");
    const names = rows(page).locator("strong", { hasText: /invoices|reminder/ });
    await expectTexts(names).toEqual(["invoices"]);
    await page.getByLabel("Continued").click();
    await expectTexts(names).toEqual(["invoices", "invoices"]);
    await page.getByLabel("Children").click();
    await expectTexts(names).toHaveLength(4);
  });

  test("on a touch screen, another search or filter shows its own rows and none of the list before", async () => {
    broken.add("bed");
    await checkouts({ 51: ["bed"], 52: ["desk"] });
    const page = await visit("executions", "Kim", withTouch);
    await expectText(rows(page)).toContain("cart-52");
    await find(page, "51");
    await expectTexts(rows(page)).toEqual([expect.stringContaining("cart-51")]);
    await link(page, "Succeeded").click();
    await page.getByText("No execution matches").waitFor();
  });

  test("a selection survives Back, and only it is cancelled; a slow operation shows its progress and can be stopped", async () => {
    const runs = await waitingPayouts(30);
    const chosen = runs.slice(-2);
    const page = await visit("executions?workflowId=payout&status=WAITING");
    await expectTexts(rows(page)).toHaveLength(30);
    const before = await boxesOf(page.locator("table"));
    for (const { id } of chosen) await page.getByLabel(`Select ${id.slice(-8)}`).check();
    await page.getByRole("main").evaluate((main) => main.scrollTo(0, 0));
    expect(await boxesOf(page.locator("table"))).toEqual(before);
    await link(page, "Home").click();
    await page.goBack();

    await button(page, "Retry selected").click();
    await expectText(dialog(page)).toContain("0 executions will be retried.");
    expect(await button(dialog(page), "Retry selected").isDisabled()).toBe(true);
    await button(dialog(page), "Not now").click();
    await confirm(page, "Cancel selected");
    await expectText(page.getByRole("main")).toContain("2 cancelled");
    expect(await Promise.all(chosen.map((run) => run.awaitEnd()))).toMatchObject([
      { status: "CANCELLED" },
      { status: "CANCELLED" },
    ]);

    await page.goBack();
    await button(page, "Cancel all").click();
    await expectText(dialog(page)).toContain("28 executions will be cancelled.");
    await waitingPayouts(1);
    await dialog(page).getByLabel("Speed").selectOption("1 a second");
    await button(dialog(page), "Cancel all").click();
    await expectText(page.getByRole("main")).toMatch(/Cancel 28 executionsRunning.*So far[1-9]\d* cancelled/);
    await button(page, "Stop").click();
    await expectText(status(page)).toBe("Stopped");
    await link(page, "All bulk operations").click();
    await expectText(rows(page).first()).toMatch(/Cancel 28 executionsStopped.*by Kim/);
  });

  test("a bulk retry lists its refusals, and after a lost answer does not retry what has failed again", async () => {
    broken.add("vase");
    await checkouts({ 7: ["vase"] });
    const page = await visit("executions?q=cart-7", "Kim", (page) => page.clock.install());
    await button(page, "Retry all").click();
    await expectText(dialog(page)).toContain("1 execution will be retried.");
    const restore = await loseAnswers(page, "retryAll");
    await button(dialog(page), "Retry all").click();
    await expectText(dialog(page)).toContain("Retry all was not confirmed");
    await restore();
    await eventually(async () => expect(await count({ key: "cart-7", status: ["FAILURE"] })).toBe(2));
    await button(page, "Try again").click();
    await expectText(announced(page)).toContain("An earlier operation may have retried them.");
    await expectText(rows(page)).toContain("Retry 1 executionDone");
    expect(await count({ key: "cart-7" })).toBe(2);

    await site.engine.operations.pauseWorkflow("checkout");
    onTestFinished(async () => void (await site.engine.operations.unpauseWorkflow("checkout")));
    await site.engine.start(checkout, { customer: 7, skus: [] });
    await page.goBack();
    await confirm(page, "Retry all");
    await expectText(region(page, "Refusals")).toContain("holds this key");
  });

  test("a node that dropped messages says so, shows each with its position, and can redo only those", async () => {
    const bad = [3, 141, 592, 653, 793, 846, 979];
    for (const row of bad) broken.add(`row ${row}`);
    const run = await site.engine.start(importRows, {}, { tags: { customer: "4716" } });
    expect(await run.result()).toBe(993);
    const page = await visit("executions?q=4716");
    await expectText(rows(page)).toMatch(/Succeeded.*7 dropped at store/);
    await rows(page).getByRole("link").click();
    await expectText(node(page, "store")).toContain("7 dropped");
    await link(page, "7 dropped at store").click();
    const items = panel(page).getByRole("listitem");
    await expectTexts(items).toHaveLength(7);
    expect(await items.allTextContents()).toEqual(
      expect.arrayContaining(
        bad.map((row) =>
          expect.stringMatching(
            new RegExp(`Item ${row} of 1,000, attempt 2Dropped.*is invalid.*"row": ${row}\\b`, "s"),
          ),
        ),
      ),
    );
    await panel(page).getByLabel("Include attempts that were retried").check();
    await expectText(items.first()).toContain("attempt 1Retried");
    await link(panel(page), "Input").click();
    await button(panel(page), "Last").click();
    await expectText(panel(page).locator("summary code").last()).toBe('{ "row": 1000 }');

    for (const row of bad.slice(1)) broken.delete(`row ${row}`);
    await confirm(page, "Redo failed items");
    await expectText(dialog(page)).toContain('Node "report" has side effects');
    const again = button(page, "Redo, and run this node again");
    // The second click of a double click, had the refusal come between the two.
    await (await aimAt(again))(2);
    expect(await dialog(page).textContent()).toContain("did not go ahead");
    await again.click();
    await expectText(region(page, "Results")).toContain("999");
    await link(page, "1 dropped at store").click();
    await expectTexts(items).toEqual([
      expect.stringMatching(/^Item 3 of 1,000, attempt \dDropped(?!In the origin)/),
    ]);
  });

  test("a retry that fails shows its own failed item, and not the one that has since succeeded", async () => {
    for (const sku of ["rug", "lamp"]) broken.add(sku);
    const [run] = await checkouts({ 61: ["rug", "lamp"] });
    broken.delete("rug");
    const retry = await run?.retryNode("reserve");
    await retry?.awaitEnd();
    const page = await visit(`executions/${retry?.id}?node=reserve`);
    await expectTexts(panel(page).getByRole("listitem")).toEqual([expect.stringContaining("lamp is broken")]);
  });

  test("a node's input has only the messages of the ports that lead to it", async () => {
    broken.add("wrong");
    const run = await site.engine.start(sorter, ["right", "wrong"]);
    await run.awaitEnd();
    const page = await visit(`executions/${run.id}?node=good&detail=input`);
    const inputs = region(page, "From check").locator("summary code");
    await expectTexts(inputs).toEqual(['"right"']);
    await expectNode(page, "check").toContain("1 set aside");
    await node(page, "bad").click();
    await link(page.getByRole("complementary", { name: "Node bad" }), "Input").click();
    await expectTexts(inputs).toEqual([expect.stringContaining('"wrong"')]);
  });

  test("an execution and a workflow can be paused, and schedules and shared limits say what is next", async () => {
    const run = await site.engine.start(newsletter, {});
    onTestFinished(async () => void (await run.cancel()));
    const page = await visit("limits");
    await expectText(rows(page).first()).toBe("mail1 in 1 hNo limit2 messages, 1 keynewsletter: send");
    await link(page, "Schedules").click();
    await expectText(rows(page)).toMatch(/^newsletter 0 9 29 2 \* \(Europe\/Oslo\)in .*Feb 2[89]/);

    await link(page, "newsletter").click();
    await confirm(page, "Pause workflow");
    await expectText(status(page)).toBe("Paused");
    await link(page, run.id.slice(-8)).click();
    await button(page, "Unpause").click();
    await expectText(dialog(page)).toMatch(/Unpause did not go ahead.*paused with its workflow/);
    await page.goBack();
    await button(page, "Unpause workflow").click();
    await expectText(announced(page)).toBe("Unpaused newsletter.");

    await page.goForward();
    const click = await aimAt(button(page, "Pause"));
    await click();
    await expectText(status(page)).toBe("Paused");
    await click();
    await link(page, "Home").click();
    await link(page, /^Paused\s+1$/).click();
    await link(page, run.id.slice(-8)).click();
    await button(page, "Unpause").click();
    await expectText(status(page)).toBe("Waiting");
  });
});
